"""Splits a name into its words, however it is spelled."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_LONGEST_NAME = 300


def words_of(name: str) -> tuple[str, ...]:
    """`deleteDBCluster`, `delete_db_cluster` and `delete:db-cluster` all give `delete`, `db` and `cluster`."""
    return _split(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _split(name: str) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD.findall(name)))
