"""Records what one program would do, and follows whatever it would start."""

import re

from modgate_engine.facts.model import EMPTY, Command, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call, apply_roles
from modgate_engine.facts.programs.table import find_program, read_line
from modgate_engine.facts.trace import Scope
from modgate_engine.redaction import reads_secret

_PACKAGE_VERSION = re.compile(r"(?<=\w)(?:@|==)[\w.^~-]*$|\.exe$")


def run_program(words: list[Value], scope: Scope, stdin: Value) -> Value:
    """Give what the command would print."""
    # Handlers start programs and shells in their turn.
    from modgate_engine.facts.programs.handlers import HANDLERS
    from modgate_engine.facts.programs.launch import follow_executable, launch

    scope.trace.step(len(words))
    head, args = words[0], words[1:]
    name = _PACKAGE_VERSION.sub("", head.text[-255:].rpartition("/")[2])
    if not head.known and name.startswith("$"):
        head.reach("execute")
        scope.trace.cannot_resolve("command", head.text)
    # macOS finds programs in any letter case.
    line = read_line(find_program(name.lower()), args)
    own = args[: len(args) - len(line.rest)] if line.rest_role in ("command", "line") else args
    texts = [word.text for word in own]
    command = Command(name, texts, line.positions, line.flags, scope.via, scope.place, scope.env, scope.cwd)
    scope.trace.commands.append(command)
    if stdin is not EMPTY and reads_secret(name, command.args):
        scope.trace.secrets.update(stdin.author.args[-1:] if stdin.author else ())
        stdin = EMPTY
    call = Call(name, args, line, scope, stdin, command)
    if "/" in head.text and (output := follow_executable(call, head)):
        return output
    if line.program.handler and (output := HANDLERS[line.program.handler](call)):
        return output
    if line.program.stdin == "show" and not line.rest_role and not line.program.language:
        call.printed.append(stdin)
    elif line.program.stdin == "send":
        stdin.reach("network")
    apply_roles(call)
    if output := launch(call):
        return output if not call.printed else joined([output, call.output()])
    if line.names & line.program.quiet:
        return unknown()
    return unknown(call.output().sources | {command})
