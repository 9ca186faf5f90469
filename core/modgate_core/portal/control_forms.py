"""`controls.toml` as forms: reading what was typed into them, and writing it to a policy's files. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from pydantic import ValidationError

from modgate_core.errors import CoreError
from modgate_engine.controls.file import FILE_NAME, read_controls, write_controls
from modgate_engine.controls.model import SECTIONS, Controls, Rule, Section
from modgate_engine.decisions import Mode
from modgate_engine.rego.choices import MODE, read_choices, with_choices

PICK = "pick:"
"""A tick box is named this, the list's key, a colon and the entry."""
FIRST_MODE = "shadow"


@dataclass(frozen=True)
class Typed:
    """One section's or one rule's form. It may hold mistakes."""

    texts: Mapping[str, str]
    lists: Mapping[str, Sequence[str]]
    mode: str

    @classmethod
    def sent(cls, kind: type[Section], fields: Mapping[str, str]) -> "Typed":
        lists = {}
        for key in (*kind.list_names(), "repositories"):
            prefix = f"{PICK}{key}:"
            ticked = [name.removeprefix(prefix) for name, value in fields.items() if name.startswith(prefix) and value]
            lines = filter(None, map(str.strip, fields.get(key, "").splitlines()))
            lists[key] = list(dict.fromkeys([*lines, *ticked]))
        texts = {key: fields.get(key, "").strip() for key in kind.model_fields if key not in lists}
        return cls(texts, lists, fields.get("mode", ""))

    @classmethod
    def stored(cls, kind: type[Section], section: Section | None, mode: str = FIRST_MODE) -> "Typed":
        values = section.model_dump() if section else {"effect": "deny"}
        lists = {key: values.get(key) or [] for key in (*kind.list_names(), "repositories")}
        return cls({key: values.get(key, "") for key in kind.model_fields if key not in lists}, lists, mode)

    def section(self, name: str, before: Section | None) -> Section:
        """Raises CoreError. Entries keep the order that they had, unless all were typed, as paths are."""
        kind, values = SECTIONS[name], dict[str, object](self.texts)
        for key, entries in self.lists.items():
            old = getattr(before, key, None)
            places = {} if name == "paths" else {entry: place for place, entry in enumerate(old or ())}
            is_the_only_list = kind.list_names() == [key]
            if entries or old == [] or is_the_only_list:
                values[key] = sorted(entries, key=lambda entry: places.get(entry, len(places)))
        if self.mode not in get_args(Mode):
            raise CoreError(f"A mode is one of {', '.join(get_args(Mode))}.")
        try:
            return kind.model_validate(values)
        except ValidationError as error:
            faults = [fault["msg"].removeprefix("Value error, ") for fault in error.errors()[:5]]
            raise CoreError(f"This was not saved: {'; '.join(faults)}.") from None


class ControlsFile:
    """The `controls.toml` at the top of a policy's files. Raises PolicyError if that or the data does not load."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files
        self.name = next((name for name in files if name.lower() == FILE_NAME), FILE_NAME)
        self.text = files.get(self.name, "")
        self.controls = read_controls(self.text, self.name)
        self._choices = read_choices(files)

    def mode(self, rule: str) -> str:
        return self._choices.get(MODE + rule) or self._family_mode(rule)

    def state(self, name: str, section: Section | None) -> str:
        """Tells whether a section or its mode has changed since a form showed it."""
        return f"{self.mode(rule_id(name, section))} {section.model_dump_json()}" if section else ""

    def replacing(self, name: str, old: Section | None, new: Section | None, mode: str) -> dict[str, str]:
        """The files with one section or rule added, changed or removed."""
        changed: object = new
        if name == "rule":
            rules = [new if rule is old else rule for rule in self.controls.rule] + ([] if old else [new])
            changed = [rule for rule in rules if rule]
        controls = self.controls.model_copy(update={name: changed})
        modes = {rule_id(name, new): mode} if new else {}
        return self._with(controls, write_controls(controls, self.text), modes)

    def replaced_by(self, text: str, first_mode: str) -> dict[str, str]:
        """The files with this as the whole file. The rules that are new in it get `first_mode`."""
        controls = read_controls(text, self.name)
        return self._with(controls, text, dict.fromkeys(_ids(controls) - _ids(self.controls), first_mode))

    def _with(self, controls: Controls, text: str, modes: Mapping[str, str]) -> dict[str, str]:
        """A mode for a rule that is gone would keep the policy from being published, so it goes too."""
        gone = _ids(self.controls) - _ids(controls)
        if not any(rule.startswith("controls.") for rule in _ids(controls)):
            gone |= {"controls.*"} if any(rule.startswith("controls.") for rule in gone) else set()
        choices = {MODE + rule: "" for rule in gone}
        choices |= {MODE + rule: "" if mode == self._family_mode(rule) else mode for rule, mode in modes.items()}
        files = {
            name: held for name, held in {**self._files, self.name: text}.items() if name != self.name or text.strip()
        }
        return with_choices(files, choices)

    def _family_mode(self, rule: str) -> str:
        return self._choices.get(f"{MODE}{rule.partition('.')[0]}.*", "enforce")


def rule_id(name: str, section: Section | None) -> str:
    return section.id if isinstance(section, Rule) else f"controls.{name}"


def _ids(controls: Controls) -> set[str]:
    return {rule_id(name, section) for name, section in controls.sections()}
