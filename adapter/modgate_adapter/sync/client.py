"""HTTP to core. Every answer is bounded in time and size, and nothing is taken from the environment."""

import ipaddress
import ssl
import time
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from modgate_adapter.state.enrolment import Address
from modgate_core import protocol
from modgate_engine.errors import InputError, ModgateError
from modgate_signing.keys import PrivateKey, public_pem

ANSWER_SECONDS = 20.0
CONNECT_SECONDS = 10.0
MAX_ANSWER_BYTES = 4 * 2**20

M = TypeVar("M", bound=BaseModel)


class SyncError(ModgateError):
    """Core cannot be reached, or its answer cannot be used."""


class Refused(SyncError):
    """Core understood, and said no."""

    def __init__(self, status: int, problem: protocol.Problem) -> None:
        super().__init__(problem.error[:20_000])
        self.status = status
        self.problem = problem


def core_address(url: str, *, ca: str = "", proxy: str = "", allow_http: bool = False) -> Address:
    try:
        parsed = httpx.URL(url.strip())
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo or parsed.query:
        raise InputError("Core's address looks like https://core.example.com, with no user, password or query.")
    if parsed.scheme == "http" and not allow_http and (proxy or not _is_loopback(parsed.host)):
        raise InputError(f"Plain HTTP would show the token to the network. Use https://{parsed.host}, or --allow-http.")
    return Address(url=str(parsed).rstrip("/"), ca=ca, proxy=proxy)


class Client:
    def __init__(self, address: Address, token: str = "") -> None:
        self.address = address
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise InputError("The token holds characters that no token has. Copy it again.")
        try:
            # A context with no certificates in it is quick to make, and for plain HTTP none is needed.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if address.ca:
                context.load_verify_locations(cadata=address.ca)
            elif address.url.startswith("https:"):
                context = httpx.create_ssl_context(trust_env=False)
                context.load_default_certs()
            self._http = httpx.Client(verify=context, proxy=address.proxy or None, trust_env=False)
        except (ssl.SSLError, TypeError):
            raise InputError("The CA file holds no certificate in PEM form.") from None
        except (ValueError, ImportError, httpx.InvalidURL):
            raise InputError("The proxy's address looks like http://proxy.example.com:3128.") from None

    def ask(
        self,
        answer: type[M],
        path: str,
        body: BaseModel | bytes | None = None,
        *,
        seconds: float = ANSWER_SECONDS,
        limit: int = MAX_ANSWER_BYTES,
    ) -> M:
        try:
            return answer.model_validate_json(self.send(path, body, seconds=seconds, limit=limit))
        except ValidationError:
            raise SyncError(f"The answer from {self.address.url} is not one that core would give.") from None

    def send(
        self,
        path: str,
        body: BaseModel | bytes | None = None,
        *,
        seconds: float = ANSWER_SECONDS,
        limit: int = MAX_ANSWER_BYTES,
    ) -> bytes:
        """POST if there is a body, else GET."""
        content = body.model_dump_json().encode() if isinstance(body, BaseModel) else body
        return self._exchange("GET" if content is None else "POST", path, content or b"", seconds, limit)

    def close(self) -> None:
        self._http.close()

    def _authorization(self, method: str, path: str, content: bytes) -> str:
        return f"Bearer {self._token}".strip()

    def _exchange(self, method: str, path: str, content: bytes, seconds: float, limit: int) -> bytes:
        url, give_up = self.address.url, time.monotonic() + seconds
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers["Authorization"] = self._authorization(method, path, content)
        timeout = httpx.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
        received = bytearray()
        try:
            with self._http.stream(method, url + path, content=content, headers=headers, timeout=timeout) as response:
                for chunk in response.iter_raw():
                    received += chunk
                    if len(received) > limit:
                        raise SyncError(f"The answer from {url} is larger than {limit >> 20} MiB.")
                    if time.monotonic() > give_up:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise SyncError(f"Core at {url} did not answer within {seconds:g} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            hint = " If its CA is your own, name it with --ca." if "CERTIFICATE_VERIFY" in str(error) else ""
            raise SyncError(f"Cannot reach core at {url}: {str(error)[:200].rstrip('.')}.{hint}") from None
        if response.is_success:
            return bytes(received)
        try:
            raise Refused(response.status_code, protocol.Problem.model_validate_json(received))
        except ValidationError:
            raise SyncError(f"{url} answered with HTTP status {response.status_code}, and not as core does.") from None


class DeviceClient(Client):
    """Signs each request with the device's key."""

    def __init__(self, address: Address, key: PrivateKey, organisation: str, assignment: str = "") -> None:
        super().__init__(address)
        self.key = key
        self.assignment = assignment
        self._organisation = organisation
        self._clock_error = 0.0

    def _authorization(self, method: str, path: str, content: bytes) -> str:
        moment = max(0, int(time.time() - self._clock_error))
        return protocol.authorization(self.key, self._organisation, moment, method, path, content)

    def _exchange(self, method: str, path: str, content: bytes, seconds: float, limit: int) -> bytes:
        try:
            return self._on_cores_clock(method, path, content, seconds, limit)
        except Refused as refusal:
            if refusal.problem.code != "unknown-device" or not self.assignment:
                raise
        proof = protocol.Rejoin(public_key=public_pem(self.key.public_key()), assignment=self.assignment)
        self._on_cores_clock("POST", "/v1/device/rejoin", proof.model_dump_json().encode(), seconds, MAX_ANSWER_BYTES)
        return self._on_cores_clock(method, path, content, seconds, limit)

    def _on_cores_clock(self, method: str, path: str, content: bytes, seconds: float, limit: int) -> bytes:
        try:
            return super()._exchange(method, path, content, seconds, limit)
        except Refused as refusal:
            if refusal.problem.code != "clock":
                raise
            self._clock_error = time.time() - refusal.problem.time
        return super()._exchange(method, path, content, seconds, limit)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
