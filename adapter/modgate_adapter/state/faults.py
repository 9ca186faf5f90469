"""Logging a fault of the daemon's own."""

import contextlib
import logging
import traceback
from collections.abc import Iterator

from modgate_engine.errors import ModgateError

log = logging.getLogger(__name__)


def log_fault(error: BaseException) -> None:
    """The error's own text may quote a call, so only its type and place are logged."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))


@contextlib.contextmanager
def logged_once(last_errors: dict[object, str], job: object) -> Iterator[None]:
    """Contain the failure of a job that will be tried again, and log it unless it failed that way the last time."""
    try:
        yield
    except Exception as error:
        if repr(error) == last_errors.get(job):
            return
        last_errors[job] = repr(error)
        if isinstance(error, ModgateError):
            log.warning("%s", error)
        else:
            log_fault(error)
