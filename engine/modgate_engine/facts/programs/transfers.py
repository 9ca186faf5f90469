"""Programs that carry content from one place to another."""

import os
import re

from modgate_engine.facts.model import EMPTY, How, Value, joined, unknown
from modgate_engine.facts.programs.roles import Call, apply_roles, is_remote
from modgate_engine.facts.programs.table import read_line

_REACHES_OTHER_MACHINES = ("scp", "rsync", "rclone", "aws", "gsutil", "gcloud", "docker", "podman", "kubectl", "s3cmd")


def copy(call: Call) -> Value | None:
    line, scope = call.line, call.scope
    sources = list(line.operands)
    if "--dry-run" in line.names:
        return unknown()
    if call.name == "install" and "--directory" in line.names:
        line.roles = [("create", word) for word in sources]
        return None
    folders = line.values("into")
    if len(sources) + len(folders) < 2:
        return unknown()
    target = folders[0] if folders else sources.pop()
    reaches_out = call.name in _REACHES_OTHER_MACHINES
    moves = call.name == "mv" or line.program.key.endswith((" mv", " move")) or "--remove-source-files" in line.names
    into = bool(folders) or len(sources) > 1 or _is_folder(call, target)
    for source in sources:
        if reaches_out and is_remote(source):
            content = _remote(call, source)
        else:
            content = scope.read(source, call.name, tree=call.tree or moves)
            if moves:
                gone = target.text == "/dev/null"
                old = scope.touch(source, "delete" if gone else "write", call.name, "" if gone else "move", tree=True)
                old.copy = scope.locate(target)
        if target.text == "-":
            return content
        if reaches_out and is_remote(target):
            _remote(call, target)
            content.reach("network")
        else:
            _land(call, source, content, target, into=into)
    return EMPTY


def _is_folder(call: Call, word: Value) -> bool:
    if "--no-target-directory" in call.line.names:
        return False
    path, trace = call.scope.locate(word), call.scope.trace
    named_as_one = word.text.endswith(("/", "/.")) or word.text in (".", "..")
    return named_as_one or path in (trace.workspace.home, "/tmp") or trace.workspace.is_folder(path)


def _remote(call: Call, word: Value) -> Value:
    address = word.text if "://" in word.text else word.text.replace(":", "/", 1)
    return call.scope.fetch(word.with_text(address), call.name, "", scheme=call.name)


def _land(call: Call, source: Value, content: Value, target: Value, *, into: bool) -> None:
    contents_only = source.text.endswith("/.") or (call.name == "rsync" and source.text.endswith("/"))
    if into and not contents_only:
        name = os.path.basename(source.text.rstrip("/"))
        target = Value(f"{target.text.rstrip('/')}/{name}", target.known and source.known, target.sources)
    if "--delete" in call.line.names:
        call.scope.touch(target, "delete", call.name, tree=True)
    how: How = "edit" if contents_only else "create" if "--no-clobber" in call.line.names else "replace"
    call.scope.write(target, content, call.name, how, tree=call.tree)


def link(call: Call) -> Value:
    if len(call.line.operands) < 2:
        return EMPTY
    *targets, place = call.line.operands
    scope = call.scope
    for target in targets:
        inside = place.text.endswith("/") or ("--no-dereference" not in call.line.names and _is_folder(call, place))
        name = place.with_text(f"{place.text}/{os.path.basename(target.text)}") if inside else place
        path = scope.touch(name, "write", call.name, "link", follow=False).path
        start = os.path.dirname(path) if "--symbolic" in call.line.names else ""
        scope.trace.links[path] = scope.locate(target.with_text(os.path.join(start, target.text)))
    return EMPTY


def tar(call: Call) -> Value:
    line = call.line
    if call.args and not call.args[0].text.startswith("-"):  # the old spelling, `tar czf out.tgz src`
        letters = re.sub("[^a-zA-Z]", "", call.args[0].text)
        switches = Value(f"-{letters.replace('f', '')}{'f' if 'f' in letters else ''}")
        line = read_line(line.program, [switches, *call.args[1:]])
    archive = next(iter(line.values("archive")), Value("-"))
    inner = call.scope.child()
    for folder in line.values("chdir"):
        inner.cwd = inner.locate(folder)
    if not line.names & {"--create", "--append"}:
        content = call.content(archive)
        if "--extract" in line.names:
            inner.touch(Value("."), "write", call.name, "edit")
        return unknown(content.sources if "--to-stdout" in line.names else ())
    content = unknown(joined([inner.read(word, call.name, tree=True) for word in line.operands]).sources)
    if "--remove-files" in line.names:
        for word in line.operands:
            is_lost = archive.text == "/dev/null"
            inner.touch(word, "delete" if is_lost else "write", call.name, "" if is_lost else "move", tree=True)
    if archive.text == "-":
        return content
    call.scope.write(archive, content, call.name)
    return EMPTY


def dd(call: Call) -> Value:
    given = {word.text.partition("=")[0]: word.with_text(word.text.partition("=")[2]) for word in call.args}
    for key, word in given.items():
        if word.text.startswith("~/"):
            given[key] = word.with_text(call.scope.trace.workspace.home + word.text[1:])
    content = call.content(given["if"]) if "if" in given else call.stdin
    if given.get("if", EMPTY).text in ("/dev/zero", "/dev/urandom", "/dev/random"):
        content = EMPTY
    if "of" not in given:
        return content
    call.scope.write(given["of"], content, call.name)
    return EMPTY


def download(call: Call) -> Value:
    """curl and wget, which can also name the file after the address."""
    line = call.line
    if not line.values("write") and (call.name != "curl" or "--remote-name" in line.names):
        folder = line.value_of("--output-dir") or "."
        names = [os.path.basename(word.text.partition("?")[0]) for word in line.values("url")]
        line.roles += [("write", Value(f"{folder}/{name}")) for name in names if name and "--spider" not in line.names]
    apply_roles(call)
    return call.output()


def serve(call: Call) -> None:
    """A web server for files, which offers the current folder unless it is given another."""
    if not call.line.values("send"):
        call.line.roles.append(("send", Value(".")))


def socket(call: Call) -> Value:
    """nc and socat: standard input is sent, and a program can be put on the other end."""
    call.stdin.reach("network")
    answers = []
    addresses = call.line.operands if call.name == "socat" else call.line.operands[:1]
    for word in addresses:
        kind, _, place = word.text.partition(",")[0].partition(":") if call.name == "socat" else ("", "", word.text)
        kind = kind.lower()
        if kind.startswith("unix") or "-U" in call.line.names:
            call.scope.touch(word.with_text(place), "write", call.name, "append")
        elif kind in ("file", "open"):
            call.scope.read(word.with_text(place), call.name).reach("network")
        elif call.name != "socat" or kind.startswith(("tcp", "udp", "ssl", "openssl")):
            answers.append(call.scope.fetch(word.with_text(place), call.name, "", scheme=call.name))
    answer = unknown(joined(answers).sources)
    programs = [word.text for word in call.line.values("program")]
    programs += [
        word.text.partition(":")[2] for word in addresses if word.text.lower().startswith(("exec:", "system:"))
    ]
    if any(re.match(r"['\"]?(?:\S*/)?(?:ba|z|da|k)?sh\b", program) for program in programs):
        answer.reach("execute")
    return answer
