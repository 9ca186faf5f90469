"""The test kit for pytest: raise events through real mods, with stubs beneath that are Python functions.

with ModKit("mods/branch-guard") as kit:
    kit.on("process.run", lambda e: {"value": {"exitCode": 0, "stdout": "main", "stderr": ""}})
    assert "deny" in kit.raise_event("tool.call", tool="Bash", command="git push")
"""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from pathlib import Path
from typing import Self, TypeVar

from modgate_engine.mods.dispatch.links import Hook, Link, Run
from modgate_engine.mods.dispatch.notes import Note
from modgate_engine.mods.errors import ModError, Rejection
from modgate_engine.mods.loading.manifest import read_mod
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder
from modgate_engine.mods.screen.drawing import Site
from modgate_engine.mods.spec import support, trees
from modgate_engine.mods.spec.trees import Tree
from modgate_engine.mods.testing.bench import Bench
from modgate_engine.mods.types import (
    ModEvent,
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, plain

__all__ = ["UNDEFINED", "Clock", "ModKit", "Mounted"]

Stub = Callable[[Value], Value]
"""Takes `e` and answers as a hook would. It may be async, or for a stream an async generator whose last item is the
result. Answer `{"value": UNDEFINED}` where JavaScript would have `undefined`."""

_Result = TypeVar("_Result")


class _Stubs(Link):
    def __init__(self) -> None:
        super().__init__("test", "builtin")
        self.functions: list[Stub] = []
        self.errors: list[Exception] = []

    async def invoke(self, run: Run) -> Value:
        try:
            with run.budget.paused():
                return await self._answer(self.functions[run.hook.index](plain(run.e)), run)
        except Rejection:
            raise
        except Exception as error:
            self.errors.append(error)
            raise Rejection(str(error), type(error).__name__) from None

    async def _answer(self, answer: Value, run: Run) -> Value:
        if not hasattr(answer, "__aiter__"):
            return await answer if asyncio.iscoroutine(answer) else answer
        *chunks, result = [item async for item in answer]
        if run.emit is not None:
            for chunk in chunks:
                await run.emit(chunk)
        return result


class ModKit:
    """Loads the mods in these folders, outermost first, at the first event. `options` are by mod name."""

    def __init__(self, *folders: Path | str, options: Mapping[str, Object] | None = None) -> None:
        roots = [read_mod(folder).root for folder in folders]
        self._runner = asyncio.Runner()
        self._catalog, self._stubs = Catalog(), _Stubs()
        self._bench = Bench(self._catalog, roots[0], [ModFolder(root) for root in roots], options or {})
        self._bench.stubs = self._stubs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        async def stop() -> None:
            self._bench.release()
            await self._catalog.close()

        self._runner.run(stop())
        self._runner.close()

    @property
    def notes(self) -> list[Note]:
        """What the mods printed, and the hooks that were skipped."""
        return self._bench.printed

    def on(self, pattern: str, stub: Stub, matcher: Object | None = None) -> None:
        """Answer in the host's place. A matcher may hold compiled regular expressions."""
        if mistake := support.pattern_mistake(pattern):
            raise ModError(mistake)
        self._stubs.set_hooks([*self._stubs.hooks, Hook(len(self._stubs.functions), pattern, matcher)])
        self._stubs.functions.append(stub)

    def raise_event(self, event: str, /, **e: Value) -> Value:
        """Raise an event as the host would. Raises Rejection if nothing answers, and whatever a stub raised."""
        return plain(self._run(self._bench.raise_as_host(event, e)))

    def mount(self, component: str, request_id: str, /, **props: Value) -> "Mounted":
        """Draw a site, such as a `Pane` by its id, on the terminal surface."""
        target = {"surface": "terminal", "component": component, "requestId": request_id, "props": props}
        return Mounted(self, self._run(self._bench.mount(target)))

    def mock_store(self, entries: Object | None = None) -> Object:
        """Answer `$.store` from the dictionary that is returned. Versions are not kept."""
        store = dict(entries or {})
        self.on("store.get", lambda e: {"value": store.get(e["key"], UNDEFINED)})
        self.on("store.set", lambda e: {"value": store.update({e["key"]: e["value"]})})
        self.on("store.delete", lambda e: {"value": store.pop(e["key"], None)})
        self.on("store.keys", lambda e: {"value": list(store)})
        return store

    def mock_env(self, variables: Mapping[str, str]) -> None:
        self.on("env.get", lambda e: {"value": variables.get(e["name"], UNDEFINED)})

    def mock_clock(self, now: float = 0) -> "Clock":
        return Clock(self, now)

    def _run(self, work: Coroutine[object, None, _Result]) -> _Result:
        try:
            return self._runner.run(work)
        finally:
            errors, faults = self._stubs.errors, self._bench.faults
            self._stubs.errors, self._bench.faults = [], []
            if errors or faults:
                raise errors[0] if errors else AssertionError(faults[0])


class Clock:
    """Answers `$.clock` with a time, in milliseconds, that moves only when it is told to."""

    def __init__(self, kit: ModKit, now: float) -> None:
        self.now = now
        self._kit = kit
        self._waits: list[tuple[float, asyncio.Future[None]]] = []
        kit.on("clock.now", lambda e: {"value": self.now})
        kit.on("clock.*", self._wait)

    def advance(self, ms: float) -> None:
        """Move on, ending each wait that comes due, in order."""
        self._kit._run(self._advance_to(self.now + ms))

    async def _wait(self, e: ModEvent) -> Value:
        due = asyncio.get_running_loop().create_future()
        self._waits.append((self.now + e["ms"], due))
        return {"value": await due}

    async def _advance_to(self, end: float) -> None:
        while True:
            await self._kit._bench.settle()
            self._waits = sorted((wait for wait in self._waits if not wait[1].done()), key=lambda wait: wait[0])
            if not self._waits or self._waits[0][0] > end:
                break
            self.now, due = self._waits[0]
            due.set_result(None)
        self.now = end


class Mounted:
    """A drawn site. Each act returns after its handler and the redraw."""

    def __init__(self, kit: ModKit, site: Site) -> None:
        self._kit, self._site = kit, site

    def drawn(self) -> Tree:
        return self._kit._run(self._kit._bench.drawn(self._site))

    def find_all(self, type: str) -> list[Tree]:
        return [element for element in trees.walk(self.drawn()) if element["type"] == type]

    def texts(self) -> list[str]:
        """The strings directly inside each Text."""
        inside = (element.get("children", []) for element in self.find_all("Text"))
        return ["".join(child for child in children if isinstance(child, str)) for children in inside]

    def press(self, key: str) -> Value:
        return self._act("ui.press", key=key)

    def input(self, key: str, text: str, kind: str = "submit") -> Value:
        return self._act("ui.input", key=key, text=text, kind=kind)

    def select(self, key: str, value: str) -> Value:
        return self._act("ui.select", key=key, value=value)

    def _act(self, event: str, **target: str) -> Value:
        return plain(self._kit._run(self._kit._bench.act(self._site, event, target)))
