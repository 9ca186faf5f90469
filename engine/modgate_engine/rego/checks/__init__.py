"""Refuse a pack that regopy would get wrong, or that holds a rule which could never fire."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from modgate_engine.controls import FILE_NAME
from modgate_engine.errors import PolicyError
from modgate_engine.facts import facts_schema
from modgate_engine.rego.checks import findings, settings, shapes
from modgate_engine.rego.checks.flow import Flow
from modgate_engine.rego.checks.problems import Problem
from modgate_engine.rego.checks.program import Program
from modgate_engine.rego.pack import CONTROLS_FILE, DECISION_FILE, RAISED_FILE, Pack, rule_package
from modgate_engine.rego.syntax.parser import parse
from modgate_engine.rego.syntax.tokens import RegoSyntaxError
from modgate_engine.rego.syntax.tree import Module

__all__ = ["Problem", "check", "computes_ids", "facts_needed", "follow", "problems"]

MAX_REPORTED = 20


def check(pack: Pack) -> None:
    """Raise PolicyError with one line for each fault: `file:line: what; write this instead`."""
    refused = [str(problem) for problem in problems(pack) if problem.refused]
    if len(refused) > MAX_REPORTED:
        refused[MAX_REPORTED:] = [f"and {len(refused) - MAX_REPORTED} more"]
    if refused:
        raise PolicyError("\n".join(refused))


@lru_cache(maxsize=8)
def problems(pack: Pack) -> tuple[Problem, ...]:
    """Every fault and warning, by file and line. No Rego is run."""
    modules, found = _parse_all(pack)
    if found:
        return tuple(found)
    try:
        flow = _follow(modules, pack)
    except RecursionError:
        file = modules[0].file if modules else "data.json"
        return (Problem(file, 1, "the pack's rules or data are nested too deeply; flatten them"),)
    found += [*flow.problems, *filter(None, flow.doubts.values()), *flow.program.conflicts()]
    found += [*findings.problems(flow), *_unread_files(pack), *_unread_packages(modules, pack)]
    ids = findings.ids(shapes.union(*(given for _, given in findings.raised(flow))))
    if ids is not None:
        ids |= {control["id"] for control in pack.controls}
    return tuple(sorted({*found, *settings.problems(pack, ids)}))


def follow(pack: Pack) -> Flow:
    """What is known of the rules of a pack that passes the check."""
    return _follow(_parse_all(pack)[0], pack)


@lru_cache(maxsize=8)
def facts_needed(pack: Pack) -> int:
    """The lowest version of the facts under which the pack's rules keep their meaning."""
    return max(follow(pack).facts_version, 2 if pack.controls else 1)


def computes_ids(pack: Pack) -> bool:
    """Whether a rule builds the id of its finding, so that the pack's source does not list every id."""
    return findings.ids(shapes.union(*(given for _, given in findings.raised(follow(pack))))) is None


def _parse_all(pack: Pack) -> tuple[list[Module], list[Problem]]:
    modules, faults = [], []
    for file, source in pack.modules.items():
        if file in (DECISION_FILE, RAISED_FILE) or (file == CONTROLS_FILE and pack.controls):
            continue
        try:
            modules.append(parse(file, source))
        except RegoSyntaxError as error:
            faults.append(Problem(file, error.line, str(error)))
    return modules, faults


def _follow(modules: list[Module], pack: Pack) -> Flow:
    schema = facts_schema()
    patterns = pack.data.get("patterns")
    schema["properties"]["matches"]["items"]["enum"] = list(patterns) if isinstance(patterns, dict) else []
    # The checks are all alike in shape, and their lists may be long.
    short = [{**control, "entries": control["entries"][:100]} for control in pack.controls]
    data = {**pack.data, "controls": {**pack.data["controls"], "checks": short}} if short else pack.data
    flow = Flow(Program(modules, data), shapes.of_schema(schema, "input"))
    flow.run()
    return flow


def _unread_packages(modules: list[Module], pack: Pack) -> Iterator[Problem]:
    """Packages under `modgate.rules` that are spelt in a way by which the gate would not find them."""
    for module in modules:
        if module.package[:2] != findings.RULES_PACKAGE:
            continue
        try:
            found = parse(module.file, f"package {rule_package(pack.modules[module.file])}").package
        except RegoSyntaxError:
            found = ()
        if found != module.package:
            yield Problem(module.file, module.line, "this spelling is not read; write `package modgate.rules.NAME`")


def _unread_files(pack: Pack) -> Iterator[Problem]:
    """Rules and settings in files whose name keeps them out of the pack."""
    for name, text in pack.files.items():
        file = PurePosixPath(name.lower())
        if file.name.endswith("_test.rego"):
            rule = re.search(r"^(deny|ask|warn) contains\b", text, re.MULTILINE)
            if rule and not re.search(r"^\s*test_", text, re.MULTILINE):
                line = text.count("\n", 0, rule.start()) + 1
                yield Problem(name, line, "rules in a `*_test.rego` file are not loaded; rename the file")
        elif file.name != FILE_NAME and file.stem in ("controls", "control") and _holds_controls(file.suffix, text):
            yield Problem(name, 1, f"controls are read only from {FILE_NAME}, as TOML; rename the file")
        elif file.suffix == ".json" and file.name != "data.json" and _holds_settings(file.stem, text):
            yield Problem(name, 1, "only files named data.json are read; move this into one")


def _holds_controls(suffix: str, text: str) -> bool:
    return suffix != ".rego" and bool(re.search(r"(?m)^\W*(?:mcp|network|git|packages|paths|production)\W", text))


def _holds_settings(stem: str, text: str) -> bool:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and not {stem, *value}.isdisjoint(settings.SETTINGS)
