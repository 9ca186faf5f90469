"""What the daemon of an enrolled machine does for core. It is imported only there, since it loads an HTTP client."""

import threading
import time

from modgate_adapter.guard.guard import Guard
from modgate_adapter.install.rollout import keep_enrolled
from modgate_adapter.install.survey import survey
from modgate_adapter.state.enrolment import enrolment_file
from modgate_adapter.state.faults import logged_once
from modgate_adapter.sync import membership
from modgate_adapter.sync.background import BackgroundSync

SURVEY_EVERY_SECONDS = 10


class FleetDuties:
    def __init__(self, guard: Guard) -> None:
        self._home = guard.home
        self._sync = BackgroundSync(guard)
        self._next_round = 0.0
        self._round: threading.Thread | None = None
        self._last_errors: dict[object, str] = {}

    def keep_up(self) -> None:
        """Start whatever is due, in threads of its own. It never waits for the network."""
        if enrolment_file(self._home).exists():
            self._sync.keep_running()
        if time.monotonic() >= self._next_round and not (self._round and self._round.is_alive()):
            self._next_round = time.monotonic() + SURVEY_EVERY_SECONDS
            self._round = threading.Thread(target=self._look_around, name="survey", daemon=True)
            self._round.start()

    def await_enrolment(self, seconds: float) -> None:
        """Give a user's first session the time to enrol, so that its first call meets core's policy."""
        if self._round and not enrolment_file(self._home).exists():
            self._round.join(seconds)

    def upload(self, seconds: float) -> None:
        """Send all that core lacks, and wait at most this long for it."""
        upload = threading.Thread(target=self._upload, name="last upload", daemon=True)
        upload.start()
        upload.join(seconds)

    def _look_around(self) -> None:
        with logged_once(self._last_errors, "survey"):
            keep_enrolled(self._home)
            if survey(self._home):
                membership.report(self._home)

    def _upload(self) -> None:
        with logged_once(self._last_errors, "upload"):
            membership.upload(self._home)
