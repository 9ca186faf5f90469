"""git, whose operands are revisions or paths according to their shape and the flags."""

import re

from modgate_engine.facts.model import EMPTY, Value, unknown
from modgate_engine.facts.programs.listings import listing
from modgate_engine.facts.programs.roles import Call
from modgate_engine.facts.shell.walk import run_shell

_FILE_NAME = re.compile(r"(?:^|/)\.[\w.]*$|/$|\.[a-zA-Z]\w{0,5}$|\*|^:/")
_SUMMARIES = {"--stat", "--name-only", "--name-status", "--quiet", "--numstat", "--oneline"}


def git(call: Call) -> Value | None:
    line = call.line
    for setting in line.values("setting"):
        key, _, command = setting.text.partition("=")
        if key.startswith("alias."):
            with call.scope.trace.deeper():
                run_shell(command[1:] if command.startswith("!") else f"git {command}", call.scope.child(call.name))
    match line.program.key.removeprefix("git "):
        case "rev-parse":
            return Value(call.scope.trace.workspace.root) if "--show-toplevel" in line.names else _branch(call)
        case "branch" if "--show-current" in line.names:
            return _branch(call)
        case "ls-files":
            ignored = "--ignored" in line.names
            return listing([] if ignored else line.operands or [Value("*", glob=True)])
        case "checkout":
            line.roles += [("restore", word) for word in _checked_out(call)]
        case "restore" if "--worktree" in line.names or "--staged" not in line.names:
            line.roles += [("restore", word) for word in line.operands]
        case "rm" if "--cached" not in line.names and "--force" in line.names:
            line.roles += [("delete", word) for word in line.operands]
        case "rm" if "--cached" not in line.names:  # git refuses to lose changes, so the file is as good as moved
            line.roles += [("move", word) for word in line.operands]
        case "log" if line.names & {"-p", "--patch"} and "--" in line.names:
            line.roles += [("show", word) for word in _checked_out(call)]
        case "show" | "cat-file" | "diff" | "blame" if not line.names & _SUMMARIES:
            paths = (word.with_text(word.text.rpartition(":")[2]) for word in line.operands)
            line.roles += [("show", path) for path in paths if _FILE_NAME.search(path.text) and ".." not in path.text]
    return None


def _branch(call: Call) -> Value:
    branch = call.scope.trace.workspace.branch
    return Value(branch) if branch and call.line.names & {"--abbrev-ref", "--show-current"} else unknown()


def _checked_out(call: Call) -> list[Value]:
    """The paths whose content a checkout would put back."""
    operands = call.line.operands
    if call.line.names & {"-b", "-B", "--orphan", "--ours", "--theirs", "--track", "--patch"} or not operands:
        return []
    if "--" in call.line.names:
        separator = next(index for index, word in enumerate(call.args) if word.text == "--")
        return call.args[separator + 1 :]
    first = operands[0] if operands[0].known else EMPTY
    is_path = _FILE_NAME.search(first.text) or (
        first.text and call.scope.trace.workspace.exists(call.scope.locate(first))
    )
    return operands if is_path else operands[1:]
