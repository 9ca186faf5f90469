"""Values that one part of a call shows to be secret, and that look like any other word in the rest of it."""

import re
from collections.abc import Collection, Iterator
from itertools import islice

from modgate_engine.events import Event
from modgate_engine.facts.model import GAP
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction import REDACTED, reads_secret, redact_text, secrets_in_args, secrets_in_text
from modgate_engine.redaction.typed import typed_secrets
from modgate_engine.redaction.values import could_be_secret, looks_chosen, looks_generated

_SHORTEST_IN_A_WORD = 6
_MOST_SECRETS = 256
_ASSIGNMENT = re.compile(r"""((?<![\w-])\w+=\$?)('[^'\n]*+'|"[^"\n]*+"|[^\s;&|'"()]++)""")


class Hidden:
    """Takes a call's secrets out of its facts and its record. `known` holds the project's own."""

    def __init__(self, event: Event, trace: Trace, known: Collection[str]) -> None:
        spelled = "\n".join(trace.texts["command"])
        self._secrets = set(islice(_secrets_of(trace, spelled), _MOST_SECRETS))
        typed = set(islice(typed_secrets(event.tool, event.input), _MOST_SECRETS))
        # Anyone can add to a project's files, so their values must not be able to hide a word that a rule looks for.
        generated = {value for value in (*self._secrets, *known) if looks_generated(value) and "/." not in value}
        # A value that the call also spells out as a plain word is no secret, and rules need to see that word.
        left = redact_text(self._without_assignments(spelled)) if self._secrets else ""
        unspelled = {value for value in self._secrets if value not in left}
        chosen = {value for value in unspelled if looks_chosen(value)}
        self._in_record = sorted(generated | typed | chosen, key=len, reverse=True)
        self._in_facts = sorted({*self._in_record, *unspelled}, key=len, reverse=True)

    def in_fact(self, text: str) -> str:
        return _without(self._without_assignments(text), self._in_facts) if self._secrets or self._in_facts else text

    def in_record(self, text: str) -> str:
        return _without(self._without_assignments(text), self._in_record)

    def _without_assignments(self, text: str) -> str:
        """`P=hunter2; mysql -p$P` gives the password away where it sets the variable."""
        if not self._secrets or "=" not in text:
            return text
        return _ASSIGNMENT.sub(self._assignment, text)

    def _assignment(self, found: re.Match[str]) -> str:
        value = found[2].strip("'\"")
        is_secret = value in self._secrets or value.partition(":")[2] in self._secrets
        return found[1] + found[2].replace(value, REDACTED) if is_secret else found[0]


def _without(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        if text == secret or len(secret) >= _SHORTEST_IN_A_WORD:
            text = text.replace(secret, REDACTED)
    return text


def _secrets_of(trace: Trace, spelled: str) -> Iterator[str]:
    yield from trace.secrets
    yield from secrets_in_text(spelled) if spelled else ()
    for command in trace.commands:
        if "$" in spelled or not spelled:
            yield from secrets_in_args(command.name, command.args)
        if command.stdin and reads_secret(command.name, command.args):
            yield from (
                line for line in command.stdin.split("\n", 64)[:64] if could_be_secret(line) and GAP not in line
            )
        elif command.name == "base64" and (login := re.fullmatch(r"[\w.@-]*:([^\s$/]\S*)\n?", command.stdin)):
            yield login[1]
