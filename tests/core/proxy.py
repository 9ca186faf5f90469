"""A reverse proxy on loopback that ends TLS and sends each request to the next replica in turn."""

import contextlib
import itertools
from collections import Counter

import httpx
from starlette.requests import Request
from starlette.responses import Response

from tests.core.servers import serving_app


class Proxy:
    def __init__(self, replicas):
        self.answered = Counter()
        self._turns = itertools.cycle(replicas)
        self._size = len(replicas)

    @contextlib.contextmanager
    def running(self, **tls):
        with serving_app(self._forward, lifespan="off", interface="asgi3", **tls) as url:
            yield url

    async def _forward(self, scope, receive, send):
        request = Request(scope, receive)
        headers = {**request.headers, "x-forwarded-proto": "https", "x-forwarded-for": request.client.host}
        body, response = await request.body(), Response(status_code=502)
        target = scope["raw_path"].decode() + (f"?{request.url.query}" if request.url.query else "")
        async with httpx.AsyncClient(timeout=120, trust_env=False, verify=False) as http:
            for replica in itertools.islice(self._turns, self._size):
                with contextlib.suppress(httpx.TransportError):
                    answer = await http.request(request.method, replica + target, headers=headers, content=body)
                    response = Response(answer.content, answer.status_code)
                    kept = (b"transfer-encoding", b"content-length")
                    response.raw_headers += [pair for pair in answer.headers.raw if pair[0].lower() not in kept]
                    self.answered[replica] += 1
                    break
        await response(scope, receive, send)
