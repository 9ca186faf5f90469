"""Programs that list files, and those that run a command on each. A listing is a set of patterns, not of files."""

import re

from modgate_engine.facts.model import EMPTY, GAP, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call

_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename", "-regex", "-iregex")
_RUNS = ("-exec", "-execdir", "-ok", "-okdir")
_NOTHING_TO_LOSE = "<empty>"
_ONE_FILE = "<one>"


def listing(items: list[Value]) -> Value:
    return Value(GAP, False, items=tuple(items))


def _beneath(folder: Value, pattern: str) -> Value:
    return Value(f"{folder.text.rstrip('/')}/{pattern}", folder.known, folder.sources, glob=True)


def list_folder(call: Call) -> Value:
    """`ls DIR` prints bare names, so only the current folder, a file, a pattern or `-d` gives usable paths."""
    operands = call.line.operands or [Value("*", glob=True)]
    return listing([word for word in operands if word.glob or "-d" in call.line.names or _is_file(word, call)])


def _is_file(word: Value, call: Call) -> bool:
    workspace, path = call.scope.trace.workspace, call.scope.locate(word)
    return word.known and call.scope.place == "local" and bool(workspace.exists(path)) and not workspace.is_folder(path)


def find(call: Call) -> Value:
    args = [word for word in call.args if word.text not in ("-L", "-H", "-P", "-E", "-x")]
    count = next((i for i, word in enumerate(args) if word.text.startswith(("-", "(", "!"))), len(args))
    folders, terms = args[:count] or [Value(".")], args[count:]
    patterns, commands, deletes = _read_expression(terms)
    found = [_beneath(folder, pattern) for folder in folders for pattern in patterns or ["*"]]
    call.scope.trace.step(len(found))
    if deletes:
        for item in found:
            call.scope.touch(item, "delete", call.name, tree=True)
    outputs = [_run_on(found, command, "{}", call) for command in commands if command]
    return joined(outputs) if outputs else listing(found)


def _read_expression(terms: list[Value]) -> tuple[list[str], list[list[Value]], bool]:
    patterns: list[str] = []
    commands: list[list[Value]] = []
    deletes = negated = empty = False
    in_negated_group = 0
    words = iter(terms)
    for word in words:
        if word.text in _RUNS:
            commands.append([])
            for part in words:
                if part.text in (";", "+"):
                    break
                commands[-1].append(part)
        elif word.text in _NAME_TESTS:
            pattern = next(words, EMPTY).text
            if word.text.endswith("regex"):
                pattern = re.sub(r"[\\^$]", "", pattern.replace(".*", "*"))
            if not negated and not in_negated_group:
                patterns.append(f"**/{pattern.removeprefix('./').removeprefix('*/')}")
        elif word.text == "-prune" and patterns and _is_skipped(terms, word):
            patterns.clear()
        elif word.text in ("-empty", "-xtype") or (word.text == "-size" and next(words, EMPTY).text in ("0", "0c")):
            empty = not negated
        elif word.text in ("-inum", "-samefile") and not negated:
            patterns.append(f"**/{_ONE_FILE}")
        elif word.text in ("(", ")") and (negated or in_negated_group):
            in_negated_group += 1 if word.text == "(" else -1
        deletes = deletes or word.text == "-delete"
        negated = word.text in ("!", "-not")
    # A test of the whole path beside tests of the name only narrows them.
    names = [pattern for pattern in patterns if pattern.count("/") == 1]
    return [f"**/{_NOTHING_TO_LOSE}"] if empty else names or patterns, commands, deletes


def _is_skipped(terms: list[Value], prune: Value) -> bool:
    """In `-name x -prune -o ...` the names so far are the ones left out."""
    following = next(index for index, word in enumerate(terms) if word is prune) + 1
    return following < len(terms) and terms[following].text in ("-o", "-or")


def fd(call: Call) -> Value:
    wanted, *folders = call.line.operands or [EMPTY]
    name = re.sub(r"[\\^$]|^\.$", "", wanted.text)
    if extension := call.line.value_of("--extension"):
        name = f"*.{extension}"
    found = [_beneath(folder, f"**/{name}" if name else "*") for folder in folders or [Value(".")]]
    return _run_on(found, call.line.rest, "{}", call) if call.line.rest else listing(found)


def xargs(call: Call) -> Value:
    line, given = call.line, call.stdin
    for word in line.values("show"):
        given = call.content(word)
    command = line.rest or [Value("echo")]
    marker = line.value_of("--replace") or ("{}" if "--replace" in line.names or call.name == "parallel" else "")
    items = list(given.items) or _split(given, by_line=bool(marker))
    if (cut := next((i for i, word in enumerate(command) if word.text == ":::"), None)) is not None:
        command, items = command[:cut], command[cut + 1 :]
    if call.name == "parallel" and len(command) == 1:
        command = [
            Value("sh"),
            Value("-c"),
            command[0].with_text(command[0].text + ("" if "{}" in command[0].text else " {}")),
        ]
    return _run_on(items, command, marker, call) if command else EMPTY


def _split(given: Value, *, by_line: bool) -> list[Value]:
    if not given.known or not given.text:
        return [unknown(given.sources)]
    parts = re.split(r"[\n\0]" if by_line else r"[\s\0]+", given.text)
    return [given.with_text(part.strip("'\"")) for part in parts if part]


def _run_on(items: list[Value], command: list[Value], marker: str, call: Call) -> Value:
    scope = call.scope.child(call.name)
    with scope.trace.deeper():
        if not marker or not any(marker in word.text for word in command):
            appended = items if call.name != "find" else []
            return scope.run_program([*command, *appended], EMPTY)
        return joined([scope.run_program([_filled(word, marker, item) for word in command], EMPTY) for item in items])


def _filled(word: Value, marker: str, item: Value) -> Value:
    if marker not in word.text:
        return word
    return Value(
        word.text.replace(marker, item.text), word.known and item.known, word.sources | item.sources, item.glob
    )
