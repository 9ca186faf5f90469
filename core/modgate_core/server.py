"""Running core: the HTTP server, and a thread that decides records again, notices silence and applies retention."""

import gc
import logging
import socket
import threading
import time
from datetime import timedelta
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from modgate_core.api.app import create_app
from modgate_core.core import Core
from modgate_core.errors import CoreError
from modgate_core.protocol import MAX_WAIT_SECONDS
from modgate_core.services.audit import now
from modgate_engine.errors import ModgateError

IDLE_SECONDS = 1
PRUNE_EVERY_SECONDS = 3600
SWEEP_EVERY_SECONDS = 30
"""The first sweep waits this long too, so that after an outage devices can report before they are called silent."""
YOUNG_OBJECTS = 50_000
"""The collector runs after this many new objects. At Python's 700, it goes over every waiting poll again and again."""

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise CoreError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port.") from None
    # Accepted sockets inherit this. Without it each answer's body waits for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    core: Core,
    listener: socket.socket,
    *,
    tls: tuple[Path, Path] | None = None,
    keep_days: int | None = None,
    replay: bool = True,
) -> None:
    """Serve until a signal comes. `tls` is a certificate and its key."""
    app = create_app(core)
    config = uvicorn.Config(
        app,
        ssl_certfile=tls and tls[0],
        ssl_keyfile=tls and tls[1],
        access_log=False,  # A search's text would reach it.
        log_level="warning",
        server_header=False,
        ws="none",
        backlog=4096,
        timeout_keep_alive=MAX_WAIT_SECONDS + 20,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except OSError as error:
        raise CoreError(f"Cannot use the TLS certificate and key: {error.strerror}.") from None
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)
    stopping = threading.Event()
    threading.Thread(target=_review, args=(core, keep_days, replay, stopping), daemon=True).start()
    try:
        _Server(config, app).run([listener])
    finally:
        stopping.set()


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, app: FastAPI) -> None:
        super().__init__(config)
        self._app = app

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._app.state.changes.close()
        await super().shutdown(sockets)


def _review(core: Core, keep_days: int | None, replay: bool, stopping: threading.Event) -> None:
    started, started_ticks = now(), time.monotonic()
    next_prune, next_sweep, last_error = started_ticks, started_ticks + SWEEP_EVERY_SECONDS, ""
    limit = keep_days
    while not stopping.is_set():
        replayed = 0
        try:
            if time.monotonic() >= next_sweep:
                next_sweep = time.monotonic() + SWEEP_EVERY_SECONDS
                core.presence.sweep()
                core.usage.forget_old()
                chosen = min(filter(None, (limit, core.preferences.get().keep_days)), default=None)
                keep_days, next_prune = chosen, next_prune if chosen == keep_days else 0
            if keep_days and time.monotonic() >= next_prune:
                next_prune = time.monotonic() + PRUNE_EVERY_SECONDS
                # A clock that jumps ahead must not age the evidence.
                today = min(now(), started + timedelta(seconds=time.monotonic() - started_ticks))
                if removed := core.review.prune(today - timedelta(days=keep_days)):
                    log.info("Retention removed %d records.", removed)
            replayed = core.review.replay_some() if replay else 0
        except Exception as error:
            # Only our own messages are known to quote no record.
            cause = str(error) if isinstance(error, ModgateError) else type(error).__name__
            if cause != last_error:
                log.warning("The review of uploaded records failed, and will be tried again: %s", cause)
            last_error = cause
        if not replayed:
            stopping.wait(IDLE_SECONDS)
