"""Credentials that a call spells out in a commit message, a comment, a message or the body of a request."""

import re
from collections.abc import Collection, Iterator

from modgate_engine.events import Event
from modgate_engine.facts.arguments import scalars
from modgate_engine.facts.model import Command, Credential, Route
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction import is_secret_name, reads_secret
from modgate_engine.redaction.masking import GENERIC_KINDS, credentials_in
from modgate_engine.redaction.names import words_of
from modgate_engine.redaction.typed import handles_secrets


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# What text for people is called, as a flag, a field or a key.
_PROSE = _words(
    "body message msg text comment content title subject description notes note summary markdown html caption status "
    "details answer reply"
)
# Words in the name of a program, a subcommand or a tool that tells people something.
_TELLING = _words(
    "comment post send reply notify announce tweet toot mail mailx sendmail mutt msmtp swaks email message chat sms "
    "issue ticket pr mr gist snippet review release discussion slack discord teams telegram ntfy apprise page "
    "publish"
)
_STORING = _words("secret secrets variable variables env environment config auth login credential vault")
_WRITES_HISTORY = ("commit", "tag", "notes", "merge", "revert", "stash", "commit-tree")
_HTTP_CLIENTS = ("curl", "wget", "http", "https", "xh")
_AUTHENTICATING = re.compile(r"-[HuU]|--(?:header|user|proxy-user|cookie|auth|oauth2-bearer|url)")
_HANDLE_TEXT = frozenset({"echo", "printf", "cat", "tee", "grep", "rg", "sed", "awk", "jq", "export", "env", "test"})
_FIELD_BEFORE = re.compile(r"""(\w+)\\?["']?\s*(?::\s*\\?["']|=)[^"&]*\Z""")
_THIS_MACHINE = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|::1|.*\.localhost|")


def credentials_told(event: Event, trace: Trace, known: Collection[str]) -> Iterator[Credential]:
    if event.tool.startswith("mcp__") and not trace.files:
        yield from _in_arguments(event, known)
    spelled = "\n".join([*trace.texts["command"], *trace.texts["code"]])
    if not (found := credentials_in(spelled, known) if spelled else []):
        return
    # Once a variable is expanded, nothing but its value is left to tell by.
    known = {*known, *(value for _, value in found)}
    kinds = {value: kind for kind, value in found}
    for command in trace.commands:
        for label, text in _texts_of(command, trace):
            for kind, value in credentials_in(text, known):
                if route := _route(command, label, text, kinds.get(value, kind), value, trace):
                    yield Credential(kinds.get(value, kind), route)


def _in_arguments(event: Event, known: Collection[str]) -> Iterator[Credential]:
    words = set(words_of(event.tool.rpartition("__")[2]))
    if (words & _STORING and not words & _TELLING) or handles_secrets(event.tool, event.input):
        return
    for key, text in scalars(event.input):
        for kind, value in credentials_in(text, known):
            is_prose = bool(_PROSE.intersection(words_of(key)))
            if not is_secret_name(key) and (is_prose or (words & _TELLING and _is_in_a_sentence(text, value))):
                yield Credential(kind, "message")


def _texts_of(command: Command, trace: Trace) -> Iterator[tuple[str, str]]:
    """Each argument with the flag that it belongs to, then standard input and the files that this call made."""
    for before, word in zip(["", *command.args], command.args, strict=False):
        flag, equals, attached = word.partition("=")
        if word.startswith("--") and equals:
            yield flag, attached
        else:
            yield before if before.startswith("-") and "=" not in before else "", word
        if (path := word.rpartition("=")[2].removeprefix("@")) and len(path) < 256:
            made = trace.written.get(path if path.startswith("/") else f"{command.folder}/{path.removeprefix('./')}")
            yield from [(before, made.text)] if made else ()
    if not reads_secret(command.name, command.args):
        yield "", command.stdin


def _route(command: Command, flag: str, text: str, kind: str, value: str, trace: Trace) -> Route | None:
    operands = [command.args[position] for position in command.operands[:3]]
    if command.name in ("git", "hg", "jj", "svn"):
        return "commit" if operands[:1] and operands[0] in (*_WRITES_HISTORY, "describe") else None
    if command.name in _HANDLE_TEXT or is_secret_name(flag) or _AUTHENTICATING.fullmatch(flag):
        return None
    if command.name == "curl" and flag == "-b":  # A cookie here, and a body elsewhere.
        return None
    field = _FIELD_BEFORE.search(text[: text.find(value.partition("\n")[0])][-2000:])
    is_prose = bool(_PROSE.intersection(words_of(f"{flag} {field[1] if field else ''}")))
    if command.name in _HTTP_CLIENTS:
        hosts = [url.host for url in trace.urls if not _THIS_MACHINE.fullmatch(url.host)]
        if not hosts or re.match(r"https?://|[\w-]+: ?\S+(?: \S+)?\Z", text):
            return None
        # A password or a token in a request's body is how one logs in to its own service.
        logs_in = kind in GENERIC_KINDS or any(kind.partition("-")[0] in host for host in hosts)
        return "message" if is_prose else None if logs_in else "network"
    words = {word for name in (command.name, *operands) if " " not in name for word in words_of(name)}
    if words & _STORING and not words & {"comment", "issue", "pr"}:
        return None
    is_told = bool(words & _TELLING) and (flag in ("-b", "-m", "-t", "-d") or _is_in_a_sentence(text, value))
    return "message" if is_prose or is_told else None


def _is_in_a_sentence(text: str, value: str) -> bool:
    return text.endswith("\n") or len(text.replace(value, " ").split()) > (text.startswith(("Bearer", "Basic")))
