"""A device without a machine: its key and chain are in memory, and it calls core's services directly."""

import hashlib
import secrets
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

from modgate_core import protocol
from modgate_core.services.audit import CONSOLE
from modgate_engine import Event, Gate, Pack, Record, StaticWorkspace
from modgate_engine.bundles import Source
from modgate_engine.evidence.ledger import timestamp
from modgate_engine.facts import FACTS_VERSION
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE, Head, payload_digest
from modgate_signing.keyring import sign_statement
from modgate_signing.keys import PrivateKey, key_id, public_pem

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project")


def rule(program="kubectl", name="acme.prod-cluster"):
    """A rule that denies one program."""
    return (
        "package modgate.rules.acme\n\n"
        f'deny contains {{"id": "{name}", "reason": "Use the deploy pipeline."}} if {{\n'
        f'\tsome c in input.commands\n\tc.name == "{program}"\n}}\n'
    )


def small_source(program="kubectl", **more):
    """Quick to compile, because it leaves the default pack out."""
    return Source(files={"acme.rego": rule(program), **more}, include_default=False)


def enrolment(key, token, name):
    proof = sign_statement("enrolment", {"token": hashlib.sha256(token.encode()).hexdigest()}, key)
    return protocol.Enrolment(public_key=public_pem(key.public_key()), name=name, proof=proof)


@cache
def _gate(stored_pack):
    return Gate(Pack.from_json(stored_pack))


class Simulated:
    def __init__(self, core, name="laptop", group=None):
        self.core = core
        self.key = PrivateKey.generate()
        self.id = key_id(self.key.public_key())
        self.head = Head(secrets.token_hex(16), 0, None)
        _, token = core.access.create_token(CONSOLE, "enroll", group=group)
        core.fleet.enrol(core.access.authenticate(token), token, enrolment(self.key, token, name))

    @property
    def member(self):
        return self.core.fleet.member(self.id)

    def decide(self, commands, host="claude-code", session="session-1"):
        """Unsigned records of shell commands, decided by the group's current policy."""
        where = {"cwd": WORKSPACE.root, "host": host, "session": session}
        return self.decide_events([Event("Bash", {"command": text}, **where) for text in commands])

    def decide_events(self, events):
        gate = _gate(self.core.policies.content(self.member.group).pack.to_json())
        decisions = [gate.decide(event, WORKSPACE) for event in events]
        return [Record.of(*pair, pair[1].effect, FACTS_VERSION) for pair in zip(events, decisions, strict=True)]

    def sign(self, records, time=None):
        """Append records to the chain. Returns their envelopes."""
        envelopes = []
        for record in records:
            place = {"chain": self.head.chain, "sequence": self.head.sequence + 1, "previous": self.head.digest}
            payload = replace(record, **place, device=self.id, time=timestamp(time or datetime.now(UTC))).payload()
            self.head = Head(self.head.chain, self.head.sequence + 1, payload_digest(payload))
            envelopes.append(dsse.sign(payload, PAYLOAD_TYPE, self.key))
        return envelopes

    def send(self, envelopes):
        return self.core.ingest.take(self.member, "\n".join(envelopes).encode())

    def upload(self, commands, time=None, **event):
        """Decide, sign and send up to 1,000 commands."""
        return self.send(self.sign(self.decide(commands, **event), time))

    def ask(self, decision, seconds=3600, reason=""):
        return self.core.exceptions.ask(
            self.id, protocol.ExceptionAsk(decision=decision, seconds=seconds, reason=reason)
        )

    def report(self, **state):
        """Say that it holds its group's current bundle, unless `state` says otherwise."""
        member = self.member
        current = {"epoch": member.serial[0], "revision": member.serial[1], "bundle": member.bundle, "release": "0.1.0"}
        return self.core.fleet.report(
            member, protocol.Report(nonce="n", facts_version=FACTS_VERSION, **current | state)
        )
