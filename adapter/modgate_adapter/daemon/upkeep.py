"""What the daemon does between calls."""

import logging
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from modgate_adapter.daemon.faults import log_fault
from modgate_adapter.guard import Guard
from modgate_adapter.sync.ledger import prunable_through
from modgate_adapter.sync.state import enrolment_file
from modgate_engine.errors import ModgateError

if TYPE_CHECKING:
    from modgate_adapter.sync.background import BackgroundSync

PRUNE_EVERY_SECONDS = 24 * 3600

log = logging.getLogger(__name__)


class Upkeep:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._next_prune = 0.0
        self._last_errors: dict[object, str] = {}
        self._sync: BackgroundSync | None = None

    def run(self) -> None:
        """A job that fails holds up no other, is tried again next time, and is logged once."""
        for job in (self._guard.gates.trim, self._guard.recorder.ledger.flush, self._keep_syncing, self._prune):
            try:
                job()
            except Exception as error:
                if repr(error) == self._last_errors.get(job):
                    continue
                self._last_errors[job] = repr(error)
                if isinstance(error, ModgateError):
                    log.warning("%s", error)
                else:
                    log_fault(error)

    def _keep_syncing(self) -> None:
        if enrolment_file(self._guard.home).exists():
            # Only here, so that a daemon which is not enrolled loads no HTTP client.
            from modgate_adapter.sync.background import BackgroundSync

            self._sync = self._sync or BackgroundSync(self._guard)
            self._sync.keep_running()

    def _prune(self) -> None:
        days = self._guard.config.get().evidence.keep_days
        if days and time.monotonic() >= self._next_prune:
            self._next_prune = time.monotonic() + PRUNE_EVERY_SECONDS
            recorder = self._guard.recorder
            recorder.ledger.prune(
                datetime.now(UTC) - timedelta(days=days), recorder.key, prunable_through(self._guard.home)
            )
