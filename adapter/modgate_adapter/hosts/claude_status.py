"""Claude Code gives its rate limits and the size of its context window to its status line, and to no hook.

`modgate mods status-line` keeps them in a file for each session, where the daemon reads them for mods.
"""

import contextlib
import hashlib
import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from modgate_adapter.state.places import places_from_environment
from modgate_engine.files import write_atomically

VERSION = 1
KEPT_SECONDS = 7 * 24 * 3600
_LABELS = {"five_hour": "5h", "seven_day": "7d"}


def main(shows: bool) -> None:
    """Unless it `shows` a line of its own, this passes its input on. It never breaks the line that it feeds."""
    given = sys.stdin.buffer.read()
    if not shows:
        sys.stdout.buffer.write(given)
    try:
        payload = json.loads(given)
        figures = _figures(payload)
        _keep(_file(Path(places_from_environment()[0]), payload["session_id"]), figures)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        print(f"modgate: the status line's figures were not kept: {error!r}", file=sys.stderr)
        return
    if shows:
        limits = [limit for limit in figures["rateLimits"] if limit["kind"] in _LABELS]
        print(" · ".join(f"{_LABELS[limit['kind']]} {limit['percentUsed']:.0f}%" for limit in limits))


def kept_figures(state: Path, session: str) -> dict[str, Any]:
    """`rateLimits` and `window`, as mods know them. Empty until the session's status line has been drawn."""
    try:
        kept = json.loads(_file(state, session).read_bytes())
    except (OSError, ValueError):
        return {}
    return kept if isinstance(kept, dict) and kept.get("version") == VERSION else {}


def _figures(payload: dict[str, Any]) -> dict[str, Any]:
    limits = []
    for kind, window in (payload.get("rate_limits") or {}).items():
        if isinstance(window, dict) and isinstance(window.get("used_percentage"), int | float):
            limit = {"kind": kind, "percentUsed": window["used_percentage"]}
            if resets := window.get("resets_at"):
                limit["resetsAt"] = datetime.fromtimestamp(resets, UTC).isoformat()
            limits.append(limit)
    size = int((payload.get("context_window") or {}).get("context_window_size") or 0)
    return {"version": VERSION, "rateLimits": limits, "window": size}


def _file(state: Path, session: str) -> Path:
    return state / "mods/status" / f"{hashlib.sha256(session.encode()).hexdigest()[:32]}.json"


def _keep(path: Path, figures: dict[str, Any]) -> None:
    text = json.dumps(figures)
    if not path.exists():
        for other in path.parent.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - KEPT_SECONDS:
                    other.unlink()
    elif path.read_text(encoding="utf-8") == text:
        return
    for folder in reversed(path.parents[:3]):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path, text)
