"""Searching the fleet's records, and one record with its facts, rules and proof."""

import json
import re
from dataclasses import dataclass
from typing import Any, get_args

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.core import Core
from modgate_core.errors import CoreError
from modgate_core.portal import rendering
from modgate_core.portal.visits import Viewer, Visit
from modgate_core.services.decisions import Page, Query
from modgate_engine.decisions import Decision, Finding
from modgate_engine.errors import PolicyError
from modgate_engine.evidence.results import Result
from modgate_engine.rego.pack import Pack

TEXT_FILTERS = (
    *("text", "result", "effect", "rule", "device", "group", "host", "tool", "session"),
    *("person", "user", "repository"),
)
SWITCHES = ("flagged", "shadow", "calls")
FILTERS = (*TEXT_FILTERS, *SWITCHES, "since", "until")
MAX_EXCERPTS = 4

router = APIRouter()


@dataclass(frozen=True)
class Raised:
    finding: Finding
    layer: str
    fate: str
    """The effect that it had, or why it had none: `shadow`, `off` or `excepted`."""
    excerpts: list[tuple[str, str]]
    """Each file that names it, with the rules there that do."""


@router.get("/decisions")
def search(visit: Viewer) -> Response:
    core, error = visit.core, None
    try:
        found = core.decisions.search(query_of(visit), cursor=visit.text("cursor"))
    except CoreError as refused:
        found, error = Page([], None), refused
    recent = core.decisions.overview()
    return visit.page(
        "decisions.html",
        error=error,
        found=found,
        filters={name: visit.text(name) for name in FILTERS},
        results=get_args(Result),
        rules=sorted(recent.rules),
        hosts=sorted(filter(None, recent.hosts)),
        groups=core.policies.groups(),
        device=core.devices.get(visit.text("device")) if visit.text("device") else None,
    )


@router.get("/decisions/{key}")
def decision(visit: Viewer, key: int) -> Response:
    core = visit.core
    detail = core.decisions.get(key)
    decided = detail.record.decision
    device = core.devices.get(detail.row.device)
    return visit.page(
        "decision.html",
        detail=detail,
        device=device,
        sequels=core.decisions.sequels(detail.row),
        raised=raised_in(decided, {layer.name: _pack(core, layer.digest) for layer in decided.layers}),
    )


@router.get("/decisions/{key}/envelope")
def envelope(visit: Viewer, key: int) -> Response:
    detail = visit.core.decisions.get(key)
    return rendering.download(f"modgate-{detail.row.id}.jsonl", "application/jsonl", [detail.envelope, "\n"])


def query_of(visit: Visit) -> Query:
    since, until = visit.period()
    filters: dict[str, Any] = {name: visit.text(name) for name in TEXT_FILTERS}
    filters |= {name: bool(visit.text(name)) for name in SWITCHES}
    return Query(**filters, since=since, until=until)


def raised_in(decision: Decision, packs: dict[str, Pack | None]) -> list[Raised]:
    """Every finding, those in force first."""
    if not decision.layers:
        return [Raised(finding, "", finding.effect, []) for finding in decision.findings]
    excepted = {rule for exception in decision.exceptions for rule in exception.rules}
    raised = []
    for layer in decision.layers:
        for finding in layer.findings:
            mode = layer.modes.get(finding.id, "enforce")
            fate = "excepted" if finding.id in excepted else finding.effect if mode == "enforce" else mode
            raised.append(Raised(finding, layer.name, fate, _excerpts(packs.get(layer.name), finding.id)))
    order = {"deny": 0, "ask": 1, "warn": 2}
    return sorted(raised, key=lambda one: order.get(one.fate, len(order)))


def _pack(core: Core, digest: str) -> Pack | None:
    try:
        return core.policies.pack(digest)
    except PolicyError:
        return None


def _excerpts(pack: Pack | None, rule: str) -> list[tuple[str, str]]:
    """By text and not by parsing, since a device may have uploaded the pack and it need not be sound."""
    named, excerpts = json.dumps(rule), []
    for file, text in (pack.modules if pack else {}).items():
        if blocks := [block.strip() for block in re.split(r"\n\n(?=\S)", str(text)) if named in block]:
            excerpts.append((file, "\n\n".join(blocks)))
    return excerpts[:MAX_EXCERPTS]
