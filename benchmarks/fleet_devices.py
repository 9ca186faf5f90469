"""A simulated device that long-polls, downloads and verifies as a daemon does, but compiles and stores nothing.

It writes HTTP by hand, because a thousand httpx clients would take more of the machine than core does.
"""

import asyncio
import hashlib
import re
import secrets
import time

from modgate_core import protocol
from modgate_engine.bundles import Bundle
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.statements import Assignment
from modgate_signing.keyring import Keyring
from modgate_signing.keys import parse_public_key


class Polling:
    def __init__(self, device, port):
        self.serial, self.swapped = (0, 0), 0.0
        self._key, self._port = device.key, port
        self._root, self._organisation = parse_public_key(device.core.keys.trust.root), device.core.keys.organisation

    async def follow(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        report = protocol.Report(nonce="", wait=50)
        try:
            while True:
                report.nonce = secrets.token_hex(16)
                body = report.model_dump_json().encode()
                orders = protocol.Orders.model_validate_json(await self._send("POST", "/v1/device/orders", body))
                keyring = Keyring.verify(orders.keyring, self._root)
                assignment = Assignment.verify(orders.assignment, keyring)
                assert assignment.nonce == report.nonce
                if assignment.bundle != report.bundle:
                    await self._fetch(assignment, keyring)
                report.seen, report.bundle, report.assignment = orders.tag, assignment.bundle, orders.assignment
                report.epoch, report.revision = self.serial
        finally:
            self._writer.close()

    async def _fetch(self, assignment, keyring):
        archive = await self._send("GET", f"/v1/device/bundles/{assignment.revision}")
        bundle = Bundle.verify(archive, keyring.keys["bundles"])
        bundle.check_fit(self._organisation, assignment.group, FACTS_VERSION, self.serial)
        assert hashlib.sha256(archive).hexdigest() == assignment.bundle
        self.serial, self.swapped = bundle.manifest.serial, time.time()

    async def _send(self, method, path, body=b""):
        signature = protocol.authorization(self._key, self._organisation, int(time.time()), method, path, body)
        headers = f"Host: core\r\nAuthorization: {signature}\r\nContent-Type: application/json"
        self._writer.write(
            f"{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return await self._reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
