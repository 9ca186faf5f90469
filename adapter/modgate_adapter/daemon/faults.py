"""Logging a fault of the daemon's own."""

import logging
import traceback

log = logging.getLogger(__name__)


def log_fault(error: BaseException) -> None:
    """The error's own text may quote a call, so only its type and place are logged."""
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
