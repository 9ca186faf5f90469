"""This device's ledger together with its key."""

import functools
import os
import pwd
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import Watched
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record
from modgate_engine.rego.pack import Pack
from modgate_signing.errors import KeyFileError
from modgate_signing.keys import PrivateKey, load_or_create_key


class Recorder:
    def __init__(self, home: Home) -> None:
        self.ledger = Ledger(home.ledger)
        self._key = Watched(home.device_key, _device_key)

    @property
    def key(self) -> PrivateKey:
        """Made on first use."""
        return self._key.get()

    def append(self, record: Record, packs: Iterable[Pack] = ()) -> Record:
        return self.ledger.append(replace(record, user=_user()), self.key, packs)

    def __enter__(self) -> "Recorder":
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.close()


@functools.cache
def _user() -> str:
    """By uid, because an agent can set `USER`. A container's uid may have no name."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def _device_key(path: Path) -> PrivateKey:
    try:
        return load_or_create_key(path)
    except KeyFileError as error:
        raise ModgateError(str(error)) from None
