"""One mod in one agent session: its realm, and the link that runs its hooks there."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

from modgate_engine.errors import ModgateError
from modgate_engine.mods.dispatch.dispatcher import Dispatcher
from modgate_engine.mods.dispatch.links import Emit, Hook, Link, Origin, Run
from modgate_engine.mods.errors import ModError, Rejection
from modgate_engine.mods.loading.manifest import Manifest
from modgate_engine.mods.sandbox.process import Sandbox
from modgate_engine.mods.sandbox.realm import Message, Realm, RealmLost, Thrown
from modgate_engine.mods.spec import shapes, support, trees
from modgate_engine.mods.types import (
    Object,
    Tier,
    Value,
)

MAX_HOOKS = 1000
MAX_DEPTH_OF_CALLS = 32

_START_SECONDS = 10
_TRIES_TO_LOAD = 3
_REMEMBERED_RUNS = 256
_CALL_SECONDS = {"ui.render": 30, "tool.list": 30, "plugin.register": 10, "tool.call": 1200, "tool.run": 1200}
"""How long a hook's `$` calls may take in all, where there is a limit."""


@dataclass(frozen=True)
class Plan:
    """All that a mod is loaded from. When its plan changes, it is loaded anew."""

    manifest: Manifest
    sandbox: Sandbox
    options: Object
    tier: Tier = "user"
    required: bool = False


@dataclass(frozen=True)
class Request:
    """A call of a `$` member, as a mod's realm sends it."""

    mod: "Mod"
    member: str
    args: list[Value]
    origin: Origin
    inside: str
    """The event of the hook that is making the call. It is empty in a timer or an element's handler."""
    emit: Emit | None


class Owner(Dispatcher):
    """The session that a mod is loaded in."""

    is_strict = False
    """Whether mods are held to what Claude Code takes. Otherwise they may also do what DeepSeek's bridge takes."""

    @abstractmethod
    async def answer(self, request: Request) -> Value:
        """What the mod's call resolves. Raises Rejection."""

    @abstractmethod
    def client_changed(self, mod: "Mod") -> None:
        """One of the mod's `Client` elements wants to be drawn again."""


class Mod(Link):
    def __init__(self, session: Owner, plan: Plan) -> None:
        super().__init__(plan.manifest.name, plan.tier, plan.required)
        self.session, self.plan = session, plan
        self.realm = Realm(plan.sandbox, self, 0)
        self.has_started = False
        """Whether this realm has heard `session.start`."""
        self.restarts = 0
        self.turn_at_gate = asyncio.Lock()
        self.processes = asyncio.Semaphore(16)
        self._registered: list[Hook] = []
        self._mistakes: list[str] = []
        self._is_loaded = False
        self._is_unloaded = False
        self._restarting: asyncio.Task[None] | None = None
        self._runs: dict[int, Run] = {}
        self._origins: dict[int, Origin] = {}
        self._last_run = 0
        self._calls_under_way: list[str] = []
        self._wants_trace = plan.sandbox.sources.mention("trace")
        says_task, says_agent = (plan.sandbox.sources.mention(f"[\"'`]{name}[\"'`]") for name in ("Task", "Agent"))
        self._says_task = says_task and not says_agent and not session.is_strict
        """The bridge and older releases of Claude Code call the subagent tool `Task`, and so does this mod."""

    @property
    def is_in_hook(self) -> bool:
        return bool(self._runs)

    async def is_calling(self, member: str) -> bool:
        """Whether a call of `$.member` is under way, once the realm has acted on all that it was sent."""
        with suppress(RealmLost):
            await self.realm.request("ping")
        return member in self._calls_under_way

    async def load(self, tries: int = _TRIES_TO_LOAD) -> None:
        """Import the module in a fresh realm and run `register`. Raises ModError."""
        seconds = self.session.settings.hook_timeout_ms / 1000
        self.realm = Realm(self.plan.sandbox, self, seconds + _START_SECONDS)
        self._registered, self._mistakes, self._is_loaded = [], [], False
        try:
            await self.realm.open()
            async with asyncio.timeout(_START_SECONDS):
                await self.realm.request("ping")
            async with asyncio.timeout(seconds + 1):
                root, known = str(self.plan.manifest.root), None if self.session.is_strict else trees.CONTAINER_PROPS
                await self.realm.request("import", name=self.name, root=root, nouns=support.NOUNS, knownProps=known)
                await self._register()
        except TimeoutError:
            self.realm.patience = 0
            self._mistakes.append("it took too long to load")
        except Thrown as error:
            self._mistakes.append(f"{error.name}: {error}{f' ({error.place})' if error.place else ''}")
        except RealmLost as error:
            # A mod that does not load is skipped until it changes, and its process may have been killed from outside.
            if tries > 1 and str(error).startswith("died") and not self._is_unloaded:
                self.realm.close()
                await self.load(tries - 1)
                return
            self._mistakes.append(f"it {error}")
        except asyncio.CancelledError:
            self.realm.close()
            raise
        if self._mistakes or self._is_unloaded:
            self.realm.close()
            raise ModError(f"{self.name}: hooks module did not load: {[*self._mistakes, 'it was unloaded'][0]}")
        self.realm.patience = seconds
        self._is_loaded = True
        self.set_hooks(self._registered)

    async def _register(self) -> None:
        await self.realm.request("register", options=self.plan.options)

    def unload(self) -> None:
        self._is_unloaded = True
        self.set_hooks([])
        self.realm.close()

    async def ready(self) -> None:
        """Start afresh if the realm was lost."""
        if self._restarting is None and not await self.realm.is_alive() and not self._is_unloaded:
            self._restarting = self._restarting or self.session.spawn(self._restart())
        if self._restarting is not None:
            await asyncio.wait([self._restarting])
        if self.realm.why_lost:
            raise RealmLost(f"cannot run: the mod {self.realm.why_lost}")

    async def _restart(self) -> None:
        self.restarts += 1
        try:
            await self.load()
            self.has_started = False
        except ModError as error:
            self.session.notes.report(self.name, "restart", str(error))
        finally:
            self._restarting = None

    async def test(self, pairs: Sequence[tuple[int, Value]]) -> Sequence[bool]:
        answers = await self.realm.request("test", pairs=pairs)
        return answers if isinstance(answers, list) else []

    async def invoke(self, run: Run) -> Value:
        if run.event == "engine.create" and run.hook.pattern != run.event:
            return await run.next(run, run.e, None, None)  # Only a hook that names the event can extend `$`.
        self._last_run = number = self._last_run + 1
        self._runs[number] = run
        self._origins[number] = Origin(self.name, self.tier, run.origin.causes | {run.hook}, run.origin.reads)
        abort = partial(self.realm.notify, "abort", run=number)
        run.signal.listeners.add(abort)
        e = _renamed(run.e, "Agent", "Task") if self._says_task else run.e
        fields = {"run": number, "index": run.hook.index, "event": run.event, "e": e, "budgetMs": run.budget.ms}
        origin = {"plugin": run.origin.plugin, "tier": run.origin.tier}
        try:
            return await self.realm.request(
                "hook", **fields, origin=origin, failure=run.failure, isStream=run.event in shapes.STREAMS
            )
        except asyncio.CancelledError:
            abort()
            raise
        finally:
            run.signal.listeners.discard(abort)
            del self._runs[number]
            # Work that the hook did not await may still call `$`. Neither this mod nor the hook's causes hear that.
            del self._origins[number]
            self._origins[number] = Origin(self.name, self.tier, run.origin.causes | {self})
            if len(self._origins) > len(self._runs) + _REMEMBERED_RUNS:
                del self._origins[next(old for old in self._origins if old not in self._runs)]

    def overran(self) -> None:
        self.realm.suspect()

    def lost(self, why: str) -> None:
        if self._is_loaded:
            self.session.notes.report(
                self.name, why, f"{self.name} {why}, so it was stopped. It restarts when next needed."
            )

    def hear(self, message: Message) -> None:
        match message["op"]:
            case "on":
                self._add_hook(str(message["pattern"]), message["matcher"])
            case "catch":
                self._registered[message["index"]].has_handler = True
            case "tell":
                self.realm.spawn(self._tell(message))
            case "client":
                self.session.client_changed(self)
            case "console":
                self.session.notes.add(self.name, "debug", str(message["text"]))
            case "stray":
                self.session.notes.report(self.name, "stray", f"{self.name} left an error uncaught: {Thrown(message)}")

    async def answer(self, message: Message) -> Value:
        run = self._runs.get(message.get("run", 0))
        emit = partial(self.send_chunk, message["id"])
        if message["op"] == "call":
            self._calls_under_way.append(member := str(message["member"]))
            try:
                return await self._call(message, run, emit)
            finally:
                self._calls_under_way.remove(member)
        if run is None:
            raise Rejection("next() was called after the hook had ended")
        if message["op"] == "yield":
            with run.budget.paused():
                return await run.emit(message["chunk"]) if run.emit else None
        is_stream = run.event in shapes.STREAMS
        passed = message.get("e", run.e)
        if self._says_task and isinstance(run.e, dict) and run.e.get("tool") == "Agent":
            passed = _renamed(passed, "Task", "Agent")
        result = await run.next(run, passed, message.get("tier") or None, emit if is_stream else None)
        if self._wants_trace:
            self.realm.notify("trace", run=message["run"], trace=run.trace)
        return result

    async def send_chunk(self, request: int, chunk: Value) -> None:
        await self.realm.request("chunk", target=request, chunk=chunk)

    def _add_hook(self, pattern: str, matcher: Value) -> None:
        if len(self._registered) >= MAX_HOOKS or not isinstance(matcher, dict | None):
            raise ValueError(f"more than {MAX_HOOKS} hooks")
        mistake = support.pattern_mistake(pattern)
        if matcher is None and any(hook.pattern == pattern and hook.matcher is None for hook in self._registered):
            mistake = f'on("{pattern}") is registered twice without a matcher'
        # The realm numbers its hooks as we do, so a refused one keeps its place.
        self._registered.append(Hook(len(self._registered), "" if mistake else pattern, matcher))
        if mistake:
            self._refuse_hook(mistake)
        if self._is_loaded:
            self.set_hooks(self._registered)

    def _refuse_hook(self, mistake: str) -> None:
        self._mistakes.append(mistake)
        if self._is_loaded:
            self.session.notes.report(self.name, "on", f"{self.name}: {mistake}")

    async def _call(self, message: Message, run: Run | None, emit: Emit | None) -> Value:
        member = str(message["member"])
        origin = self._origins.get(message.get("run", 0)) or Origin(self.name, self.tier, frozenset({self}))
        if len(origin.causes) > MAX_DEPTH_OF_CALLS:
            raise Rejection(f"{self.name}: $.{member}: more than {MAX_DEPTH_OF_CALLS} calls led to this one")
        request = Request(self, member, list(message["args"]), origin, run.event if run else "", emit)
        if run is None or member in ("clock.sleep", "clock.after", "clock.every"):
            return await self.session.answer(request)
        seconds = _CALL_SECONDS.get(run.event)
        try:
            with run.budget.paused(), run.calls.running():
                async with asyncio.timeout(seconds - run.calls.seconds) if seconds else nullcontext():
                    return await self.session.answer(request)
        except TimeoutError:
            raise Rejection(f"{self.name}: $.{member}: a {run.event} hook's calls get {seconds} s in all") from None

    async def _tell(self, message: Message) -> None:
        """A call that the mod does not wait for, so its refusal can only be logged."""
        try:
            await self._call(message, None, None)
        except (ModgateError, LookupError, TypeError) as error:
            self.session.notes.add(self.name, "debug", str(error))


def _renamed(e: Value, old: str, new: str) -> Value:
    return e | {"tool": new} if isinstance(e, dict) and e.get("tool") == old else e
