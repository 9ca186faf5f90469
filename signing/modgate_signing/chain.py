"""A hash chain of in-toto statements.

A chain is whole when every envelope is signed by one key, names one chain, is numbered one above the envelope
before it, and holds the digest of that envelope's payload. Nothing in a chain shows that its tail was cut off:
for that, compare its head with one kept elsewhere.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from modgate_signing import dsse
from modgate_signing.errors import VerificationError
from modgate_signing.keys import PublicKey, key_id

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


@dataclass(frozen=True)
class Head:
    """A place in a chain. The place before the first record has sequence 0 and no digest."""

    chain: str
    sequence: int
    digest: str | None


@dataclass(frozen=True)
class Link:
    """One statement, with the place that it claims to follow and the place that it makes."""

    statement: dict[str, Any]
    follows: Head
    head: Head


def payload_digest(payload: bytes) -> str:
    return hashlib.sha256(payload).hexdigest()


def verify_link(envelope: str, key: PublicKey) -> Link:
    """Check one envelope by itself. `check_follows` then checks its place."""
    link = parse_link(dsse.verify(envelope, PAYLOAD_TYPE, key))
    if link.statement["predicate"].get("device") != key_id(key):
        raise VerificationError("it names another device than the one that signed it")
    return link


def parse_link(payload: bytes) -> Link:
    try:
        statement = json.loads(payload)
        predicate = statement["predicate"]
        chain, sequence, previous = predicate["chain"], predicate["sequence"], predicate["previous"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise VerificationError("its payload is not a chained statement") from None
    well_typed = isinstance(chain, str) and type(sequence) is int and isinstance(previous, str | None)
    if statement.get("_type") != STATEMENT_TYPE or not well_typed or sequence < 1:
        raise VerificationError("its payload is not a chained statement")
    return Link(statement, Head(chain, sequence - 1, previous), Head(chain, sequence, payload_digest(payload)))


def check_follows(link: Link, head: Head) -> None:
    """Raise VerificationError unless `link` is the record right after `head`."""
    if link.follows.chain != head.chain:
        raise VerificationError(f"it belongs to chain {link.follows.chain}, not to {head.chain}")
    if link.follows.sequence != head.sequence:
        raise VerificationError(
            f"expected sequence {head.sequence + 1}, found {link.head.sequence}: a record was removed or moved"
        )
    if link.follows.digest != head.digest:
        raise VerificationError("it does not hold the digest of the record before it: the chain forks here")
