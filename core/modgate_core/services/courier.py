"""Sending what the outbox holds. Each destination gets a thread of its own, so a slow one holds up nothing else."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator

from modgate_core.delivery.messages import Message, Receipt, Sender, Undelivered
from modgate_core.delivery.senders import open_sender
from modgate_core.services.dispatch import LEASE, Dispatch
from modgate_core.store.database import Database
from modgate_engine.errors import ModgateError

LOOK_EVERY_SECONDS = 0.25
EXPIRE_EVERY_SECONDS = 3600
MESSAGES_PER_COMMIT = 200
COMMIT_EVERY_SECONDS = 1.0
"""Deliveries are noted in batches, because a commit for each would compete with uploads. A kill repeats one batch."""

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, database: Database) -> None:
        self._dispatch = Dispatch(database)
        self._serving: dict[str, threading.Thread] = {}
        self._stopping = threading.Event()
        self._last_cause = ""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        watcher = threading.Thread(target=self._watch, name="courier", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._stopping.set()
            watcher.join()
            give_up = time.monotonic() + COMMIT_EVERY_SECONDS
            for thread in self._serving.values():
                thread.join(max(0, give_up - time.monotonic()))

    def _watch(self) -> None:
        next_renewal = next_expiry = time.monotonic()
        while not self._stopping.wait(LOOK_EVERY_SECONDS):
            with self._logging_faults():
                self._serving = {name: thread for name, thread in self._serving.items() if thread.is_alive()}
                if self._serving and time.monotonic() >= next_renewal:
                    next_renewal = time.monotonic() + LEASE.total_seconds() / 4
                    self._dispatch.keep_holding(list(self._serving))
                for destination in set(self._dispatch.ready()) - set(self._serving):
                    self._serving[destination] = threading.Thread(target=self._serve, args=[destination], daemon=True)
                    self._serving[destination].start()
                if time.monotonic() >= next_expiry:
                    next_expiry = time.monotonic() + EXPIRE_EVERY_SECONDS
                    self._dispatch.drop_expired()

    def _serve(self, destination: str) -> None:
        """Send until nothing is due or a try fails."""
        with self._logging_faults():
            if not (target := self._dispatch.hold(destination)):
                return
            try:
                sender = open_sender(target)
            except Exception as error:
                if messages := self._dispatch.due(destination, 1):
                    self._dispatch.failed(destination, messages, Undelivered(_cause(error)))
                return
            with contextlib.closing(sender):
                while not self._stopping.is_set() and self._send_some(destination, sender):
                    pass

    def _send_some(self, destination: str, sender: Sender) -> bool:
        """Returns whether to go on."""
        due, commit_at = self._dispatch.due(destination, MESSAGES_PER_COMMIT), time.monotonic() + COMMIT_EVERY_SECONDS
        sent, dropped, failure = 0, 0, None
        while sent < len(due) and not failure and (not sent or time.monotonic() < commit_at):
            batch = due[sent : sent + sender.BATCH]
            try:
                dropped += _send(sender, batch).dropped
                sent += len(batch)
            except Undelivered as error:
                failure = error
        if sent:
            self._dispatch.delivered(destination, due[:sent], dropped)
        if failure:
            self._dispatch.failed(destination, batch, failure)
        return bool(due) and not failure

    @contextlib.contextmanager
    def _logging_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (cause := _cause(error)) != self._last_cause:
                log.warning("Sending to destinations failed, and will be tried again: %s", cause)
            self._last_cause = cause


def _send(sender: Sender, batch: list[Message]) -> Receipt:
    try:
        return sender.send(batch)
    except Undelivered:
        raise
    except Exception as error:
        raise Undelivered(_cause(error)) from None


def _cause(error: Exception) -> str:
    """Only our own messages are known to quote no address."""
    return str(error) if isinstance(error, ModgateError) else f"Sending failed with {type(error).__name__}."
