"""A destination's far end, on loopback."""

import json
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Received:
    path: str
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    """It holds its port from the start, and refuses connections until `listen`."""

    def __init__(self):
        self.received = []
        self.answer = lambda _: (200, {}, b"")
        """Gives the status, the headers and the body for a request."""
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers["content-length"])
                if len(body := self.rfile.read(length)) < length:
                    return  # Its sender was killed.
                receiver.received.append(request := Received(self.path, self.headers, body))
                status, headers, body = receiver.answer(request)
                self.send_response(status)
                for name, value in {"content-length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = socket.SOMAXCONN
        self._server.server_bind()
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.05])
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def listen(self):
        self._server.server_activate()
        self._thread.start()
        return self

    def close(self):
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()
