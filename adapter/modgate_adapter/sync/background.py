"""The daemon's two threads for core: one follows its orders, one sends evidence. No call ever waits for either."""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator

from modgate_adapter.guard.guard import Guard
from modgate_adapter.sync.client import DeviceClient
from modgate_adapter.sync.follow import Follower, NotEnrolled, current_enrolment, device_client
from modgate_adapter.sync.ledger import has_news
from modgate_adapter.sync.upload import Uploader
from modgate_engine.errors import ModgateError
from modgate_signing.keys import public_pem

POLL_SECONDS = 50
"""Under the minute after which common proxies drop a quiet request."""
MIN_POLL_SECONDS = 0.2
UPLOAD_EVERY_SECONDS = 1
RECHECK_EVERY_SECONDS = 3600
MAX_RETRY_SECONDS = 10

log = logging.getLogger(__name__)


class BackgroundSync:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._threads: dict[str, threading.Thread] = {}
        self._recheck_at = 0.0

    def keep_running(self) -> None:
        """The threads end by themselves once the machine is unenrolled."""
        for name, job in (("follow", self._follow), ("upload", self._upload)):
            if name not in self._threads or not self._threads[name].is_alive():
                self._threads[name] = threading.Thread(target=self._repeat, args=(job,), name=name, daemon=True)
                self._threads[name].start()

    def _repeat(self, job: Callable[[DeviceClient], Iterator[None]]) -> None:
        failures, last_cause = 0, ""
        while True:
            try:
                joined = self._identity()
                client = device_client(current_enrolment(self._guard.home), self._guard.recorder.key)
                with contextlib.closing(client):
                    for _ in job(client):
                        failures, last_cause = 0, ""
                        if self._identity() != joined:
                            break
            except NotEnrolled:
                return
            except Exception as error:
                cause = str(error) if isinstance(error, ModgateError | OSError) else type(error).__name__
                if cause != last_cause:
                    log.warning("sync: %s", cause)
                # Core may come back from a backup, without records that it once took.
                failures, last_cause, self._recheck_at = failures + 1, cause, 0
                # At random, so that a fleet does not return all at once.
                time.sleep(random.uniform(0.5, 1) * min(MAX_RETRY_SECONDS, failures))

    def _identity(self) -> object:
        enrolment = current_enrolment(self._guard.home)
        return enrolment.core, enrolment.root, self._guard.recorder.key.public_key()

    def _follow(self, client: DeviceClient) -> Iterator[None]:
        follower = Follower(self._guard.home, client)
        while True:
            began = time.monotonic()
            if follower.follow(POLL_SECONDS):
                with contextlib.suppress(ModgateError):  # The next call would meet it, and say so.
                    self._guard.gates.get(self._guard.policy()[0])
            yield
            time.sleep(max(0, began + MIN_POLL_SECONDS - time.monotonic()))

    def _upload(self, client: DeviceClient) -> Iterator[None]:
        uploader, public_key = Uploader(self._guard.home, client), public_pem(client.key.public_key())
        while True:
            is_due = time.monotonic() >= self._recheck_at
            if is_due or (not uploader.holds_back and has_news(self._guard.home, public_key)):
                self._recheck_at = time.monotonic() + RECHECK_EVERY_SECONDS
                uploader.upload()
                if uploader.holds_back:
                    self._recheck_at = time.monotonic() + POLL_SECONDS
            time.sleep(UPLOAD_EVERY_SECONDS)
            yield
