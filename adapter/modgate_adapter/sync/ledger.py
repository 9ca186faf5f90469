"""How much of the ledger core holds, judged without the network."""

import contextlib
from collections.abc import Iterable, Iterator

from modgate_adapter.state.enrolment import enrolment_file, read_progress
from modgate_adapter.state.home import Home
from modgate_engine.evidence.chain_file import ChainFile, DamagedChain
from modgate_engine.evidence.ledger import Ledger
from modgate_signing.chain import Head, payload_digest
from modgate_signing.dsse import unverified_payload
from modgate_signing.errors import VerificationError


def readable_chains(home: Home, public_key: str) -> Iterator[ChainFile]:
    """This key's chains, oldest first, each open for its turn. Core could not verify those of an earlier key."""
    for path in Ledger(home.ledger).paths():
        with contextlib.suppress(DamagedChain), ChainFile(path) as chain:
            if chain.public_key == public_key:
                yield chain


def resume_point(chain: ChainFile, heads: Iterable[Head | None]) -> int:
    """The highest of `heads` that this chain really passes through. If it has forked from them all, 0."""
    for head in sorted(filter(None, heads), key=lambda head: -head.sequence):
        if head.chain == chain.chain and 0 < head.sequence < 2**62 and (envelope := chain.envelope(head.sequence)):
            with contextlib.suppress(VerificationError):
                if payload_digest(unverified_payload(envelope)) == head.digest:
                    return head.sequence
    return 0


def waiting_records(home: Home, public_key: str) -> int:
    sent, waiting = read_progress(home).sent, 0
    for chain in readable_chains(home, public_key):
        with contextlib.suppress(DamagedChain):
            if (head := chain.head()) != sent.get(chain.chain):
                waiting += min(chain.count(), head.sequence - resume_point(chain, [sent.get(chain.chain)]))
    return waiting


def has_news(home: Home, public_key: str) -> bool:
    """Whether the ledger's chains differ from those last sent: there are new records, or records are gone."""
    heads = {}
    for chain in readable_chains(home, public_key):
        with contextlib.suppress(DamagedChain):
            heads[chain.chain] = chain.head()
    return heads != read_progress(home).sent


def prunable_through(home: Home) -> int:
    """The last sequence of the current chain that retention may remove. Enrolled, only what core has signed for."""
    ledger = Ledger(home.ledger)
    if not enrolment_file(home).exists() or not ledger.paths():
        return 2**62
    with ledger.open() as chain:
        # One record stays, by which the next upload finds its place.
        return resume_point(chain, [read_progress(home).countersigned.get(chain.chain)]) - 1


def countersigned_digest(home: Home, chain: str = "") -> str | None:
    """The last head of this chain that core signed for. A chain without it has been cut or rewritten."""
    heads = read_progress(home).countersigned
    names = [path.stem.partition("-")[2] for path in Ledger(home.ledger).paths()]
    newest = next((name for name in reversed(names) if name.startswith(chain)), "")
    return heads[newest].digest if newest in heads else None
