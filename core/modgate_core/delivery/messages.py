"""What is sent, where to, and how a try can fail. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, Literal, Protocol

from pydantic import JsonValue

Kind = Literal["webhook", "apprise", "otlp"]
EventType = Literal["decision.deny", "decision.ask", "decision.pass", "alert", "request"]
MessageType = EventType | Literal["test"]
Data = Mapping[str, JsonValue]


@dataclass(frozen=True)
class Message:
    number: int
    """Its place in the outbox."""
    id: str
    """The same on every try, so that a receiver can drop a repeat."""
    type: MessageType
    time: datetime
    """When the event happened."""
    data: Data
    queued: datetime
    attempts: int


@dataclass(frozen=True)
class Target:
    """All that is needed to reach a destination. Its address and headers may hold credentials."""

    kind: Kind
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    secret: str = field(repr=False)
    portal: str


class Undelivered(Exception):
    """The receiver did not take the messages, and they are tried again. The text never quotes the address."""

    def __init__(self, problem: str, retry_after: float = 0) -> None:
        super().__init__(problem)
        self.retry_after = retry_after


class Rejected(Undelivered):
    """The protocol forbids trying these messages again, so they wait for an admin."""


class Gone(Undelivered):
    """The receiver wants no more messages, so the whole destination waits for an admin."""


@dataclass(frozen=True)
class Receipt:
    """The receiver answered with success, though it may have thrown some of the messages away."""

    dropped: int = 0


class Sender(Protocol):
    """Making one raises CoreError if the target's address or headers cannot be used."""

    BATCH: ClassVar[int]
    """The most messages that `send` takes at once."""

    def send(self, messages: Sequence[Message]) -> Receipt:
        """Raises Undelivered."""

    def close(self) -> None: ...
