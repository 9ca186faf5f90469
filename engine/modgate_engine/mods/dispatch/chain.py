"""Runs one event through the mods, outermost first, and then through the bottom.

Each hook's `next` runs everything beneath it. A mod's hooks on one event fail together, when an error leaves the
outermost of them, a budget runs out, or the result has the wrong shape. Then, in this order:

1. The outermost `.catch` handler among the hooks that ran may answer. Its `next` runs what is beneath the mod at most
   once, and only replays if a hook already did.
2. If the mod had called `next`, the last such call's result stands, or its rejection. Nothing runs again.
3. Otherwise the chain goes on as if the mod were not there.

What a mod changes for the model is put through the gate as it leaves the mod, in either direction.

A required mod is never skipped: its failure fails the event, whatever the mods above make of it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from modgate_engine.mods.dispatch.budget import Budget
from modgate_engine.mods.dispatch.links import Emit, Hook, Link, Origin, Run, Signal
from modgate_engine.mods.dispatch.vetting import Vet, vetted
from modgate_engine.mods.errors import Rejection, RequiredModError, WrongShape
from modgate_engine.mods.sandbox.realm import RealmLost
from modgate_engine.mods.settings import ModSettings
from modgate_engine.mods.spec import matchers, shapes, steering
from modgate_engine.mods.types import (
    TIERS,
    TraceEntry,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

Bottom = Callable[[Value, Emit | None], Awaitable[Value]]


class Overrun(Rejection):
    """A hook used up its budget."""


@dataclass(frozen=True)
class Failure:
    """Why a mod was skipped."""

    link: Link
    event: str
    error: Rejection

    @property
    def kind(self) -> Literal["timeout", "shape", "died", "throw"]:
        if isinstance(self.error, Overrun):
            return "timeout"
        if isinstance(self.error, WrongShape):
            return "shape"
        return "died" if isinstance(self.error, RealmLost) else "throw"

    def __str__(self) -> str:
        cause = f"threw {self.error.name}: {self.error}" if self.kind == "throw" else str(self.error)
        place = getattr(self.error, "place", "")
        return f"{self.link.name}'s {self.event} hook {cause[:500]}{f' ({place})' if place else ''}"


@dataclass(frozen=True)
class _Caller:
    """What the hook above, or the raiser, gives to what runs beneath it."""

    emit: Emit | None
    signal: Signal = field(default_factory=Signal)
    trace: list[TraceEntry] = field(default_factory=list)


class Dispatch:
    """One raised event."""

    def __init__(
        self,
        event: str,
        links: Sequence[Link],
        bottom: Bottom,
        origin: Origin,
        settings: ModSettings,
        report: Callable[[Failure], None],
        vet: Vet | None = None,
    ) -> None:
        self.event, self.origin, self.settings, self.report = event, origin, settings, report
        is_for_the_model = origin.tier == "core" or event not in steering.OF_A_TOOL_CALL
        self.vet = vet if event in steering.EVENTS and is_for_the_model else None
        self.links = [link for link in links if link.hooks_for(event) and link not in origin.causes]
        self.answered_by: list[Link] = []
        """The mods whose result was not the one from beneath, outermost first."""
        self.fatal: RequiredModError | None = None
        self._bottom = bottom

    async def run(self, e: Value, emit: Emit | None = None) -> Value:
        try:
            return await self.run_from(0, e, _Caller(emit))
        finally:
            if self.fatal:
                raise self.fatal

    async def run_from(self, start: int, e: Value, caller: _Caller) -> Value:
        for index in range(start, len(self.links)):
            link = self.links[index]
            hooks = [hook for hook in link.hooks_for(self.event) if hook not in self.origin.causes]
            if any(matchers.hears(link.name, hook.matcher, self.event, e, lambda *_: True) for hook in hooks):
                return await _Visit(self, index, hooks, caller).run(e)
        if self.fatal:
            raise self.fatal
        return await self._bottom(e, caller.emit)


class _Visit:
    """One event's way through one mod."""

    def __init__(self, dispatch: Dispatch, index: int, hooks: list[Hook], caller: _Caller) -> None:
        self._dispatch, self._index, self._hooks, self._caller = dispatch, index, hooks, caller
        self._event, self._link = dispatch.event, dispatch.links[index]
        self._ran: list[Run] = []
        self._left: list[asyncio.Task[Value]] = []
        """The calls of `next` that went beneath the mod."""
        self._trace: list[TraceEntry] = []
        """What happened beneath the latest of them."""
        self._has_failed = asyncio.Event()
        self._is_over = False
        self._abandoned = Signal()
        self._outcome = "rejected"
        self._received: Value = None

    async def run(self, e: Value) -> Value:
        started, position, result = time.monotonic(), len(self._caller.trace), UNDEFINED
        self._received = e
        self._caller.signal.listeners.add(self._abandoned.abort)
        try:
            result = await self._answer(e)
            return result
        except asyncio.CancelledError:
            self._cancel_beneath()
            raise
        finally:
            self._caller.signal.listeners.discard(self._abandoned.abort)
            self._is_over = True
            self._abandoned.abort()
            if self._event in shapes.STREAMS:
                self._cancel_beneath()  # Nobody is left to read it.
            self._caller.trace[position:position] = self._trace
            if self._ran and self._link.is_mod:
                index = sum(link.is_mod for link in self._dispatch.links[: self._index])
                entry = TraceEntry(
                    index=index,
                    plugin=self._link.name,
                    tier=self._link.tier,
                    event=self._event,
                    outcome=self._outcome,
                    ms=(time.monotonic() - started) * 1000,
                    received=e,
                    returned=result,
                )
                self._caller.trace.insert(position, entry)

    async def _answer(self, e: Value) -> Value:
        try:
            await self._link.ready()
            return await self._checked(await self._run_hooks(0, e, self._caller))
        except Rejection as error:
            failure = Failure(self._link, self._event, error)
        self._has_failed.set()

        if (caught := await self._catch(failure)) is not UNDEFINED:
            self._outcome = "caught"
            return caught
        if not self._came_from_beneath(failure.error):
            self._dispatch.report(failure)
            self._outcome = "expired" if failure.kind == "timeout" else "kept" if self._left else "skipped"
            if self._link.required:
                self._cancel_beneath()
                self._dispatch.fatal = RequiredModError(f"The required mod {failure}. Ask whoever publishes it.")
                raise self._dispatch.fatal
        if self._left:
            return await self._left[-1]
        return await self._dispatch.run_from(self._index + 1, e, self._caller)

    async def _run_hooks(self, start: int, e: Value, caller: _Caller) -> Value:
        position = await self._first_to_hear(start, e)
        if position is None:
            return await self._leave(self._index + 1, e, caller)
        budget = Budget(self._dispatch.settings.hook_timeout_ms)
        run = Run(self._hooks[position], self._event, e, self._dispatch.origin, budget, self._next, caller.emit)
        self._ran.append(run)
        result = await self._invoke(run, caller.signal)
        if result is UNDEFINED and self._event in shapes.STREAMS and self._left:
            return await self._left[-1]
        if result is UNDEFINED or result is None:
            raise WrongShape("returned no result")
        return result

    async def _next(self, run: Run, e: Value, tier: str | None, emit: Emit | None) -> Value:
        if self._is_over or (self._has_failed.is_set() and run.failure is None):
            raise Rejection("next() was called after the hook had ended")
        with run.budget.paused():
            if run.failure is not None and self._left:
                return await asyncio.shield(self._left[-1])
            shapes.check_passed(self._event, self._link.name, run.e, e)
            run.trace = self._trace
            caller = _Caller(emit, self._abandoned)
            if tier is not None:
                return await self._leave(self._first_in(tier), e, caller)
            if run.failure is not None:
                return await self._leave(self._index + 1, e, caller)
            return await self._run_hooks(self._hooks.index(run.hook) + 1, e, caller)

    async def _leave(self, index: int, e: Value, caller: _Caller) -> Value:
        """Go beneath the mod, in a task that outlives the mod's failure."""
        if (vet := self._dispatch.vet) and self._link.is_mod:
            e = await vetted(vet, self._link, steering.in_passed(self._event, self._received, e), e, self._received)
        if self._is_over:
            raise Rejection("next() was called after the hook had ended")
        if caller.emit is not None and not self._has_failed.is_set():
            caller = replace(caller, emit=partial(self._relay, caller.emit))
        self._trace.clear()
        task = asyncio.create_task(self._dispatch.run_from(index, e, replace(caller, trace=self._trace)))
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._left.append(task)
        return await asyncio.shield(task)

    async def _relay(self, into_hook: Emit, chunk: Value) -> None:
        """Give a chunk to the mod or, once it has failed, straight to its caller."""
        if not self._has_failed.is_set():
            delivery, failed = asyncio.ensure_future(into_hook(chunk)), asyncio.ensure_future(self._has_failed.wait())
            try:
                await asyncio.wait([delivery, failed], return_when=asyncio.FIRST_COMPLETED)
                if delivery.done() and delivery.exception() is None:
                    return
                await failed
            finally:
                delivery.cancel()
                failed.cancel()
        if self._caller.emit is not None:
            await self._caller.emit(chunk)

    async def _invoke(self, run: Run, above: Signal) -> Value:
        above.listeners.add(run.signal.abort)
        run.signal.is_aborted = above.is_aborted
        try:
            return await self._within(run.budget, self._link.invoke(run))
        finally:
            above.listeners.discard(run.signal.abort)

    async def _within(self, budget: Budget, work: Awaitable[Value]) -> Value:
        try:
            async with budget.enforced():
                return await work
        except TimeoutError:
            self._link.overran()
            raise Overrun(f"ran past its {budget.ms} ms") from None

    async def _catch(self, failure: Failure) -> Value:
        failed = next((run for run in self._ran if run.hook.has_handler), None)
        if failed is None:
            return UNDEFINED
        budget = Budget(self._dispatch.settings.catch_timeout_ms)
        kind = "timeout" if failure.kind == "timeout" else "throw"
        error = {"kind": kind, "message": str(failure.error), "budget": budget.ms}
        failure_fields = {"error": error, "called": bool(self._left)}
        run = Run(
            failed.hook, self._event, failed.e, failed.origin, budget, self._next, self._caller.emit, failure_fields
        )
        try:
            await self._link.ready()
            return await self._checked(await self._invoke(run, self._caller.signal))
        except Rejection:
            return UNDEFINED

    async def _first_to_hear(self, start: int, e: Value) -> int | None:
        """Matchers are settled here, but for their expressions, which the realm runs in one round trip."""
        pairs: list[tuple[int, Value]] = []

        def assume(expression: int, value: Value) -> bool:
            pairs.append((expression, value))
            return True

        def heard_by(test: matchers.Test) -> list[int]:
            hooks = enumerate(self._hooks[start:], start)
            return [at for at, hook in hooks if matchers.hears(self._link.name, hook.matcher, self._event, e, test)]

        positions = heard_by(assume)
        if positions and pairs:
            answers = await self._within(Budget(self._dispatch.settings.hook_timeout_ms), self._link.test(pairs))
            matched = {(number, id(value)) for (number, value), yes in zip(pairs, answers, strict=False) if yes}
            positions = heard_by(lambda expression, value: (expression, id(value)) in matched)
        return positions[0] if positions else None

    async def _checked(self, result: Value) -> Value:
        beneath = [
            task.result() for task in self._left if task.done() and not task.cancelled() and not task.exception()
        ]
        if not self._ran or any(result is answer for answer in beneath):
            self._outcome = "returned"
            return result
        check = partial(shapes.checked_result, self._event, self._link.name, result, beneath)
        # A large tree takes longer to check than a decision may wait.
        checked = await asyncio.to_thread(check) if self._event == "ui.render" else check()
        if (vet := self._dispatch.vet) and self._link.is_mod:
            earlier = beneath or [shapes.EVENTS[self._event].neutral(self._received)]
            result = checked = await vetted(
                vet, self._link, steering.in_result(self._event, checked, earlier), checked, earlier[-1]
            )
        self._outcome = "returned"
        if self._link.is_mod and beneath[-1:] != [result]:
            self._dispatch.answered_by.insert(0, self._link)
        return checked

    def _came_from_beneath(self, error: Rejection) -> bool:
        """Whether the hook only let through a rejection of its `next`, which is not its fault."""
        last = self._left[-1] if self._left else None
        if last is None or not last.done() or last.cancelled() or (raised := last.exception()) is None:
            return False
        return not isinstance(raised, Rejection) or str(raised) == str(error)

    def _first_in(self, tier: str) -> int:
        if self._link.tier == "user" or tier not in TIERS[TIERS.index(self._link.tier) + 1 :]:
            raise Rejection(f"a {self._link.tier} mod cannot skip to the tier {tier}")
        return sum(TIERS.index(link.tier) < TIERS.index(tier) for link in self._dispatch.links)

    def _cancel_beneath(self) -> None:
        for task in self._left:
            task.cancel()
