"""Each control as a form. Saving one leads to the review, which shows the past calls that it would have stopped."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import Conflict, NotFound
from modgate_core.portal import rendering
from modgate_core.portal.control_forms import FIRST_MODE, PICK, ControlsFile, Typed, rule_id
from modgate_core.portal.drafting import Working, faults_of
from modgate_core.portal.proposals import proposals_for
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services import usage
from modgate_core.services.usage import Used
from modgate_engine.controls.file import FILE_NAME
from modgate_engine.controls.lists import LISTS, Entry
from modgate_engine.controls.lookup import Index
from modgate_engine.controls.model import SECTIONS, Rule, Section
from modgate_engine.decisions import FindingEffect, Mode
from modgate_engine.errors import ModgateError, PolicyError
from modgate_engine.rego.scaffold import check_id_is_free

HIT_DAYS = 14
MOST_RULES_SHOWN = 100

router = APIRouter()


@dataclass(frozen=True)
class Choices:
    """One list of a section: what the fleet has used as tick boxes, and the rest of its entries as lines."""

    key: str
    description: str
    example: str
    used: Sequence[Used]
    ticked: set[str]
    covered: set[str]
    """Used, and matched by a pattern in the saved list."""
    others: str
    is_suggested: bool


@dataclass(frozen=True)
class Form:
    name: str
    id: str
    about: str
    typed: Typed
    seen: str
    """Empty for a section or rule that the policy does not have yet."""
    choices: Sequence[Choices] = ()


@router.get("/policy/{group}/controls")
def controls(visit: Viewer, group: str) -> Response:
    """`without` names an entry, as LIST:ENTRY, that its form is to show unticked."""
    return _page(visit, group)


@router.get("/policy/{group}/controls/from/{key}")
def from_decision(visit: Viewer, group: str, key: int) -> Response:
    detail = visit.core.decisions.get(key)
    proposed = proposals_for(detail.record)
    blank = Typed.stored(Rule, None)
    texts = {**blank.texts, "id": proposed.rule_id, "command": next(iter(proposed.patterns), "")}
    return visit.page(
        "policy/from_decision.html",
        working=Working.of(visit, group),
        row=detail.row,
        proposed=proposed,
        rule=Form("rule", "", "", replace(blank, texts=texts), ""),
        allow_lists=[name for name, kind in LISTS.items() if kind.allows],
        **_OPTIONS,
    )


@router.post("/policy/{group}/controls/section")
def save_section(visit: Admin, group: str) -> Response:
    """Saves one section or rule, or with `remove` takes it out. Another admin's changes to the others stand."""
    working, name = Working.of(visit, group), visit.text("section")
    if name not in SECTIONS:
        raise NotFound(f"There is no control {name[:80]!r}.")
    try:
        file = ControlsFile(working.source.files)
        old = _as_it_was_shown(file, name, visit.text("seen"))
        typed = Typed.sent(SECTIONS[name], visit.fields)
        new = None if visit.text("remove") else typed.section(name, old)
        if isinstance(new, Rule) and new.id != rule_id(name, old):
            check_id_is_free(new.id, working.source.files)
        working.save(visit, file.replacing(name, old, new, typed.mode))
    except ModgateError as error:
        return _page(visit, group, error)
    return rendering.redirect(link(f"/policy/{group}/review"))


@router.post("/policy/{group}/controls/entry")
def add_entry(visit: Admin, group: str) -> Response:
    """Adds one entry to a list of what is stopped."""
    working, (name, _, key) = Working.of(visit, group), visit.text("list").partition(".")
    if visit.text("list") not in LISTS or LISTS[visit.text("list")].allows:
        raise NotFound("There is no such list of what is stopped.")
    file = ControlsFile(working.source.files)
    old: Section | None = getattr(file.controls, name)
    typed = Typed.stored(SECTIONS[name], old, file.mode(rule_id(name, old)) if old else FIRST_MODE)
    typed = replace(typed, lists={**typed.lists, key: list(dict.fromkeys([*typed.lists[key], visit.text("text")]))})
    working.save(visit, file.replacing(name, old, typed.section(name, old), typed.mode))
    return rendering.redirect(link(f"/policy/{group}/review"))


@router.post("/policy/{group}/controls/file")
def paste_file(visit: Admin, group: str) -> Response:
    working, text = Working.of(visit, group), visit.fields.get("text", "").replace("\r\n", "\n")
    try:
        file = ControlsFile(working.source.files)
        if _digest(file.text) != visit.text("seen"):
            raise Conflict("Someone else has changed the controls. Yours are below: save again to replace theirs.")
        working.save(visit, file.replaced_by(text, FIRST_MODE if visit.text("shadow") else "enforce"))
    except ModgateError as error:
        return _page(visit, group, error)
    return visit.done(
        "The controls are in the draft. Adjust them here, then review.", link(f"/policy/{group}/controls")
    )


_OPTIONS: dict[str, Any] = {"effects": get_args(FindingEffect), "modes": get_args(Mode), "pick": PICK}


def _as_it_was_shown(file: ControlsFile, name: str, seen: str) -> Section | None:
    """The section or rule that the form was about. Raises Conflict if it has changed since."""
    present: list[Section | None] = [*file.controls.rule, None] if name == "rule" else [getattr(file.controls, name)]
    for section in present:
        if _digest(file.state(name, section)) == seen:
            return section
    raise Conflict(
        "Someone else has changed this control since you opened it. What you entered is below, and is not saved. "
        "Save it again to use it, or open the tab again to see theirs."
    )


def _digest(text: str) -> str:
    return text and hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _page(visit: Visit, group: str, error: ModgateError | None = None) -> Response:
    working = Working.of(visit, group)
    try:
        file, pack = ControlsFile(working.source.files), working.source.pack()
    except PolicyError as broken:
        if error:
            raise error from None  # The error page hands back what was typed.
        return visit.page("policy/controls.html", working=working, faults=faults_of(broken))
    saved = {check["list"]: check["entries"] for check in pack.controls if check["file"] == file.name}
    inherited = working.organisation.pack.controls if working.organisation else []
    return visit.page(
        "policy/controls.html",
        error=error,
        working=working,
        faults=[],
        sections=[_section_form(visit, working, file, name, saved) for name in SECTIONS if name != "rule"],
        rules=_rule_forms(visit, file),
        more_rules=len(file.controls.rule[MOST_RULES_SHOWN:]),
        file=file,
        file_seen=_digest(file.text),
        other_files=[name for name in working.source.files if name.lower().endswith(f"/{FILE_NAME}")],
        inherited={check["id"] for check in inherited},
        raised=visit.core.decisions.overview(HIT_DAYS).results.rules,
        days=HIT_DAYS,
        used_days=usage.DAYS,
        most_used=usage.MOST,
        **_OPTIONS,
    )


def _stored_form(file: ControlsFile, name: str, section: Section | None) -> Form:
    kind, rule = SECTIONS[name], rule_id(name, section)
    typed = Typed.stored(kind, section, file.mode(rule) if section else FIRST_MODE)
    return Form(name, rule, str(kind.__doc__), typed, _digest(file.state(name, section)))


def _rule_forms(visit: Visit, file: ControlsFile) -> list[Form]:
    """Each rule, and last the form for a new one. A refused form takes the place of the rule that it was about."""
    forms = [_stored_form(file, "rule", rule) for rule in (*file.controls.rule[:MOST_RULES_SHOWN], None)]
    if visit.text("section") == "rule":
        edited = (place for place, form in enumerate(forms) if form.seen and form.id == visit.text("was"))
        place = next(edited, -1)
        forms[place] = replace(forms[place], typed=Typed.sent(Rule, visit.fields))
    return forms


def _section_form(
    visit: Visit, working: Working, file: ControlsFile, name: str, saved: Mapping[str, list[Entry]]
) -> Form:
    kind, form = SECTIONS[name], _stored_form(file, name, getattr(file.controls, name))
    was_refused = visit.text("section") == name
    typed = Typed.sent(kind, visit.fields) if was_refused else form.typed
    choices = []
    for key in kind.list_names():
        listed_in, field = f"{name}.{key}", kind.model_fields[key]
        used = visit.core.usage.of(listed_in, None if working.is_organisation else working.group.name)
        names, entries = {one.name for one in used}, list(typed.lists[key])
        # A section with one list is there to allow what is in use, so a new one starts with that.
        is_suggested = bool(used) and not form.seen and not was_refused and kind.list_names() == [key]
        if is_suggested:
            entries = [one.name for one in used if one.calls > one.denied]
        entries = [entry for entry in entries if f"{listed_in}:{entry}" != visit.text("without")]
        patterns = Index([entry for entry in saved.get(listed_in, []) if "*" in entry["pattern"]] if used else [])
        choices.append(
            Choices(
                key=key,
                description=field.description or "",
                example=(field.examples or [[""]])[0][-1],
                used=used,
                ticked=names.intersection(entries),
                covered={target for target in names if patterns.lists(target)},
                others="\n".join(entry for entry in entries if entry not in names),
                is_suggested=is_suggested,
            )
        )
    return replace(form, typed=typed, choices=choices)
