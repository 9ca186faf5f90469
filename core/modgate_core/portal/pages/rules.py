"""A group's rules, with the profile and the mode of each."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict, CoreError
from modgate_core.portal import rendering
from modgate_core.portal.drafting import Working, faults_of
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.protocol import DEFAULT_GROUP
from modgate_engine.bundles import Source
from modgate_engine.bundles.inheritance import FOLDER
from modgate_engine.decisions import Mode
from modgate_engine.errors import ModgateError
from modgate_engine.gate.gate import mode_in
from modgate_engine.rego.catalogue import RuleEntry, catalogue
from modgate_engine.rego.choices import MODE, PROFILE, read_choices, with_choices
from modgate_engine.rego.pack import Pack

DAYS = 14

router = APIRouter()


@dataclass(frozen=True)
class Rule:
    entry: RuleEntry
    outcomes: Sequence[str]
    """What it does under the present profile and modes. One id may be raised with several effects."""
    is_own: bool
    is_inherited: bool
    raised: Counter[str]


@router.get("/policy")
def default_group(visit: Viewer) -> Response:
    return rendering.redirect(link(f"/policy/{DEFAULT_GROUP}"))


@router.get("/policy/{group}")
def rules(visit: Viewer, group: str) -> Response:
    return _page(visit, Working.of(visit, group), {})


@router.post("/policy/{group}")
def choose(visit: Admin, group: str) -> Response:
    """Only what this admin changed is applied, so that another's choices meanwhile stand."""
    working, seen = Working.of(visit, group), dict(parse_qsl(visit.text("seen")))
    sent = {name: value for name, value in visit.fields.items() if name == PROFILE or name.startswith(MODE)}
    changed = {name: value for name, value in sent.items() if value != seen.get(name, "")}
    try:
        if any(value not in ("", *get_args(Mode)) for name, value in changed.items() if name != PROFILE):
            raise CoreError(f"A mode is one of {', '.join(get_args(Mode))}.")
        _check_unchanged(changed, seen, read_choices(working.source.files))
        files, default = with_choices(working.source.files, changed), visit.text("default")
        if default and default != seen.get("default"):
            working.save(visit, files, include_default=default == "included")
        else:
            working.save(visit, files)
    except ModgateError as error:
        return _page(visit, Working.of(visit, group), changed, error)
    return rendering.redirect(link(f"/policy/{group}/review"))


def _check_unchanged(changed: Mapping[str, str], seen: Mapping[str, str], present: Mapping[str, str]) -> None:
    clashes = [
        f"{name.removeprefix(MODE)} to {present.get(name, 'inherit')}"
        for name, value in changed.items()
        if present.get(name, "") not in (seen.get(name, ""), value)
    ]
    if clashes:
        raise Conflict(f"Someone else has set {', '.join(clashes)}. Your choices are below: save again to use them.")


def _page(visit: Visit, working: Working, unsaved: Mapping[str, str], error: ModgateError | None = None) -> Response:
    try:
        choices, pack, joined = read_choices(working.source.files), working.source.pack(), working.joined()
        listed = _rules(working.source, joined.content.pack, visit.core.decisions.overview(DAYS).results.rules)
    except ModgateError as broken:
        faults = working.faults() or faults_of(broken)
        return visit.page("policy/rules.html", error=error, working=working, faults=faults)
    families = {name: list(members) for name, members in itertools.groupby(listed, _family)}
    return visit.page(
        "policy/rules.html",
        error=error,
        working=working,
        faults=[],
        overruled=joined.overruled,
        families=sorted(families.items(), key=lambda family: not any(rule.is_own for rule in family[1])),
        profiles=sorted({"default", *pack.data.get("profiles", {})}, key=lambda name: (name != "relaxed", name)),
        modes=get_args(Mode),
        choices=choices | dict(unsaved),
        seen=urlencode(choices | {"default": "included" if working.source.include_default else "left out"}),
        days=DAYS,
    )


def _rules(source: Source, pack: Pack, raised: Mapping[str, Counter[str]]) -> list[Rule]:
    listed = []
    for rule, same_id in itertools.groupby(_catalogue(pack.to_json()), lambda entry: entry.id):
        entries, mode = list(same_id), mode_in(pack, rule)
        outcomes = [entry.effect for entry in entries] if mode == "enforce" else [str(mode)]
        is_own, is_inherited = entries[0].file in source.files, entries[0].file.startswith(FOLDER)
        listed.append(Rule(entries[0], outcomes, is_own, is_inherited, raised.get(rule, Counter())))
    return sorted(listed, key=_family)


def _family(rule: Rule) -> str:
    return rule.entry.id.partition(".")[0]


@functools.lru_cache(maxsize=8)
def _catalogue(pack: str) -> list[RuleEntry]:
    return catalogue(Pack.from_json(pack))
