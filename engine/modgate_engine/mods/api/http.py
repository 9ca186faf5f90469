"""`$.http`. Redirects are followed one at a time, so that each is decided."""

import asyncio
import base64
import ssl
from functools import cache
from typing import TYPE_CHECKING, Literal

from pydantic import Field, PositiveFloat

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MAX_BYTES, MAX_TIMEOUT_MS, Fields, member
from modgate_engine.mods.errors import Refusal

if TYPE_CHECKING:
    import httpx

MAX_REDIRECTS = 5


class Bytes(Fields):
    base64: str


class FetchInit(Fields):
    method: str = "GET"
    headers: dict[str, str] = Field(default_factory=dict)
    body: str | Bytes = ""
    timeout_ms: PositiveFloat | None = None
    redirect: Literal["follow", "manual"] = "follow"
    socket_path: None = None
    """A request to a Unix socket names no host that the gate could decide on."""


@cache
def _certificates() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


async def open_client() -> "httpx.AsyncClient":
    """httpx is imported, and certificates are read, in a thread: together they take longer than many decisions."""
    certificates = await asyncio.to_thread(_certificates)
    import httpx

    return await asyncio.to_thread(httpx.AsyncClient, verify=certificates, timeout=None)


async def send(client: "httpx.AsyncClient", request: "httpx.Request", ms: float) -> tuple["httpx.Response", bytes]:
    """The response and its body. Raises TimeoutError, or Refusal if the request fails or the body is too long."""
    import httpx

    try:
        async with asyncio.timeout(ms / 1000):
            response = await client.send(request, stream=True)
            body = bytearray()
            async for data in response.aiter_bytes():
                body += data
                if len(body) > MAX_BYTES:
                    raise Refusal("the response is larger than 4 MiB")
    except httpx.HTTPError as error:
        raise Refusal(f"the request to {request.url.host} failed ({type(error).__name__})") from None
    return response, bytes(body)


@member("http.fetch")
async def fetch(call: Call, url: str, init: FetchInit | None = None) -> object:
    response, body = await download(call, url, init or FetchInit())
    text, headers = body.decode(errors="replace"), dict(response.headers)
    return {"status": response.status_code, "ok": response.is_success, "headers": headers, "text": text}


async def download(call: Call, url: str, init: FetchInit) -> tuple["httpx.Response", bytes]:
    """The gate decides the request, and each redirect."""
    body = init.body.encode() if isinstance(init.body, str) else base64.b64decode(init.body.base64)
    if len(body) > MAX_BYTES:
        raise Refusal("the body is larger than 4 MiB")
    ms = min(init.timeout_ms or call.session.settings.process_timeout_ms, MAX_TIMEOUT_MS)
    async with await open_client() as client:
        import httpx

        try:
            request = client.build_request(init.method, url, headers=init.headers, content=body or None)
        except httpx.InvalidURL as error:
            raise Refusal(f"takes a URL: {error}") from None
        for _ in range(MAX_REDIRECTS + 1):
            if request.url.scheme not in ("http", "https"):
                raise Refusal("takes an http or https URL")
            sent = (await request.aread()).decode(errors="replace")
            await call.gate("WebFetch", {"url": str(request.url), "method": request.method, "body": sent})
            try:
                response, received = await send(client, request, ms)
            except TimeoutError:
                raise Refusal(f"timed out after {ms:g} ms") from None
            if response.next_request is None or init.redirect == "manual":
                return response, received
            request = response.next_request
    raise Refusal(f"was redirected more than {MAX_REDIRECTS} times")
