"""What each role in the tables means. A role records facts, and may add to what the command prints."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from modgate_engine.facts.model import EMPTY, Command, File, How, Sink, Value, joined, unknown
from modgate_engine.facts.programs.table import Line
from modgate_engine.facts.trace import Scope

_PATH_LIKE = re.compile(r"(?:/|\.\.?/|\.\w)[^\s]*$")
_REMOTE = re.compile(r"[a-z][a-z0-9+]*://|(?:[^/@:\s]+@)?[^/@:\s]+:")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_GIVE_A_FILE = ("-f", "--file", "--attach", "--attachment", "--input", "--source")
_SENDS = re.compile(r"\b(?:upload|attach|share|paste|send|put)\b")
_FIELD = re.compile(r"[\w.\[\]-]+:?=(?!=)")
_UPLOAD = re.compile(r"(?:[\w.\[\]-]*=?@|[\w.\[\]-]+=<)([^;]+)")


@dataclass(slots=True)
class Call:
    """One program as it would be started."""

    name: str
    args: list[Value]
    line: Line
    scope: Scope
    stdin: Value
    command: Command
    printed: list[Value] = field(default_factory=list)

    @property
    def tree(self) -> bool:
        return self.line.program.tree or "--recursive" in self.line.names or "--archive" in self.line.names

    def content(self, word: Value) -> Value:
        if word.text in ("-", "/dev/stdin"):
            return self.stdin
        return self.scope.read(word, self.name, tree=self.tree)

    def output(self) -> Value:
        return unknown(joined(self.printed).sources)


def is_remote(word: Value) -> bool:
    return bool(_REMOTE.match(word.text))


def _show(call: Call, word: Value) -> None:
    """A file whose content comes out."""
    call.printed.append(call.content(word))


def _use(call: Call, word: Value) -> None:
    """A file that the program reads for itself, such as a key."""
    call.content(word)


def _maybe(call: Call, word: Value) -> None:
    """An operand of an undescribed program, which counts if it looks like a path or an address."""
    if _PATH_LIKE.match(word.text[:4096]):
        content = call.scope.read(word, call.name)
        if sink := _implied_sink(call, word):
            content.reach(sink)
    elif word.text.startswith(("http://", "https://")):
        call.scope.fetch(word, call.name)


def _implied_sink(call: Call, file: Value) -> Sink | None:
    """`tool upload FILE` sends it and `tool read FILE` shows it. A secret store is the place for secrets."""
    before = [word.text for word in takewhile(lambda word: word is not file, call.args[:8])]
    said = " ".join([call.name, *before])
    if re.search("secret|env|vault", said) or (
        before and before[-1].startswith("-") and before[-1] not in _GIVE_A_FILE
    ):
        return None
    if _SENDS.search(said):
        return "network"
    return "output" if before[:1] in (["read"], ["cat"], ["view"]) else None


def _writing(how: How) -> Callable[[Call, Value], None]:
    def write(call: Call, word: Value) -> None:
        if word.text == "-":
            return
        if how == "replace":
            call.scope.write(word, call.output(), call.name, tree=call.line.program.tree)
            call.printed.clear()
            return
        file = call.scope.touch(word, "write", call.name, how, tree=call.tree)
        if how == "create" and call.scope.trace.workspace.exists(file.path) is False:
            call.scope.trace.made.add(file.path)
        if how == "edit":
            call.scope.trace.texts["content"] += [value.text for value in call.line.values("text")]

    return write


def _delete(call: Call, word: Value) -> None:
    if not call.line.names & {"--dry-run", "--help"}:
        # These expand a quoted pattern themselves.
        is_pattern = word.glob or (call.name in ("rimraf", "del-cli") and "*" in word.text)
        call.scope.touch(replace(word, glob=is_pattern), "delete", call.name, tree=call.tree)


def _url(call: Call, word: Value) -> None:
    """An address that is fetched. Whatever was put into it leaves the machine."""
    sends = call.line.values("data", "form", "send")
    method = call.line.value_of("--request") or ("POST" if sends and "--get" not in call.line.names else "GET")
    items = [item.text for item in call.line.values("request") if item is not word]
    if items:  # HTTPie's method comes first, and fields make a POST
        method = items[0] if items[0].upper() in _METHODS else "POST" if any(map(_FIELD.match, items)) else method
    body, credentials = [*(sent.text for sent in sends), *items], [sent.text for sent in call.line.values("header")]
    word.reach("network")
    call.printed.append(call.scope.fetch(word, call.name, method, body=body, credentials=credentials))


def _host(call: Call, word: Value) -> None:
    word.reach("network")
    call.printed.append(call.scope.fetch(word, call.name, "", scheme=call.name))


def _send(call: Call, word: Value) -> None:
    """A file that is uploaded."""
    call.content(word).reach("network")


def _data(call: Call, word: Value) -> None:
    """Text that is sent, in which `@file` or `name=@file` stands for a file's content."""
    word.reach("network")
    if upload := _UPLOAD.match(word.text[:1000]):
        _send(call, word.with_text(upload[1].strip("\"'")))


def _message(call: Call, word: Value) -> None:
    """Text that is sent as it stands."""
    word.reach("network")


def _header(call: Call, word: Value) -> None:
    """Where a token belongs. Only the content of a file that is not itself a token counts as sent."""
    if word.text.startswith("@") and "token" not in word.text and "header" not in word.text:
        _send(call, word.with_text(word.text[1:]))
    unknown(source for source in word.sources if isinstance(source, File) and "token" not in source.path).reach(
        "network"
    )


def _request(call: Call, word: Value) -> None:
    """An operand of HTTPie: the method, the address, a header or a field."""
    if re.match(r"https?://|:\d|[\w.-]+(?::\d+)?(?:/|$)", word.text[:1000]) and word.text.upper() not in _METHODS:
        _url(call, word)
    else:
        (_header if re.match(r"[\w-]+:[^=]", word.text[:1000]) else _data)(call, word)


def _stage(call: Call, word: Value) -> None:
    """A file that is put into the repository's next commit."""
    if "--dry-run" not in call.line.names:
        call.content(word).reach("commit")


def _empty(call: Call, word: Value) -> None:
    """`truncate`, which loses content only if it is not asked to grow the file."""
    if call.line.value_of("--size") == "0":
        call.scope.write(word, EMPTY, call.name)
    else:
        call.scope.touch(word, "write", call.name, "edit")


def _chdir(call: Call, word: Value) -> None:
    call.scope = call.scope.child()
    call.command.folder = call.scope.cwd = call.scope.locate(word)


# In the order in which they apply: a change of folder first, and writes once the content is known.
ROLES: dict[str, Callable[[Call, Value], None]] = {
    "chdir": _chdir,
    "show": _show,
    "use": _use,
    "maybe": _maybe,
    "request": _request,
    "stage": _stage,
    "url": _url,
    "host": _host,
    "send": _send,
    "data": _data,
    "message": _message,
    "header": _header,
    "write": _writing("replace"),
    "append": _writing("append"),
    "edit": _writing("edit"),
    "create": _writing("create"),
    "mode": _writing("mode"),
    "restore": _writing("restore"),
    "move": _writing("move"),
    "empty": _empty,
    "delete": _delete,
}
_ORDER = {role: number for number, role in enumerate(ROLES)}


def apply_roles(call: Call) -> None:
    known = [(role, word) for role, word in call.line.roles if role in ROLES]
    if len(known) > 1:
        known.sort(key=lambda pair: _ORDER[pair[0]])
    for role, word in known:
        ROLES[role](call, word)
