"""How `policy replay` reports."""

from typing import Any

import typer

from modgate_adapter.cli.output import effect_label, say
from modgate_engine.evidence.records import Record
from modgate_engine.replay import Replay
from modgate_engine.text import one_line, printable


def as_json(report: Replay, layer: str) -> dict[str, Any]:
    changes = [
        {
            **_call(change.record),
            "before": change.before,
            "after": change.after,
            "added": [{"id": rule, "effect": effect} for rule, effect in change.added],
            "removed": [{"id": rule, "effect": effect} for rule, effect in change.removed],
        }
        for change in report.changes
    ]
    return {
        "layer": layer,
        "total": report.total,
        "changed": report.changed,
        "unchanged": report.unchanged,
        "cannot_tell": report.cannot_tell,
        "changes": changes,
        "unknown": [{**_call(unknown.record), "reason": unknown.reason} for unknown in report.unknown],
    }


def show(report: Replay, layer: str) -> None:
    if not report.total:
        say("The pack loads, but no recorded decision is there to replay.")
        return
    for change in report.changes:
        notes = [f"+{rule} ({effect})" for rule, effect in change.added]
        notes += [f"-{rule} ({effect})" for rule, effect in change.removed]
        effects = f"{effect_label(change.before)} -> {effect_label(change.after)}"
        typer.echo(f"{printable(change.record.id)}  {effects}  {_line(change.record)}  {printable(' '.join(notes))}")
    for unknown in report.unknown:
        say(f"{unknown.record.id}  cannot tell   {_line(unknown.record)}  ({unknown.reason})")
    counts = f"{report.changed} would change, {report.unchanged} would not, {report.cannot_tell} cannot tell"
    say(f"Of {report.total} decision{'s' * (report.total != 1)}, with this pack as the {layer} layer: {counts}.")
    for (before, after), count in report.effects.most_common():
        say(f"{count:>6}  {before} -> {after}")
    for sign, counter in (("+", report.added), ("-", report.removed)):
        for (rule, effect), count in counter.most_common():
            say(f"{count:>6}  {sign}{rule} ({effect})")


def _call(record: Record) -> dict[str, str]:
    return {"id": record.id, "time": record.time, "tool": record.tool, "call": record.summary}


def _line(record: Record) -> str:
    return one_line(f"{record.tool or record.kind}  {record.summary}", 70)
