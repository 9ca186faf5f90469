"""A fault of regopy that is too common to refuse, mended in the text that it compiles.

`sprintf` keeps the quotes around a string that `concat`, `lower`, `replace` and some others have made, so that
`sprintf("ran %s", [concat(" ", c.args)])` is no valid text. `trim_prefix` gives the same string in the sound form.
"""

import itertools
from collections.abc import Mapping

from modgate_engine.rego.syntax.tokens import RegoSyntaxError, tokenise

_MODULE = """\
package modgate.repairs

format(text, values) := sprintf(text, [sound(value) | some value in values])

sound(value) := trim_prefix(value, "") if {
	is_string(value)
} else := value
"""


def repaired(modules: Mapping[str, str]) -> Mapping[str, str]:
    """Modules that mean the same to OPA as these do. Lines keep their numbers."""
    changed = {name: _redirect(source) for name, source in modules.items() if "sprintf(" in source}
    return {**modules, **changed, "modgate/repairs.rego": _MODULE} if changed else modules


def _redirect(source: str) -> str:
    try:
        tokens = tokenise(source)
    except RegoSyntaxError:
        return source  # regopy will name the line
    pieces, position = [], 0
    for before, token in itertools.pairwise(tokens):
        if token.text == "sprintf" and before.text != "." and source.startswith("(", token.end):
            pieces += [source[position : token.start], "data.modgate.repairs.format"]
            position = token.end
    return "".join([*pieces, source[position:]])
