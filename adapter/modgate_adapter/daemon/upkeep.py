"""What the daemon does between calls."""

import threading
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from modgate_adapter.guard.guard import Guard
from modgate_adapter.state.enrolment import enrolment_file
from modgate_adapter.state.faults import logged_once
from modgate_adapter.state.rollout import is_managed, short_life_marker
from modgate_adapter.sync.ledger import prunable_through

if TYPE_CHECKING:
    from modgate_adapter.daemon.fleet import FleetDuties

PRUNE_EVERY_SECONDS = 24 * 3600
COMPACT_SECONDS = 0.2
ENROL_SECONDS = 15


class Upkeep:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._next_prune = 0.0
        self._last_errors: dict[object, str] = {}
        self._fleet: FleetDuties | None = None
        self._starting = threading.Lock()

    def run(self) -> None:
        """A job that fails holds up no other, is tried again next time, and is logged once."""
        ledger = self._guard.recorder.ledger
        frequent = (self._guard.gates.trim, ledger.flush, self._guard.aftermath.upkeep)
        for job in (*frequent, self._keep_syncing, self._prune, self._compact):
            with logged_once(self._last_errors, job):
                job()

    def begin_session(self) -> None:
        if is_managed(self._guard.home) and (fleet := self._keep_syncing()):
            fleet.await_enrolment(ENROL_SECONDS)

    def hand_over(self, seconds: float) -> None:
        """The machine may be about to end."""
        if short_life_marker(self._guard.home).exists() and (fleet := self._keep_syncing()):
            fleet.upload(seconds)

    def _keep_syncing(self) -> "FleetDuties | None":
        if not enrolment_file(self._guard.home).exists() and not is_managed(self._guard.home):
            return None
        from modgate_adapter.daemon.fleet import FleetDuties

        with self._starting:
            self._fleet = self._fleet or FleetDuties(self._guard)
            self._fleet.keep_up()
        return self._fleet

    def _compact(self) -> None:
        self._guard.recorder.ledger.compact(COMPACT_SECONDS)

    def _prune(self) -> None:
        days = self._guard.config.get().evidence.keep_days
        if days and time.monotonic() >= self._next_prune:
            self._next_prune = time.monotonic() + PRUNE_EVERY_SECONDS
            recorder = self._guard.recorder
            recorder.ledger.prune(
                datetime.now(UTC) - timedelta(days=days), recorder.key, prunable_through(self._guard.home)
            )
