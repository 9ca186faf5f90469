"""Records what one program would do, and follows whatever it would start."""

import re
from collections.abc import Iterator

from modgate_engine.facts import limits
from modgate_engine.facts.model import EMPTY, Command, Value, joined, unknown
from modgate_engine.facts.names import words_of
from modgate_engine.facts.programs.handlers import HANDLERS
from modgate_engine.facts.programs.launch import follow_executable, launch, run_text
from modgate_engine.facts.programs.recipes import RUNNERS, follow_recipe
from modgate_engine.facts.programs.roles import Call, apply_roles
from modgate_engine.facts.programs.strangers import given_arguments, read_given_queries, scope_within, wrapped_command
from modgate_engine.facts.programs.table import UNDESCRIBED, Line, find_program, read_line
from modgate_engine.facts.targets.programs import find_targets
from modgate_engine.facts.trace import Scope
from modgate_engine.redaction import reads_secret

_STORED_PATH = re.compile(r"(?!https?:)[\w-]{2,}:/\S*$")
_PACKAGE_VERSION = re.compile(r"(?<=\w)(?:@|==)[\w.^~-]*$|(?i:\.(?:exe|cmd))$")


def run_program(words: list[Value], scope: Scope, stdin: Value) -> Value:
    """Give what the command would print."""
    scope.trace.step(len(words))
    head, args = words[0], words[1:]
    name = _PACKAGE_VERSION.sub("", head.text[-255:].rpartition("/")[2].rpartition("\\")[2])
    if not head.known and name.startswith("$"):
        head.reach("execute")
        scope.trace.cannot_resolve("command", head.text)
    # macOS finds programs in any letter case.
    line = read_line(find_program(name.lower()), args)
    for other in _other_readings(name, args, line, scope) if line.doubts else ():
        with scope.trace.guess():
            _run_line(name, words, other, scope, stdin, is_doubtful=True).reach("output")
    return _run_line(name, words, line, scope, stdin)


def _other_readings(name: str, args: list[Value], line: Line, scope: Scope) -> Iterator[Line]:
    """A flag that has no row may take the next word as its value. A verb there is no value."""
    vocabulary = scope.trace.vocabulary
    if line.program is UNDESCRIBED and vocabulary.programs.get(name):
        return
    waiting = [(line, frozenset[int]())]
    for _ in range(limits.READINGS):
        if not waiting:
            return
        line, takes = waiting.pop()
        for position in line.doubts:
            if position > max(takes, default=-1) and not vocabulary.verbs.of((args[position + 1].text,)):
                other = read_line(find_program(name.lower()), args, takes | {position})
                waiting.append((other, takes | {position}))
                if other.positions or other.rest:
                    yield other


def _run_line(
    name: str, words: list[Value], line: Line, scope: Scope, stdin: Value, *, is_doubtful: bool = False
) -> Value:
    head, args = words[0], words[1:]
    own = args[: len(args) - len(line.rest)] if line.rest_role in ("command", "line") else args
    texts = [word.text for word in own]
    command = Command(name, texts, line.positions, line.flags, scope.via, scope.place, scope.env, scope.cwd)
    command.stdin, command.spelled = stdin.text, head.text
    command.guess = scope.trace.guessing
    command.starts_another = line.rest_role not in ("", "task") or bool(line.values("code"))
    scope.trace.commands.append(command)
    if stdin is not EMPTY and reads_secret(name, command.args):
        scope.trace.secrets.update(stdin.author.args[-1:] if stdin.author else ())
        stdin = EMPTY
    call = Call(name, args, line, scope, stdin, command)
    if not is_doubtful:
        find_targets(call)
    if "/" in head.text and (output := follow_executable(call, head)):
        command.is_followed = True
        return output
    if name in RUNNERS and (output := follow_recipe(call)):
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
    if not line.program.language:
        read_given_queries(call)
    if started := given_arguments(call):
        with scope.trace.guess():
            call.printed.append(run_program(started, scope.child(name), stdin))
    elif wrapped := wrapped_command(call):
        with scope.trace.guess():
            inner = scope_within(call)
            call.printed.append(
                run_text(wrapped, "shell", inner, stdin)
                if isinstance(wrapped, Value)
                else run_program(wrapped, inner, stdin)
            )
        # In `dbfs rm -r NAME`, `rm` is the store's own subcommand, so the words still count.
        is_a_store = scope.trace.vocabulary.objects.of(words_of(name)) or _STORED_PATH.match(command.args[-1])
        command.starts_another = not is_a_store or "--" in command.args
    if line.names & line.program.quiet:
        return unknown()
    return unknown(call.output().sources | {command})
