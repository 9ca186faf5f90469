"""Editing a draft's files. Every button saves the open file first, and any failure shows it again as it was sent."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict, CoreError
from modgate_core.portal import diffs, rendering
from modgate_core.portal.drafting import Working
from modgate_core.portal.merging import merge
from modgate_core.portal.pages.decisions import raised_in
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.trials import PROJECT
from modgate_engine.bundles import Source
from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError, PolicyError
from modgate_engine.rego.choices import MODE, with_choices
from modgate_engine.rego.scaffold import check_id_is_free, scaffold

EFFECTS = ("deny", "ask", "warn")

router = APIRouter()


@dataclass(frozen=True)
class Edit:
    """The open file's text, with whatever another admin has changed in it meanwhile."""

    text: str
    is_contested: bool
    """It displaces part of their change, so only the button that says so may save it."""


@router.get("/policy/{group}/editor")
def editor(visit: Viewer, group: str) -> Response:
    return _page(visit, group, _open_file(visit))


@router.post("/policy/{group}/editor")
def save(visit: Admin, group: str) -> Response:
    """The button that was pressed says where to go next: `open` a file, or a `tab`."""
    try:
        _save_open_file(visit, group)
    except ModgateError as error:
        return _again(visit, group, error)
    if visit.text("tab") == "review":
        return rendering.redirect(link(f"/policy/{group}/review"))
    return _open(group, visit.fields.get("open") or _open_file(visit))


@router.post("/policy/{group}/try")
def try_command(visit: Viewer, group: str) -> Response:
    """A failing test does not keep a command from being tried, and neither does an edit that could not be saved."""
    refusal: ModgateError | None = None
    try:
        _save_open_file(visit, group)
    except ModgateError as error:
        refusal = error
    working, tried = Working.of(visit, group), None
    source = working.source
    if refusal and (edit := _edit(visit, working)):
        source = source.model_copy(update={"files": source.files | {_open_file(visit): edit.text}})
    try:
        if not visit.text("command"):
            raise CoreError("Type a command to try.")
        pack = working.joined(source).content.pack
        tried = visit.core.trials.command(pack, visit.text("command"), branch=visit.text("branch"))
    except PolicyError:
        refusal = refusal or CoreError("The command was not tried, because the draft does not compile.")
    except ModgateError as error:
        refusal = refusal or error
    return _again(visit, group, refusal, tried)


@router.post("/policy/{group}/new-rule")
def new_rule(visit: Admin, group: str) -> Response:
    rule, effect = visit.text("rule"), visit.text("effect")
    try:
        _save_open_file(visit, group)
        if effect not in EFFECTS:
            raise CoreError(f"A rule's effect is one of {', '.join(EFFECTS)}.")
        working, made = Working.of(visit, group), scaffold(rule, effect)
        check_id_is_free(rule, working.source.files)
        files = _adding(working.source.files, made)
        if visit.text("shadow"):
            files = with_choices(files, {MODE + rule: "shadow"})
        working.save(visit, files)
    except ModgateError as error:
        return _again(visit, group, error)
    return _open(group, next(iter(made)))


@router.post("/policy/{group}/new-file")
def new_file(visit: Admin, group: str) -> Response:
    path = visit.text("new_file")
    made = {path: "{}\n" if path.lower().endswith(".json") else ""}
    try:
        _save_open_file(visit, group)
        Source(files=made, include_default=False).pack()
        working = Working.of(visit, group)
        working.save(visit, _adding(working.source.files, made))
    except ModgateError as error:
        return _again(visit, group, error)
    return _open(group, path)


@router.post("/policy/{group}/delete-file")
def delete_file(visit: Admin, group: str) -> Response:
    working, path = Working.of(visit, group), _open_file(visit)
    try:
        if _digest(working.source.files.get(path)) != visit.text("seen"):
            raise Conflict(f"Someone else has changed {path} since you opened it, so it was not deleted.")
        working.save(visit, {name: text for name, text in working.source.files.items() if name != path})
    except ModgateError as error:
        return _again(visit, group, error)
    return visit.done(f"Deleted {path} from the draft.", link(f"/policy/{group}/editor"))


def _save_open_file(visit: Visit, group: str) -> None:
    working, path = Working.of(visit, group), _open_file(visit)
    if not (edit := _edit(visit, working)):
        return
    present = working.source.files.get(path)
    if edit.is_contested and visit.fields.get("replace") != _digest(present):
        raise Conflict(
            f"Someone else has {'deleted' if present is None else 'changed the same part of'} {path} since you opened "
            "it. Their change is saved, and yours is not. Join the two below, then press “Save and check”, which "
            "replaces their text with yours."
        )
    working.save(visit, working.source.files | {path: edit.text})


def _edit(visit: Visit, working: Working) -> Edit | None:
    """None if no file was open, or if the draft already holds all that was typed."""
    path = _open_file(visit)
    if not visit.is_admin or not path or "text" not in visit.fields:
        return None
    text, present, seen = _unix_lines(visit.fields["text"]), working.source.files.get(path), visit.text("seen")
    if _digest(text) in (seen, _digest(present)):
        return None
    was_contested = bool(visit.text("contested"))
    if _digest(present) == seen:
        return Edit(text, was_contested)
    base = _unix_lines(visit.fields.get("base", ""))
    if present is None or _digest(base) != seen:
        return Edit(text, is_contested=True)
    merged, clashes = merge({path: base}, {path: text}, {path: _unix_lines(present)})
    return None if merged[path] == present else Edit(merged[path], was_contested or bool(clashes))


def _adding(files: Mapping[str, str], made: Mapping[str, str]) -> dict[str, str]:
    if taken := sorted(files.keys() & made.keys()):
        raise Conflict(f"There is already a file {taken[0]}.")
    return {**files, **made}


def _open_file(visit: Visit) -> str:
    return visit.fields.get("file", "")


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _digest(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(_unix_lines(text).encode()).hexdigest()


def _open(group: str, path: str) -> Response:
    return rendering.redirect(link(f"/policy/{group}/editor", file=path))


def _again(visit: Visit, group: str, error: ModgateError | None, tried: Decision | None = None) -> Response:
    return _page(visit, group, _open_file(visit), error=error, tried=tried)


def _page(
    visit: Visit,
    group: str,
    path: str,
    *,
    error: ModgateError | None = None,
    tried: Decision | None = None,
) -> Response:
    working = Working.of(visit, group)
    files, unsaved = working.source.files, _edit(visit, working) if error else None
    if unsaved is None and path not in files:
        path = min(files, key=lambda name: (not name.endswith(".rego"), name), default="")
    saved = files.get(path)
    text = unsaved.text if unsaved else saved or ""
    return visit.page(
        "policy/editor.html",
        error=error,
        working=working,
        path=path,
        text=text,
        opened={"file": path, "seen": _digest(saved), "base": saved or ""},
        is_contested=bool(unsaved and unsaved.is_contested),
        unsaved=diffs.compare({path: saved or ""}, {path: text}),
        faults=working.faults() if working.draft else [],
        tried=tried,
        raised=raised_in(tried, {}) if tried else [],
        effects=EFFECTS,
        project=PROJECT,
    )
