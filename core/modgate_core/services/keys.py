"""Core's keys: the private ones in a folder, the root-signed list of the public ones in the database."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import sqlalchemy as sa

from modgate_core.errors import CoreError, KeyOffline
from modgate_core.services.audit import Change
from modgate_core.store.database import Database
from modgate_core.store.tables import organisation
from modgate_engine.evidence.statements import Statement
from modgate_engine.files import write_atomically
from modgate_signing.keyring import ROLES, Keyring, Role
from modgate_signing.keys import PrivateKey, key_id, load_key, load_or_create_key, parse_public_key, public_pem

KeyName = Role | Literal["root"]
MAY_BE_OFFLINE = ("root", "bundles")
_USED_FILE = "organisation"


@dataclass(frozen=True)
class Trust:
    root: str
    """The root's public key as PEM: what a device pins, and all that an auditor needs."""
    keyring: Keyring
    signed_keyring: str


class Keys:
    def __init__(self, database: Database, folder: Path, offline: Path | None = None) -> None:
        """`offline` is a second folder, at hand for one command only, for the root and bundle keys."""
        self._database = database
        self._folder = folder
        self._offline = offline
        self._found: dict[KeyName, tuple[Path, PrivateKey]] = {}
        was_used = (folder / _USED_FILE).exists()
        if not database.row(organisation.select()):
            if was_used:
                # Devices would believe the new core, and take the default pack in place of their rules.
                raise CoreError(
                    f"The keys in {folder} belong to a core whose database is not this empty one. Name that one with "
                    "--database, or restore it. To start a new core, use another --data."
                )
            self._create()
        self.reload()
        for role in ("receipts", "exceptions"):
            if not self.holds(role):
                raise CoreError(
                    f"{folder} does not hold this database's {role} key. Give every replica the same data folder, "
                    "and restore the keys together with the database."
                )
        if not was_used:
            write_atomically(folder / _USED_FILE, f"{self.organisation}\n")

    @property
    def organisation(self) -> str:
        return self.trust.keyring.organisation

    def reload(self, connection: sa.Connection | None = None) -> None:
        query = sa.select(organisation.c.root, organisation.c.keyring)
        root, signed = connection.execute(query).one() if connection else self._database.rows(query)[0]
        self.trust = Trust(root, Keyring.verify(signed, parse_public_key(root)), signed)

    def holds(self, name: KeyName) -> bool:
        return self._find(name) is not None

    def private(self, name: KeyName) -> PrivateKey:
        if key := self._find(name):
            return key
        if name == "bundles":
            raise KeyOffline("The bundle key is offline. Sign with `modgate policy publish --key bundles.pem`.")
        raise KeyOffline(f"Core does not hold the {name} key. Name the folder that does with --offline.")

    def sign(self, statement: Statement) -> str:
        return statement.sign(self.private(statement.ROLE))

    def rotate(self, change: Change, role: Role) -> None:
        """Retire the role's key for a new one. The caller signs again whatever the old one still vouched for."""
        root, old = self.private("root"), self.trust.keyring
        # By the clock, so that it also passes a list that was made after the backup from which core was restored.
        version = max(old.version + 1, int(time.time()))
        key = self._make(role, f"{role}-{version}.pem").public_key()
        keyring = replace(old, version=version, keys={**old.keys, role: (key,)})
        change.connection.execute(organisation.update().values(keyring=keyring.sign(root)))
        change.record("key.rotate", role, f"now {key_id(key)[:16]}")
        self.reload(change.connection)

    def _create(self) -> None:
        root = self._make("root", "root.pem")
        keys = {role: (self._make(role, f"{role}.pem").public_key(),) for role in ROLES}
        signed = Keyring(key_id(root.public_key()), 1, keys).sign(root)
        row = {"id": 1, "root": public_pem(root.public_key()), "keyring": signed, "changes": 0}
        with self._database.write() as connection:
            connection.execute(self._database.upsert(organisation).on_conflict_do_nothing(), row)

    def _make(self, name: KeyName, file: str) -> PrivateKey:
        return load_or_create_key((self._offline if self._offline and name in MAY_BE_OFFLINE else self._folder) / file)

    def _find(self, name: KeyName) -> PrivateKey | None:
        listed = {self.organisation} if name == "root" else set(map(key_id, self.trust.keyring.keys[name]))
        if found := self._found.get(name):
            path, key = found
            if path.exists() and key_id(key.public_key()) in listed:
                return key
        for folder in filter(None, (self._folder, self._offline)):
            for path in sorted(folder.glob(f"{name}*.pem")):
                if key_id((key := load_key(path)).public_key()) in listed:
                    self._found[name] = path, key
                    return key
        return None
