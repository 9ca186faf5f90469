"""A simulated device that long-polls, downloads and verifies as a daemon does, but compiles and stores nothing.

It writes HTTP by hand, because a thousand httpx clients would take more of the machine than core does.
"""

import asyncio
import base64
import functools
import hashlib
import re
import secrets
import time

from modgate_core import protocol
from modgate_core.services.audit import CONSOLE
from modgate_engine.bundles import Bundle
from modgate_engine.evidence.statements import Assignment
from modgate_engine.facts import FACTS_VERSION
from modgate_signing.keyring import Keyring
from modgate_signing.keys import PrivateKey, parse_public_key


def enrol_many(core, count):
    """Their keys. One transaction admits them all, since enrolling is not what is timed."""
    keys = [PrivateKey.generate() for _ in range(count)]
    with core.audit.change(CONSOLE) as change:
        for number, key in enumerate(keys):
            core.fleet._admit(change, key.public_key(), f"device-{number}", protocol.DEFAULT_GROUP)
    return keys


class Verifier:
    """The checks whose input is the same for every device. While `is_shared`, each is made once."""

    def __init__(self, core):
        self.organisation, self.is_shared = core.keys.organisation, True
        self._root = parse_public_key(core.keys.trust.root)
        self._once = functools.lru_cache(maxsize=4)(self._manifest)
        self._keyring = functools.lru_cache(maxsize=1)(self._verify_keyring)

    def keyring(self, signed):
        return self._keyring(signed) if self.is_shared else self._verify_keyring(signed)

    def manifest(self, archive, signed_keyring):
        return (self._once if self.is_shared else self._manifest)(archive, signed_keyring)

    def _verify_keyring(self, signed):
        return Keyring.verify(signed, self._root)

    def _manifest(self, archive, signed_keyring):
        bundle = Bundle.verify(archive, self._keyring(signed_keyring).keys["bundles"])
        bundle.check_fit(self.organisation, protocol.DEFAULT_GROUP, FACTS_VERSION, None)
        return bundle.manifest


class Polling:
    def __init__(self, key, verifier, port):
        self.serial, self.swapped = (0, 0), 0.0
        self._key, self._verifier, self._port = key, verifier, port
        self._report = protocol.Report(nonce="", wait=50, facts_version=FACTS_VERSION, enclose=True)

    async def join(self):
        await self._connect()
        await self._poll()

    async def follow(self):
        try:
            while True:
                try:
                    await self._poll()
                except (asyncio.IncompleteReadError, ConnectionError):
                    # Core closes a connection that stays idle while the other devices verify their bundles.
                    self._writer.close()
                    await self._connect()
        finally:
            self._writer.close()

    async def _connect(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)

    async def _poll(self):
        report = self._report
        report.nonce = secrets.token_hex(16)
        answer = await self._send("POST", "/v1/device/orders", report.model_dump_json().encode())
        orders = protocol.Orders.model_validate_json(answer)
        assignment = Assignment.verify(orders.assignment, self._verifier.keyring(orders.keyring))
        assert assignment.nonce == report.nonce
        if assignment.bundle != report.bundle:
            path = f"/v1/device/bundles/{assignment.revision}"
            archive = base64.b64decode(orders.archive) or await self._send("GET", path)
            serial = self._verifier.manifest(archive, orders.keyring).serial
            assert serial > self.serial and hashlib.sha256(archive).hexdigest() == assignment.bundle
            self.serial, self.swapped = serial, time.time()
        report.seen, report.bundle, report.assignment = orders.tag, assignment.bundle, orders.assignment
        report.epoch, report.revision = self.serial

    async def _send(self, method, path, body=b""):
        organisation = self._verifier.organisation
        signature = protocol.authorization(self._key, organisation, int(time.time()), method, path, body)
        headers = f"Host: core\r\nAuthorization: {signature}\r\nContent-Type: application/json"
        self._writer.write(
            f"{method} {path} HTTP/1.1\r\n{headers}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return await self._reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
