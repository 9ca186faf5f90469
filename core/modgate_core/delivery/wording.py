"""A message in words, for people. No I/O."""

import re
from dataclasses import dataclass

from modgate_core.delivery.messages import Data, Message
from modgate_engine.text import one_line

MAX_LOGGED = 2000
MAX_QUOTED = 400
"""The characters kept of each value in a chat message. The portal has the whole text."""

# Chat services disagree on how markup is escaped, and some have no way. So each character that any of them acts on is
# replaced by its full-width twin, which reads the same and does nothing.
_MARKUP = {ord(mark): ord(mark) + 0xFEE0 for mark in "@<>&*_~`[]#|\\$"}
_SCHEME_OR_EMOJI = re.compile(r":(?=\S)")
_DOT_OF_A_HOST = re.compile(r"(?<=[^\s/.])[.。．｡](?=[^\W\d]|\d+[.。．｡]\d)|(?<=www)\.", re.IGNORECASE)


@dataclass(frozen=True)
class Wording:
    title: str
    """Core's own words."""
    details: dict[str, str]
    """Users' text, by label."""
    page: str
    """The path of the portal's page about it."""

    @property
    def line(self) -> str:
        return "; ".join(
            [self.title, *(f"{label}: {one_line(text, MAX_LOGGED)}" for label, text in self.details.items())]
        )


def wording(message: Message) -> Wording:
    data = message.data
    if message.type == "test":
        return Wording("modgate can reach this destination", {}, "/destinations")
    who = {"Person": "person", "Device": "device_name"}
    if message.type == "alert":
        return Wording("modgate raised an alert", _details(data, Kind="kind", Detail="detail", **who), "/alerts")
    if message.type == "request":
        waits = data.get("kind") == "approval"
        title = "An agent is waiting for approval" if waits else "A developer asks for an exception"
        details = _details(data, Call="summary", Rules="rules", Reason="reason", **who)
        return Wording(title, details | {"Person": details.get("Person", "unverified")}, "/exceptions")
    verb = {"decision.deny": "denied", "decision.ask": "asked about", "decision.pass": "passed"}[message.type]
    verb = "let through" if data.get("result") == "let-through" else verb
    details = _details(data, Call="summary", Rules="rules", **who, Repository="repository", Agent="host")
    return Wording(f"modgate {verb} a call", details, f"/decisions/{data['key']}")


def inert(text: str) -> str:
    """The text on one line, changed so that no chat service or mail reader finds a mention, link or markup in it."""
    line = _DOT_OF_A_HOST.sub("\N{ONE DOT LEADER}", one_line(text, MAX_QUOTED))
    return _SCHEME_OR_EMOJI.sub("\N{FULLWIDTH COLON}", line).translate(_MARKUP)


def _details(data: Data, **fields: str) -> dict[str, str]:
    values = {label: data.get(field) for label, field in fields.items()}
    return {
        label: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
        for label, value in values.items()
        if value
    }
