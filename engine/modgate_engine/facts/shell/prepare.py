"""Rewrites shell text into the part of the language that tree-sitter-bash reads correctly.

The grammar loses its way after a heredoc that is followed by a pipe, a list or a second heredoc, and at some
backslashes and backticks. So each heredoc is lifted out and becomes `< MARK0`, and the rest is respelled.
"""

import re
from dataclasses import dataclass

from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached

MARK = "\ue000heredoc"

_BACKTICKS = r"`(?P<ticked>(?:[^`\\]++|\\.)*+)`"
_LONE_DOLLAR = r"(?P<dollar>\$(?![\w{(@*#?$!'\"\[-]))"
# zsh's own spellings: `>!`, `&!`, a pattern's qualifiers, `=(command)`, `=program`, and flags in `${(f)name}`.
_ZSH_FLAGS = r"\$\{(?:\([^()\n]{1,20}\)|[=~^])(?:\"?(?=\$\()(?P<inner>[^{}\n]*\))\"?\})?"
_ZSH = rf">!(?=\s)|&[!|](?=\s|$)|\*[\w.-]*+\([./@^NDLOoamx\d+\[\],-]++\)|(?<!\S)=(?=\(|[a-z]{{2}})|{_ZSH_FLAGS}"
_IN_CODE = re.compile(
    rf"""\\.|\$'(?:[^'\\]++|\\.)*+'|'[^']*+'|(?<![^\s;&|(])\#[^\n]*+|\$\$|\$?\(\(|\$?\(|[)"\n]|<<<|<>|(?P<zsh>{_ZSH})
    |(?<![^\s;&|(])\{{(?=[^\s{{}},]*+,)
    |{_BACKTICKS}|{_LONE_DOLLAR}
    |<<(?P<dash>-?)[ \t]*+(?P<end>(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s;&|<>()'"\\`])++)""",
    re.VERBOSE | re.DOTALL,
)
_IN_QUOTES = re.compile(rf"""\\.|"|\$\$|\$\(\(?|(?P<zsh>{_ZSH_FLAGS})|{_BACKTICKS}|{_LONE_DOLLAR}""", re.DOTALL)
_NEEDS_WORK = re.compile(
    r"<[<>]|[\\`]|\{\w*+,|\$(?![\w{(])|\(\s*\(|\$\(.*\$\(|[>&]!|&\||\$\{[(=~^]|\*[\w.-]*+\(|(?<!\S)=\S"
)
_LOOP_OVER_ARGUMENTS = re.compile(r"(?m)^([ \t]*+for \w++) do\b")
_SHORT_LOOP = re.compile(r"(?m)(?:^|(?<=; ))for(?:each)? (\w++) \(([^()\n]*+)\);? *+(?!do\b)([^;\n]++)(?:; *end\b)?")
_ALL_BUT = re.compile(r"(?:(?<=\w )|(?<=/))!\([^\s()]++\)")
_LINE = re.compile(r"""(?:'[^']*+'|"(?:[^"\\]++|\\.)*+"|(?<!\S)#[^\n]*+|[^\n])++""", re.DOTALL)
_TICK_ESCAPE = re.compile(r"\\([`$\\])")


@dataclass(slots=True)
class Heredoc:
    body: str
    expands: bool


@dataclass(slots=True)
class _Opened:
    heredoc: Heredoc
    end: str
    strips_tabs: bool


def prepare(text: str, heredocs: list[Heredoc]) -> str:
    """Give the respelled text, and add its heredocs to `heredocs`."""
    if "extglob" in text:
        text = _ALL_BUT.sub("*", text)
    source = _scan(text, 0, heredocs, [])[0] if _NEEDS_WORK.search(text) else text
    if "for" not in source:
        return source
    return _SHORT_LOOP.sub(r"for \1 in \2; do \3; done", _LOOP_OVER_ARGUMENTS.sub(r"\1; do", source))


def lines_of(source: str) -> list[str]:
    """Split prepared text at the line breaks that stand outside quotes."""
    return _LINE.findall(source)


def end_of_substitution(text: str, start: int) -> int:
    """The position just past the `)` that closes a `$(` whose content begins at `start`."""
    return _scan(text, start, [], ["outer"])[1]


def unticked(content: str) -> str:
    return _TICK_ESCAPE.sub(r"\1", content)


def _scan(text: str, position: int, heredocs: list[Heredoc], open_now: list[str]) -> tuple[str, int]:
    pieces: list[str] = []
    waiting: list[_Opened] = []
    while True:
        inside = open_now[-1] if open_now else ""
        found = (_IN_QUOTES if inside == '"' else _IN_CODE).search(text, position)
        if not found:
            return "".join(pieces) + text[position:], len(text)
        pieces.append(text[position : found.start()])
        token, position = found[0], found.end()
        if token == "\n":
            for opened in waiting:
                position = _take_body(text, position, opened)
            waiting.clear()
        elif token[0] == "\\":
            token = _respell_escape(token, inside)
        elif found["ticked"] is not None:
            token = f"$( {_scan(unticked(found['ticked']), 0, heredocs, [])[0]}\n)"
        elif found["zsh"]:
            token = found["inner"] or _from_zsh(token, text[position : position + 1])
        elif found["dollar"]:
            token = _respell_escape("\\$", inside)
        elif token == "{":  # a brace pattern, which the grammar would take for a block
            token = "''{"
        elif token == "<>":
            token = ">>"
        elif token.startswith("<<") and token != "<<<" and inside != "((":
            end = re.sub(r"""['"\\]""", "", found["end"])
            heredocs.append(Heredoc("", expands=end == found["end"]))
            waiting.append(_Opened(heredocs[-1], end, bool(found["dash"])))
            token = f"< {MARK}{len(heredocs) - 1} "
        elif token == inside == '"' or (token == ")" and open_now):
            if open_now.pop() == "outer":
                return "", position
        elif token.endswith("(("):
            open_now += ["((", "(("]
        elif token in ("(", "$(", '"'):
            open_now.append("((" if inside == "((" and token == "(" else token)
        if len(open_now) > 2 * limits.NESTING:
            raise LimitReached(f"nested more than {limits.NESTING} deep")
        pieces.append(token)


def _from_zsh(token: str, following: str) -> str:
    if token == "=":
        return "<" if following == "(" else ""
    return {">": ">", "&": "&", "$": "${"}.get(token[0]) or token.partition("(")[0]


def _respell_escape(token: str, inside: str) -> str:
    if token == "\\\n":
        return ""
    if inside == '"':
        return token
    return '"\'"' if token[1] == "'" else f"'{token[1]}'"


def _take_body(text: str, start: int, opened: _Opened) -> int:
    indent = r"\t*" if opened.strips_tabs else ""
    # bash also ends a heredoc at `EOF)`, where that closes a substitution.
    closing = re.compile(rf"\n{indent}{re.escape(opened.end)}(?:\r?\n|\r?\Z|(?=\)))").search(text, start - 1)
    opened.heredoc.body = text[start : closing.start() + 1] if closing else text[start:]
    return closing.end() if closing else len(text)
