"""A device's signed records, in SQLite."""

from modgate_engine.ledger.chain_file import ChainFile, Filter, LedgerError
from modgate_engine.ledger.ledger import Ledger

__all__ = ["ChainFile", "Filter", "Ledger", "LedgerError"]
