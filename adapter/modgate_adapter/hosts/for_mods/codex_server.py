"""One Codex session, as its shared background server lets a second client steer it.

Codex's terminal app runs its sessions there. `codex exec`, `--no-daemon` and `--config` run a session without it.
"""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from modgate_adapter.hosts.for_mods.base import Remote
from modgate_engine.mods.errors import Refusal

ANSWER_SECONDS = 10
TURN_END_SECONDS = 30
COMPACTION_SECONDS = 600
POLL_SECONDS = 0.1
SETTLING_POLLS = 30
NOT_SHARED = "this Codex runs without its background server, as it does under `exec`, `--no-daemon` or `--config`"

_Ask = Callable[..., Awaitable[Any]]


class CodexServer(Remote):
    def __init__(self, folder: Path, thread: str) -> None:
        self._socket, self._thread = folder / "app-server-control/app-server-control.sock", thread

    async def is_idle(self) -> bool:
        async with self._connected() as ask:
            return await _is_idle(ask)

    async def submit(self, text: str) -> None:
        async with self._connected() as ask:
            await ask("turn/start", input=[{"type": "text", "text": text}])

    async def await_idle(self) -> None:
        async with self._connected() as ask:
            await _await_idle(ask)

    async def interrupt(self) -> None:
        async with self._connected() as ask:
            if (turn := await _latest_turn(ask)).get("status") == "inProgress":
                await ask("turn/interrupt", turnId=turn["id"])

    async def rename(self, name: str) -> None:
        async with self._connected() as ask:
            await ask("thread/name/set", name=name)

    async def choose(self, setting: str, value: str) -> None:
        async with self._connected() as ask:
            await ask("thread/settings/update", **{setting: value})

    async def compact(self, instructions: str) -> bool:
        async with self._connected() as ask:
            await _await_idle(ask)
            before = (await _latest_turn(ask)).get("id")
            if instructions:
                await ask("thread/inject_items", items=[_message(f"For the summary that comes next: {instructions}")])
            await ask("thread/compact/start")
            async with asyncio.timeout(COMPACTION_SECONDS):
                # Codex's list of turns lags, and may call a turn interrupted that has only just begun or ended.
                idle_polls = 0
                while idle_polls < SETTLING_POLLS:
                    turn = await _latest_turn(ask)
                    if turn.get("id") != before and turn["status"] == "completed":
                        return True
                    idle_polls = idle_polls + 1 if await _is_idle(ask) else 0
                    await asyncio.sleep(POLL_SECONDS)
            return False

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Ask]:
        """It never subscribes to the thread, so Codex puts no request for approval to it."""
        from modgate_adapter.transport.websocket import connected

        numbers = itertools.count(1)

        async def request(method: str, **params: Any) -> Any:
            socket.send({"id": (number := next(numbers)), "method": method, "params": params})
            async with asyncio.timeout(ANSWER_SECONDS):
                while (reply := await socket.receive()).get("id") != number or "method" in reply:
                    pass
            if "error" in reply:
                raise Refusal(f"Codex refused {method}: {reply['error']['message']}")
            return reply["result"]

        try:
            async with connected(self._socket) as socket:
                client = {"name": "modgate", "version": "1"}
                await request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
                socket.send({"method": "initialized"})
                if self._thread not in (await request("thread/loaded/list"))["data"]:
                    raise Refusal(NOT_SHARED)
                yield lambda method, **params: request(method, threadId=self._thread, **params)
        except (FileNotFoundError, ConnectionRefusedError):
            raise Refusal(NOT_SHARED) from None
        except (OSError, LookupError, TypeError, AttributeError) as error:
            raise Refusal(f"Codex's background server did not answer as expected ({type(error).__name__})") from None


async def _is_idle(ask: _Ask) -> bool:
    return bool((await ask("thread/read"))["thread"]["status"]["type"] != "active")


async def _await_idle(ask: _Ask) -> None:
    try:
        async with asyncio.timeout(TURN_END_SECONDS):
            while not await _is_idle(ask):
                await asyncio.sleep(POLL_SECONDS)
    except TimeoutError:
        raise Refusal("Codex is still at work") from None


async def _latest_turn(ask: _Ask) -> dict[str, Any]:
    return next(iter((await ask("thread/turns/list", limit=1, sortDirection="desc"))["data"]), {})


def _message(text: str) -> dict[str, Any]:
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
