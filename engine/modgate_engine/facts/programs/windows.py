"""Windows' own shells and copier, as they are started from another shell."""

import base64
import re

from modgate_engine.facts.model import EMPTY, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.shell.batch import batch_as_shell

_TAKES_A_VALUE = re.compile(r"-(?:ex|ep$|w|o|inp|config|v|settings)")


def cmd(call: Call) -> Value | None:
    start = next((i for i, word in enumerate(call.args) if re.fullmatch(r"(?i)//?[ck]", word.text)), None)
    if start is None or not (words := call.args[start + 1 :]):
        return None
    if " " not in words[0].text:
        words = [word.with_text(f'"{word.text}"') if " " in word.text else word for word in words]
    line = joined(words, " ")
    return _run(call, line.with_text(batch_as_shell(line.text)), "shell")


def powershell(call: Call) -> Value | None:
    """Parameters may be cut short, and without any, the words are the command."""
    position, texts = 0, [word.text.lower() for word in call.args]
    while position < len(texts) and texts[position].startswith("-"):
        flag, rest = texts[position], call.args[position + 1 :]
        if len(flag) == 1 or "-file".startswith(flag) or not rest or rest[0].text == "-":
            return None
        if "-command".startswith(flag):
            return _run(call, joined(rest, " "), "powershell")
        if flag == "-ec" or "-encodedcommand".startswith(flag):
            return _encoded(call, rest[0])
        position += 2 if _TAKES_A_VALUE.match(flag) else 1
    if position >= len(texts) or texts[position].endswith(".ps1"):
        return None
    return _run(call, joined(call.args[position:], " "), "powershell")


def _encoded(call: Call, word: Value) -> Value:
    try:
        script = base64.b64decode(word.text, validate=True).decode("utf-16-le")
    except ValueError:
        call.scope.trace.cannot_resolve("encoded", call.name)
        return unknown()
    return _run(call, Value(script), "powershell")


def _run(call: Call, code: Value, language: str) -> Value:
    call.command.starts_another = True
    with call.scope.trace.deeper():
        return call.scope.child(call.name).run_text(code, language, call.stdin)


def robocopy(call: Call) -> Value:
    """With `/MIR` or `/PURGE`, it deletes what the source does not have."""
    switches = {word.text.lower().lstrip("/") for word in call.args[2:]}
    if len(call.args) > 1 and switches & {"mir", "purge"} and "l" not in switches:
        target = call.args[1]
        call.scope.touch(target.with_text(target.text.replace("\\", "/")), "delete", call.name, tree=True)
    return EMPTY
