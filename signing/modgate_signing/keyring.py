"""An organisation's keys by role, as a list that its root key signs, and the statements that those keys sign.

A statement is a JSON object in a DSSE envelope. Its kind is in the payload type, so one kind cannot pass for another.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from modgate_signing import dsse
from modgate_signing.errors import KeyFileError, VerificationError
from modgate_signing.keys import PrivateKey, PublicKey, key_id, parse_public_key, public_pem

FORMAT_VERSION = 1

Role = Literal["bundles", "receipts", "exceptions"]
ROLES: tuple[Role, ...] = ("bundles", "receipts", "exceptions")


def payload_type(kind: str) -> str:
    return f"application/vnd.modgate.{kind}+json"


def sign_statement(kind: str, fields: Mapping[str, Any], key: PrivateKey) -> str:
    payload = json.dumps({"format": FORMAT_VERSION, **fields}, separators=(",", ":"))
    return dsse.sign(payload.encode(), payload_type(kind), key)


def verify_statement(kind: str, envelope: str, keys: Iterable[PublicKey]) -> dict[str, Any]:
    """The fields that one of `keys` signed as `kind`. Raises VerificationError."""
    failure = VerificationError("no key may sign it")
    for key in keys:
        try:
            return _fields(dsse.verify(envelope, payload_type(kind), key))
        except VerificationError as error:
            failure = error
    raise failure


def _fields(payload: bytes) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(payload)
        if fields.pop("format") != FORMAT_VERSION:
            raise VerificationError("its format is not one that this release reads; upgrade modgate")
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise VerificationError("its payload is not a statement") from None
    return fields


@dataclass(frozen=True)
class Keyring:
    organisation: str
    """The id of the root key."""
    version: int
    """A holder takes a list only if this is no lower than in the one it has."""
    keys: Mapping[Role, tuple[PublicKey, ...]]

    def sign(self, root: PrivateKey) -> str:
        keys = {role: [public_pem(key) for key in self.keys[role]] for role in ROLES}
        return sign_statement("keyring", {"version": self.version, "keys": keys}, root)

    @classmethod
    def verify(cls, envelope: str, root: PublicKey) -> "Keyring":
        fields = verify_statement("keyring", envelope, [root])
        try:
            keys = {role: tuple(map(parse_public_key, fields["keys"][role])) for role in ROLES}
            return cls(key_id(root), int(fields["version"]), keys)
        except (KeyError, TypeError, ValueError, AttributeError, KeyFileError):
            raise VerificationError("its payload is not a list of keys") from None
