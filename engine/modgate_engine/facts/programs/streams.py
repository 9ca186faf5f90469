"""Programs that pass text along, so that what comes out of them is still known in part."""

import base64
import re

from modgate_engine.facts.code.inline import run_code
from modgate_engine.facts.credentials.excerpts import left_by
from modgate_engine.facts.model import EMPTY, Value, Variable, joined, unknown
from modgate_engine.facts.programs.roles import Call, apply_roles
from modgate_engine.facts.shell.walk import run_shell

_SCHEDULE = re.compile(r"(?m)^[ \t]*(?:@\w+|(?:[\d*][^\s]*[ \t]+){4}\S+)[ \t]+(.+)$")


def _input(call: Call) -> Value:
    files = call.line.values("show")
    return joined([call.content(word) for word in files]) if files else call.stdin


def concatenate(call: Call) -> Value:
    return _input(call)


def tee(call: Call) -> Value:
    for word in call.line.operands:
        call.scope.write(word, call.stdin, call.name, "append" if "--append" in call.line.names else "replace")
    return call.stdin


def decode(call: Call) -> Value:
    given = _input(call)
    if call.name != "rev" and "--decode" not in call.line.names:
        return unknown(given.sources)
    if given.known:
        try:
            return given.with_text(_decoded(call.name, given.text))
        except ValueError:
            pass
    return unknown(given.sources | {call.command})


def _decoded(program: str, text: str) -> str:
    if program == "rev":
        return "\n".join(line[::-1] for line in text.splitlines())
    packed = "".join(text.split())
    if program == "xxd":
        return bytes.fromhex(packed).decode()
    return (base64.b32decode(packed) if program == "base32" else base64.b64decode(f"{packed}==")).decode()


def select(call: Call) -> Value:
    """Part of the input comes out, or all of it in another order."""
    if not call.line.values("show"):
        call.printed.append(call.stdin)
    if call.name.endswith("sed") and _keeps_nothing(call):
        for word in call.line.values("edit"):
            call.scope.write(word, EMPTY, call.name)
    apply_roles(call)
    if call.line.names & call.line.program.quiet:
        return unknown()
    given = call.output()
    given.is_by_line = all(part.is_by_line for part in call.printed if part is not EMPTY)
    script = [word.text for word in call.line.values("pattern", "text")]
    output = left_by(call.command, given, script, call.scope.trace.excerpts) or call.output()
    if call.name == "jq" and script[:1] in (["env"], ["$ENV"]):
        return call.scope.inherit("*")
    if call.name.endswith("awk"):
        output = _awk(call, output)
    output.items = call.stdin.items
    if call.name in ("tr", "sed") and call.stdin.known and call.stdin.text:
        output.sources |= {call.command}  # known text that is disguised on its way
    return output


def _keeps_nothing(call: Call) -> bool:
    """`sed d` deletes every line, and `sed -n` keeps only those that its script prints."""
    script = ";".join(word.text for word in call.line.values("text")).strip(" ;")
    if "-n" in call.line.names:
        return bool(script) and not re.search(r"[pP](?:\s*[;}]|[gI]*$)", script)
    return script in ("d", "1,$d", "/.*/d", "/^/d", "s/.*//", "s/.*//g")


def _awk(call: Call, output: Value) -> Value:
    programs = [word.text for word in call.line.values("text") if "system" in word.text or "ENVIRON" in word.text]
    with call.scope.trace.deeper():
        return joined([output, *(run_code(text, "awk", call.scope.child(call.name), EMPTY) for text in programs)])


def search(call: Call) -> Value:
    if _searches_working_folder(call):
        call.printed.append(call.scope.read(Value("."), call.name, tree=True))
    output = select(call)
    patterns = "|".join(word.text for word in call.line.values("pattern"))
    if "--files-with-matches" in call.line.names:
        folders = call.line.values("show") or [Value(".")]
        return Value("$?", False, items=tuple(Value(f"{word.text}/**/$?", False, glob=True) for word in folders))
    if "--invert-match" in call.line.names:
        return output
    for source in call.stdin.sources:
        if isinstance(source, Variable) and source.name == "*" and patterns.strip(".*^$= "):
            source.name = f"*{patterns}*"
    wanted = re.sub(r"[\\^$]", "", patterns).replace(".*", "*") + ("" if patterns.endswith("$") else "*")
    output.items = tuple(
        item.with_text(item.text + wanted) if item.text.endswith("*") else item for item in output.items
    )
    return output


def _searches_working_folder(call: Call) -> bool:
    """A recursive search does so when it is given nothing. In the home, only grep would reach the hidden folders."""
    if not call.tree or call.stdin is not EMPTY or call.line.values("show") or "--files" in call.line.names:
        return False
    return "grep" in call.name or call.scope.cwd != call.scope.trace.workspace.home


def crontab(call: Call) -> Value:
    """What a schedule would run later is read as if it ran now."""
    if call.line.names & {"-l", "-r"}:
        return unknown()
    table = _input(call)
    call.scope.trace.texts["content"].append(table.text)
    with call.scope.trace.deeper():
        for job in _SCHEDULE.findall(table.text):
            run_shell(job, call.scope.child(call.name))
    return EMPTY
