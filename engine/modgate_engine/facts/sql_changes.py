"""What an UPDATE, DELETE or MERGE reaches, by sqlglot. Its import is slow, so only such a statement brings it."""

import logging
import re

import sqlglot
from sqlglot import exp

from modgate_engine.facts.model import Statement

_DIALECTS = ("postgres", "mysql", "tsql")
_OF_EVERY_ROW = re.compile(r"id (?:>=? 0|> -1|<> 0|is not null)|not id is null|\w+ like '%'")
_GAP = re.compile(r"\$[?\w]\w*|%s|%\(\w+\)s")

# sqlglot logs the text of what it cannot parse, which may hold a secret.
logging.getLogger("sqlglot").disabled = True


def changes_in(text: str) -> list[Statement] | None:
    """One statement for each change in the text, those inside `WITH` included. None if it does not parse."""
    for dialect in _DIALECTS:
        try:
            tree = sqlglot.parse_one(_GAP.sub("given", text), read=dialect)
        except (sqlglot.errors.SqlglotError, RecursionError):
            continue
        if not isinstance(tree, exp.Command):
            return [_change(node) for node in tree.walk() if isinstance(node, exp.Update | exp.Delete)]
    return None


def _change(node: exp.Update | exp.Delete) -> Statement:
    where = node.args.get("where")
    table = node.this if isinstance(node.this, exp.Table) else None
    narrowed = node.args.get("limit") or node.find_ancestor(exp.Merge) or (table and table.args.get("joins"))
    columns = (assignment.this.name for assignment in node.expressions if isinstance(assignment, exp.EQ))
    if isinstance(node, exp.Delete) and where:
        ranges = where.find_all(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NEQ, exp.Not, exp.Between)
        columns = (column.name for comparison in ranges for column in comparison.find_all(exp.Column))
    return Statement(
        node.key,
        "rows",
        bool(narrowed) or (where is not None and not _holds_for_all(where.this)),
        table=".".join(part.name for part in table.parts) if table else "",
        columns=frozenset(columns),
    )


def _holds_for_all(condition: exp.Expr) -> bool:
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        parts = map(_holds_for_all, condition.flatten())
        return all(parts) if isinstance(condition, exp.And) else any(parts)
    if isinstance(condition, exp.EQ) and condition.this == condition.expression:
        return True
    if not condition.find(exp.Column, exp.Subquery, exp.Placeholder):
        return not re.fullmatch(r"false|0|\d+ = \d+", condition.sql().lower())
    return bool(
        re.fullmatch(r"id (?:>=? 0|> -1|<> 0|is not null)|not id is null|\w+ like '%'", condition.sql().lower())
    )
