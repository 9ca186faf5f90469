"""Editing a draft's files. Every button saves the open file first, and any failure shows it again as it was sent."""

import hashlib
from collections.abc import Mapping

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict, CoreError
from modgate_core.portal import diffs, rendering
from modgate_core.portal.drafting import Working, faults_in
from modgate_core.portal.modes import MODE, read_choices, with_choices
from modgate_core.portal.pages.decisions import raised_in
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.trials import PROJECT
from modgate_engine.bundles import Source
from modgate_engine.decisions import Decision
from modgate_engine.errors import ModgateError
from modgate_engine.rego.scaffold import scaffold

EFFECTS = ("deny", "ask", "warn")

router = APIRouter()


@router.get("/policy/{group}/editor")
def editor(visit: Viewer, group: str) -> Response:
    return _page(visit, group, visit.fields.get("file", ""))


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
    """A viewer tries the draft as it stands."""
    try:
        if visit.is_admin:
            _save_open_file(visit, group)
        if not visit.text("command"):
            raise CoreError("Type a command to try.")
        source, branch = Working.of(visit, group).source, visit.text("branch")
        tried = None if faults_in(source) else visit.core.trials.command(source, visit.text("command"), branch=branch)
    except ModgateError as error:
        return _again(visit, group, error)
    return _page(visit, group, _open_file(visit), tried=tried)


@router.post("/policy/{group}/new-rule")
def new_rule(visit: Admin, group: str) -> Response:
    rule, effect = visit.text("rule"), visit.text("effect")
    try:
        _save_open_file(visit, group)
        if effect not in EFFECTS:
            raise CoreError(f"A rule's effect is one of {', '.join(EFFECTS)}.")
        working, made = Working.of(visit, group), scaffold(rule, effect)
        files = _adding(working.source.files, made)
        if visit.text("shadow"):
            read_choices(files)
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
        _check_unchanged(visit, working.source.files.get(path))
        working.save(visit, {name: text for name, text in working.source.files.items() if name != path})
    except ModgateError as error:
        return _again(visit, group, error)
    return visit.done(f"Deleted {path} from the draft.", link(f"/policy/{group}/editor"))


def _save_open_file(visit: Visit, group: str) -> None:
    """Conflicts are by file, so two admins can work on different files of one draft."""
    if (text := _edited_text(visit)) is None:
        return
    working, path = Working.of(visit, group), _open_file(visit)
    if (present := working.source.files.get(path)) != text:
        _check_unchanged(visit, present)
        working.save(visit, working.source.files | {path: text})


def _check_unchanged(visit: Visit, present: str | None) -> None:
    if _digest(present) != visit.text("seen"):
        raise Conflict(
            f"Someone else has {'deleted' if present is None else 'changed'} {_open_file(visit)} since you opened it. "
            "Nothing was saved. Your text is below; saving again replaces theirs."
        )


def _adding(files: Mapping[str, str], made: Mapping[str, str]) -> dict[str, str]:
    if taken := sorted(files.keys() & made.keys()):
        raise Conflict(f"There is already a file {taken[0]}.")
    return {**files, **made}


def _open_file(visit: Visit) -> str:
    return visit.fields.get("file", "")


def _edited_text(visit: Visit) -> str | None:
    """None if no file was open, or it was not changed."""
    if not visit.is_admin or not _open_file(visit) or "text" not in visit.fields:
        return None
    text = _unix_lines(visit.fields["text"])
    return None if _digest(text) == visit.text("seen") else text


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _digest(text: str | None) -> str:
    return "" if text is None else hashlib.sha256(_unix_lines(text).encode()).hexdigest()


def _open(group: str, path: str) -> Response:
    return rendering.redirect(link(f"/policy/{group}/editor", file=path))


def _again(visit: Visit, group: str, error: ModgateError) -> Response:
    return _page(visit, group, _open_file(visit), unsaved=_edited_text(visit), error=error)


def _page(
    visit: Visit,
    group: str,
    path: str,
    *,
    unsaved: str | None = None,
    error: ModgateError | None = None,
    tried: Decision | None = None,
) -> Response:
    working = Working.of(visit, group)
    files = working.source.files
    if unsaved is None and path not in files:
        path = min(files, key=lambda name: (not name.endswith(".rego"), name), default="")
    saved = files.get(path)
    text = (saved or "") if unsaved is None else unsaved
    return visit.page(
        "policy/editor.html",
        error=error,
        working=working,
        path=path,
        text=text,
        seen=_digest(saved),
        unsaved=diffs.compare({path: saved or ""}, {path: text}),
        faults=faults_in(working.source) if working.draft else [],
        tried=tried,
        raised=raised_in(tried, {}) if tried else [],
        effects=EFFECTS,
        project=PROJECT,
    )
