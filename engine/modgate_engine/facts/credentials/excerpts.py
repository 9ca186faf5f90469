"""What grep, cut, sed and awk let through of a file of settings. Its own lines are put through the same steps."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial

import re2

from modgate_engine.facts.model import Command, Excerpt, File, Source, Step, Value, unknown
from modgate_engine.redaction.names import may_hold_secret
from modgate_engine.redaction.settings import Line, lines_of

Options = Mapping[str, str | None]
"""A program's flags, each with its value."""

# Ways of printing the names in `NAME=value` lines, or the keys of an object, without the values.
_NAMES_ONLY = re.compile(
    r"""^cut\ (?=.*-s?d\ ?=)(?=.*-s?f\ ?1(?:\ |$))
    |^sed\ .*s(.)(?:\(?\\?\(?)=[\\)]*\.[*+]\$?\1(?!.*&)
    |^awk\ -F\ ?=\ [^$]*\$1[^$]*$
    |^grep\ (?=.*-\w*o)(?:-\S+\ )*\^(?:\[[^\]]*\]|\\w|[*+\\])+=?(?:\ [^-]\S*)*$
    |^jq\ (?:-\w+\ )*(?:[.\w]+\ ?\|\ ?)?(?:keys|length)\b""",
    re.VERBOSE,
)
_FILE_NAMES_ONLY = re.compile(r"^cut -d ?: -f ?1(?:[,-]2)?$|^awk -F ?: [^$]*\$1[^$]*$")
_BASIC = ("grep", "ggrep", "zgrep")
_KEEP_LINES = ("head", "tail", "sort", "uniq")
_ADDS_TO_LINES = frozenset({"-n", "--line-number", "-H", "--with-filename", "-b", "--byte-offset"})
_MOST_CONTEXT = 1000
_NOT_BY_LINE = frozenset(
    {"--file", "-z", "--null-data", "-U", "--multiline", "--passthru", "--passthrough", "--replace", "--pre"}
)
_SED = re.compile(r"/((?:[^/\\]|\\.)+)/ ?p|s([/|#])((?:(?!\2).)+)\2(?:(?!\2).)*\2g?p")
_AWK = re.compile(r"""(?:/((?:[^/\\]|\\.)+)/|\$1 *== *"(\w+)") *(?:\{ *print(?: +\$\d)? *(?:; *exit *)?;? *\})?""")


def narrowed(source: Source, step: Step, excerpts: list[Excerpt]) -> Source:
    """A source that stands for what is left of a file after one more step."""
    if not isinstance(source, File) or source.place != "local":
        return source
    whole, steps = (source.whole, source.steps) if isinstance(source, Excerpt) else (source, ())
    same = {field.name: getattr(source, field.name) for field in fields(File) if field.name not in ("to", "copy")}
    excerpts.append(Excerpt(**same, whole=whole, steps=(*steps, step)))
    return excerpts[-1]


def left_by(command: Command, given: Value, script: Sequence[str], excerpts: list[Excerpt]) -> Value | None:
    """What a filter prints of the `given` text. None if all of it may come out."""
    if not any(isinstance(source, File) for source in given.sources):
        return unknown() if _NAMES_ONLY.search(_spelled(command)) else None
    options = {flag.name: flag.value for flag in command.flags}
    if is_search(command.name):
        step = search_step(script, options, basic=command.name in _BASIC, fixed=command.name == "fgrep")
    else:
        step = _script_step(command.name, script[0], options) if len(script) == 1 else None
    if _NAMES_ONLY.search(_spelled(command)):
        if command.name == "jq" or not given.is_by_line:
            return unknown()
        keeps_others = not {"-s", "--only-delimited", "-n", "--quiet"} & options.keys()
        step = replace(step if step and is_search(command.name) else _names_step(keeps_others), names_only=True)
        return unknown(narrowed(source, step, excerpts) for source in given.sources if isinstance(source, File))
    if not given.is_by_line:
        return _without_files(command, given, step, excerpts)
    if step is None:
        return replace(unknown(given.sources), is_by_line=True) if command.name in _KEEP_LINES else None
    left = unknown(narrowed(source, step, excerpts) for source in given.sources)
    is_one_file = all(isinstance(source, File) and source.extent == "one" for source in given.sources)
    left.is_by_line = is_search(command.name) and is_one_file and not _ADDS_TO_LINES & options.keys()
    return left


def is_search(program: str) -> bool:
    return program.lower().endswith("grep") or program in ("rg", "ag", "ack")


def _spelled(command: Command) -> str:
    return " ".join([command.name, *command.args[:8]])[:300]


def _without_files(command: Command, given: Value, step: Step | None, excerpts: list[Excerpt]) -> Value | None:
    """A recursive search puts a file's name before each line, and a later filter may go by that name."""
    drops = (lambda _: True) if _FILE_NAMES_ONLY.search(_spelled(command)) else step and step.drops
    if not drops:
        return None
    step = Step(list, drops=drops)
    return unknown(
        narrowed(source, step, excerpts) if isinstance(source, Excerpt) and source.extent != "one" else source
        for source in given.sources
    )


def search_step(patterns: Sequence[str], options: Options, *, basic: bool = False, fixed: bool = False) -> Step | None:
    """What a search leaves. None if it does not go line by line, or if its pattern cannot be read here."""
    if not patterns or _NOT_BY_LINE & options.keys():
        return None

    def has(*flags: str) -> bool:
        return any(flag in options for flag in flags)

    if fixed or has("-F", "--fixed-strings"):
        pattern = "|".join(map(re.escape, patterns))
    else:
        is_basic = basic and not has("-E", "--extended-regexp", "-P", "--perl-regexp")
        pattern = "|".join(map(_from_basic if is_basic else str, patterns)).replace("\n", "|")
        pattern = re.sub(r"\\[<>]", r"\\b", pattern).replace(r"\K", "")
    if has("-w", "--word-regexp"):
        pattern = rf"\b(?:{pattern})\b"
    if has("-x", "--line-regexp"):
        pattern = rf"^(?:{pattern})$"
    ignores_case = has("-i", "--ignore-case") or (has("-S", "--smart-case") and pattern.islower())
    find = _compiled(f"(?i){pattern}" if ignores_case else pattern)
    if find is None:
        return None
    sought = "|".join(patterns)
    if has("-o", "--only-matching"):
        return Step(partial(_matches, find), sought)
    around = _count(options, "-C", "--context", *(flag for flag in options if flag[1:].isdigit()))
    before, after = _count(options, "-B", "--before-context"), _count(options, "-A", "--after-context")
    inverted = has("-v", "--invert-match")
    leaves = partial(_lines, find, inverted, max(before, around), max(after, around))
    if inverted:
        return Step(leaves, drops=lambda path: bool(find(f"{path}:")))
    return Step(leaves, sought, is_exact=not (before or after or around))


def _script_step(program: str, script: str, options: Options) -> Step | None:
    """What `sed -n '/PATTERN/p'` or `awk '/PATTERN/ {print $2}'` leaves, at most. None for any other script."""
    if program.endswith("sed") and {"-n", "--quiet"} & options.keys() and (found := _SED.fullmatch(script)):
        extended = {"-E", "-r", "--regexp-extended"} & options.keys()
        return search_step([found[1] or found[3]], dict.fromkeys({"-z"} & options.keys()), basic=not extended)
    if program.endswith("awk") and "-v" not in options and (found := _AWK.fullmatch(script.strip())):
        return search_step([found[1] or rf"^\s*{found[2]}\b"], {})
    if program == "jq" and re.fullmatch(r"(?:\.\w+)+", script):
        return Step(partial(_field, script.split(".")[1:]), script)
    return None


def _field(keys: list[str], lines: list[Line]) -> list[Line]:
    """What `jq .a.b` leaves. In doubt, that is everything."""
    try:
        value = json.loads("\n".join(line.text for line in lines))
        for key in keys:
            value = value[key]
    except (ValueError, LookupError, TypeError, RecursionError):
        return lines
    return lines if any(map(may_hold_secret, keys)) else lines_of(json.dumps({keys[-1]: value}, indent=1))


def _names_step(keeps_other_lines: bool) -> Step:
    """What is left when each line is cut at its `=`. A line of a long value has none, and so may come out whole."""
    return Step(lambda lines: [_name_of(line) for line in lines if keeps_other_lines or "=" in line.text])


def _name_of(line: Line) -> Line:
    return line._replace(text=line.text.partition("=")[0])


Find = Callable[[str], list[tuple[int, int]]]


def _compiled(pattern: str) -> Find | None:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except (re2.error, UnicodeError):
        return None
    return lambda text: [match.span() for match in compiled.finditer(text)]


def _from_basic(pattern: str) -> str:
    """In grep's basic syntax these characters are special only after a backslash."""
    return re.sub(r"(\\?)([|(){}+?])", lambda found: found[2] if found[1] else f"\\{found[2]}", pattern)


def _count(options: Options, *flags: str) -> int:
    given = [options[flag] or flag[1:] for flag in flags if flag in options]
    return max((int(count[:4]) if count.isdecimal() else _MOST_CONTEXT for count in given), default=0)


def _lines(find: Find, inverted: bool, before: int, after: int, lines: list[Line]) -> list[Line]:
    hits = [number for number, line in enumerate(lines) if bool(find(line.text)) != inverted]
    kept = {number for hit in hits for number in range(max(0, hit - before), min(len(lines), hit + after + 1))}
    return [lines[number] for number in sorted(kept)]


def _matches(find: Find, lines: list[Line]) -> list[Line]:
    return [
        Line(line.text[start:end], max(0, line.harmless - start))
        for line in lines
        for start, end in find(line.text)
        if end > start
    ]
