"""Tables of calls and expected effects, in `*_test.toml`. No call is run, and no disk is read."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from modgate_engine.decisions import Decision, settle
from modgate_engine.errors import PolicyError
from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.pack_tests.results import TestResult
from modgate_engine.rego.pack import Pack

HOME = "/home/dev"
PROJECT = "/home/dev/project"

_CASE_HEADER = re.compile(r"[ \t]*\[\[\s*case\s*\]\]")


class _Case(BaseModel):
    model_config = ConfigDict(extra="forbid")

    expect: Literal["pass", "warn", "ask", "deny", "stop"]
    rule: str | None = None
    command: str | None = None
    prompt: str | None = None
    tool: str | None = None
    input: dict[str, Any] = {}
    cwd: str = PROJECT
    branch: str = "feature"
    files: dict[str, str] = {}

    @model_validator(mode="after")
    def _is_one_call(self) -> Self:
        if [self.command, self.prompt, self.tool].count(None) != 2 or (self.input and self.tool is None):
            raise ValueError("give one of `command`, `prompt`, or `tool` with `input`")
        return self

    @property
    def name(self) -> str:
        return " ".join((self.command or self.prompt or f"{self.tool} {json.dumps(self.input, default=str)}").split())

    def event(self) -> Event:
        if self.prompt is not None:
            return Event(input={"prompt": self.prompt}, kind="prompt", cwd=self.cwd)
        return Event(self.tool or "Bash", self.input if self.tool else {"command": self.command}, cwd=self.cwd)

    def workspace(self) -> StaticWorkspace:
        files = {name if name.startswith("/") else f"{PROJECT}/{name}": text for name, text in self.files.items()}
        return StaticWorkspace(HOME, PROJECT, self.branch, files=files)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    case: list[_Case] = []


def run(pack: Pack, base: Pack | None) -> Iterator[TestResult]:
    cases = [(name, line, case) for name, text in pack.files.items() for line, case in _read(name, text)]
    if not cases:
        return
    with ContainedGate(base, pack, check=False) if base else ContainedGate(pack, check=False) as gate:
        for name, line, case in cases:
            yield TestResult(name, line, case.name[:100], _failure(case, gate.decide(case.event(), case.workspace())))


def _read(name: str, text: str) -> list[tuple[int, _Case]]:
    if not name.lower().endswith(".toml"):
        return []
    lines = [number for number, line in enumerate(text.split("\n"), 1) if _CASE_HEADER.match(line)]
    if not (lines or name.lower().endswith("_test.toml")):
        return []

    def line_of(index: object) -> int:
        return lines[index] if isinstance(index, int) and index < len(lines) else 1

    try:
        table = _Table.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise PolicyError(f"{name}:{line[1] if line else 1}: is not TOML: {error}") from None
    except ValidationError as error:
        faults = [f"{name}:{line_of((*fault['loc'], None)[1])}: {_describe(fault)}" for fault in error.errors()]
        raise PolicyError("\n".join(faults)) from None
    return [(line_of(index), case) for index, case in enumerate(table.case)]


def _describe(fault: Any) -> str:
    key = fault["loc"][-1]
    if fault["type"] == "extra_forbidden":
        return f"unknown key `{key}`; a `[[case]]` takes {', '.join(_Case.model_fields)}"
    if key == "version":
        return "`version` must be 1 in this release; a higher one needs a newer modgate"
    return fault["msg"].removeprefix("Value error, ") if isinstance(key, int) else f"`{key}`: {fault['msg']}"


def _failure(case: _Case, decision: Decision) -> str:
    if not decision.layers:
        return decision.findings[0].reason
    # A rule in shadow counts as enforced, so that its tests hold both before and after the switch.
    effect, findings = settle(
        [
            replace(layer, modes={rule: mode for rule, mode in layer.modes.items() if mode != "shadow"})
            for layer in decision.layers
        ]
    )
    found = "warn" if effect == "pass" and findings else effect
    raised = sorted({finding.id for finding in findings})
    accepted = ("ask", "deny") if case.expect == "stop" else (case.expect,)
    if found in accepted and case.rule in (None, *raised):
        return ""
    expected = f"{case.expect} by {case.rule}" if case.rule else case.expect
    return f"expected {expected}, got {found}" + (f" by {', '.join(raised)}" if raised else "")
