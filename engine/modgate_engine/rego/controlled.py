"""Evaluates a pack's controls apart from its other rules, so that a long list costs a call nothing."""

import json
import re
from collections.abc import Mapping
from typing import Any

from modgate_engine.controls.beneath import paths_beneath
from modgate_engine.controls.lists import LISTS
from modgate_engine.controls.lookup import Lookup
from modgate_engine.facts.trace import Trace
from modgate_engine.rego.evaluator import Evaluator
from modgate_engine.rego.pack import CONTROLS_FILE, RAISED_FILE, Pack

_EFFECTS = ("deny", "ask", "warn")
_ENTRYPOINT = "modgate/rules/controls/_hits"
_PACKAGE = "modgate.rules.controls"
_WITHOUT_RULES = f"package {_PACKAGE}\n" + "".join(f"{name} contains 0 if false\n" for name in _EFFECTS)


class Controlled:
    """`modules` and `data` are the rest of the pack, for the layer's own evaluator."""

    def __init__(self, pack: Pack) -> None:
        self._lookup = Lookup(pack.controls)
        others = (text for name, text in pack.modules.items() if name not in (CONTROLS_FILE, RAISED_FILE))
        # A rule of the author's that reads the controls, or shares their package, needs them whole.
        is_read = any(re.search(r"(?:data|rules)(?:\.|\[\")controls\b", text) for text in others)
        self.modules = pack.modules if is_read else {**pack.modules, CONTROLS_FILE: _WITHOUT_RULES}
        self.data = pack.data if is_read else {key: value for key, value in pack.data.items() if key != "controls"}
        rules = pack.modules[CONTROLS_FILE].replace("data.controls.checks", "input.checks")
        settings = {"controls": {**pack.data["controls"], "checks": []}}
        self._evaluator = Evaluator({CONTROLS_FILE: rules}, settings, [_ENTRYPOINT])

    def matches(self, trace: Trace) -> list[str]:
        return paths_beneath(self._lookup, trace)

    def raised(self, document: Mapping[str, Any]) -> list[Any]:
        """Objects like `data.modgate.raised`. Raises EvaluationError."""
        checks = [check | {"reason": _escaped(check["reason"])} for check in self._lookup.needed(document)]
        if not checks:
            return []
        read = {LISTS[check["list"]].fact if check["list"] in LISTS else "commands" for check in checks}
        read |= {"commands"} if "paths" in read else set()
        given = {name: document[name] for name in (*read, "remotes", "unresolved", "matches")}
        hits = self._evaluator.evaluate(_ENTRYPOINT, {**given, "checks": checks})
        return [{effect: [finding]} for effect, finding in hits]


def _escaped(text: str) -> str:
    """regopy holds strings as JSON spells them, and takes its input as if it were so already."""
    return json.dumps(text, ensure_ascii=False)[1:-1]
