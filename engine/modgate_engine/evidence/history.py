"""Calls together with what became of them, read from a chain."""

from collections.abc import Iterator
from dataclasses import dataclass

from modgate_engine.evidence.chain_file import ChainFile, Filter
from modgate_engine.evidence.records import OUTCOME, Record


@dataclass(frozen=True)
class Entry:
    record: Record
    outcome: str = ""
    """`ran`, `failed` or `refused`. Empty if the host has not said."""
    denial: Record | None = None
    """The record of a mod stopping this call after the gate had decided it."""

    @classmethod
    def of(cls, chain: ChainFile, record: Record) -> "Entry":
        outcome, denial = "", None
        for sequel in chain.sequels(record):
            action = sequel.action or {}
            if action["name"] == OUTCOME:
                outcome = action["outcome"]
            elif action["name"] in ("refuse", "unanswered"):
                outcome = "refused"
            elif sequel.overrules:
                denial = sequel
        return cls(record, outcome, denial)

    @property
    def went_ahead(self) -> bool:
        """A call that passed is taken to have run unless we heard otherwise. One that asked is not."""
        if self.outcome:
            return self.outcome != "refused"
        return self.record.delivered == "pass" and not self.denial


def history(chain: ChainFile, wanted: Filter) -> Iterator[Entry]:
    """Newest first."""
    return (Entry.of(chain, record) for record in chain.newest(wanted))
