"""HTTP for the senders. Redirects are not followed, and no error quotes the address."""

import contextlib
import email.utils
import functools
import importlib.metadata
import re
import ssl
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from http import HTTPStatus

import httpx

from modgate_core.delivery.messages import Undelivered
from modgate_core.errors import CoreError

ANSWER_SECONDS = 15
MAX_ANSWER_BYTES = 2**16
MAX_RETRY_AFTER_SECONDS = 3600
RELEASE = importlib.metadata.version("modgate")

_HEADER_NAME = re.compile(r"(?!content-|webhook-|host$|transfer-encoding$)[\w!#$%&'*+.^`|~-]+", re.ASCII | re.I)


@dataclass(frozen=True)
class Answer:
    status: int
    retry_after: float
    content_type: str
    body: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def problem(self) -> str:
        if 300 <= self.status < 400:
            return f"The receiver answered with a redirect (HTTP {self.status}), which core does not follow."
        phrase = next((f" {known.phrase}" for known in HTTPStatus if known == self.status), "")
        return f"The receiver answered HTTP {self.status}{phrase}."


class Poster:
    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        for name, value in headers.items():
            if not _HEADER_NAME.fullmatch(name) or not (value.isascii() and value.isprintable()):
                raise CoreError("A header needs a plain name that core does not set itself, and a value in ASCII.")
        self._url = url
        self._http = httpx.Client(verify=_trusted(), timeout=ANSWER_SECONDS, follow_redirects=False)
        self._http.headers["user-agent"] = f"modgate/{RELEASE} (Python)"
        self._http.headers.update({name: value.strip() for name, value in headers.items()})

    def post(self, body: bytes, headers: Mapping[str, str]) -> Answer:
        """Raises Undelivered if no answer comes."""
        give_up = time.monotonic() + ANSWER_SECONDS
        try:
            with self._http.stream("POST", self._url, content=body, headers=headers) as response:
                received = _body(response, give_up)
        except httpx.TimeoutException:
            raise Undelivered(f"The receiver did not answer within {ANSWER_SECONDS} s.") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY" in str(error):
                raise Undelivered("The receiver's certificate is not trusted. Name its CA in SSL_CERT_FILE.") from None
            raise Undelivered(f"Core cannot reach the receiver ({type(error).__name__}).") from None
        retry_after = _seconds(response.headers.get("retry-after", ""))
        return Answer(response.status_code, retry_after, response.headers.get("content-type", "").lower(), received)

    def close(self) -> None:
        self._http.close()


def http_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 2**16:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise CoreError("This kind of destination needs an address that starts with https:// or http://.")


@functools.cache
def _trusted() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _body(response: httpx.Response, give_up: float) -> bytes:
    """As much of it as arrives. The status alone decides whether a message is sent again."""
    received = b""
    with contextlib.suppress(httpx.HTTPError):
        for piece in response.iter_bytes():
            received += piece
            if len(received) > MAX_ANSWER_BYTES or time.monotonic() > give_up:
                break
    return received


def _seconds(retry_after: str) -> float:
    """The header holds either a number of seconds or a date. A date that names no zone is in UTC."""
    try:
        if retry_after.isdecimal():
            seconds = float(retry_after)
        else:
            date = email.utils.parsedate_to_datetime(retry_after)
            seconds = date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
