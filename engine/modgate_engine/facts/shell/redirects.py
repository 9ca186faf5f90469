"""Redirections: files, heredocs, sockets and other commands as a command's input and output."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tree_sitter import Node

from modgate_engine.facts.model import EMPTY, Value, unknown
from modgate_engine.facts.shell.prepare import MARK
from modgate_engine.facts.shell.words import Runner, expand, expand_text, expand_whole, text_of
from modgate_engine.facts.trace import Scope


@dataclass(slots=True)
class Redirections:
    stdin: Value
    outputs: list[tuple[Value, str, bool]] = field(default_factory=list)  # target, operator, takes standard output
    readers: list[tuple[Node, bool]] = field(default_factory=list)  # `> >(command)`, takes standard output
    words: list[Value] = field(default_factory=list)  # arguments that stand after a redirection


def open_all(redirects: Sequence[Node], scope: Scope, stdin: Value, shell: Runner) -> Redirections:
    opened = Redirections(stdin)
    for node in redirects:
        descriptor = operator = ""
        targets: list[Value] = []
        for child in node.children:
            if child.type == "file_descriptor":
                descriptor = text_of(child)
            elif not child.is_named:
                operator = child.type
            elif operator == "<<<" and not targets:
                targets.append(expand_whole(child, scope, shell))
            elif child.type == "process_substitution" and text_of(child).startswith(">"):
                opened.readers.append((child, descriptor in ("", "1")))
            else:
                targets += expand(child, scope, shell)
        if not targets:
            continue
        target, *rest = targets
        opened.words += rest
        if target.text.startswith(("/dev/tcp/", "/dev/udp/")):
            opened.stdin = scope.fetch(target.with_text(target.text[9:]), "", scheme=target.text[5:8])
            opened.outputs.append((target, "network", operator != "<"))
        elif operator == "<<<":
            opened.stdin = target.with_text(f"{target.text}\n")
        elif operator == "<":
            opened.stdin = _input(target, scope, shell)
        elif ">" in operator and not (operator == ">&" and target.text.isdigit()):
            opened.outputs.append((target, operator, descriptor in ("", "1")))
    return opened


def _input(target: Value, scope: Scope, shell: Runner) -> Value:
    number = target.text.removeprefix(MARK)
    if number == target.text or not number.isdecimal() or int(number[:9]) >= len(shell.heredocs):
        return scope.read(target, "")
    heredoc = shell.heredocs[int(number[:9])]
    return expand_text(heredoc.body, scope, shell) if heredoc.expands else Value(heredoc.body)


def close_all(opened: Redirections, output: Value, scope: Scope, by: str, shell: Runner) -> Value:
    """Send a command's output where it was redirected, and give what is left of it."""
    for target, operator, takes_output in opened.outputs:
        content = output if takes_output else unknown()
        if operator == "network":
            content.reach("network")
        else:
            scope.write(target, content, by, "append" if ">>" in operator else "replace")
        if takes_output:
            output = EMPTY
    for reader, takes_output in opened.readers:
        shown = shell.block(reader, scope.child(), output if takes_output else unknown())
        output = shown if takes_output else output
    return output
