"""Mods for an agent that only has hooks: each hook raises its events, and their results become the reply."""

import asyncio
import re
from collections.abc import Coroutine
from dataclasses import replace
from functools import partial

from modgate_adapter.hosts import results
from modgate_adapter.hosts.base import Answer, Hook, Host
from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.results import Outcome
from modgate_adapter.hosts.transcripts import Row
from modgate_adapter.modhost.agent_call import CallChain
from modgate_adapter.modhost.flow import Flow, is_task_notice
from modgate_adapter.modhost.models import own_model
from modgate_adapter.modhost.sessions import Announced, Sessions
from modgate_adapter.modhost.via_hooks.hook_host import HookHost
from modgate_adapter.modhost.via_hooks.pairing import SuspendedCall, Waiting
from modgate_adapter.modhost.via_hooks.twins import Twins
from modgate_adapter.modstore.abilities import CALL_EVENTS
from modgate_engine.redaction import mask_secrets

MCP_PREFIX = "mcp__modgate__"
"""How agents name the tools of `modgate mcp`."""

_COMMAND = re.compile(r"/([\w:.-]+)(?:\s+(.*))?", re.DOTALL)
_WITH_USAGE = ("turn.step", "turn.complete", "session.measure")


class HookedSession:
    def __init__(self, sessions: Sessions, flow: Flow, agent: HookHost) -> None:
        self.flow, self._sessions, self._mods, self._agent = flow, sessions, flow.mods, agent
        self._waiting, self._twins = Waiting(), Twins()
        self._prompt_id: object = None
        agent.interrupt = lambda: self._mods.spawn(self._interrupt())
        agent.own_model = partial(own_model, flow.mods)

    async def answer(self, host: Host, hook: Hook, entry: str, gate: Answer) -> Answer:
        """What the mods add to the gate's answer, which is not a deny."""
        firing, is_first = self._twins.find(hook, entry)
        if not is_first:
            return _for_twin(hook, gate, await asyncio.shield(firing.answer))
        answer = gate
        try:
            self._agent.observe(hook)
            self._mods.cwd, self.flow.transcript = hook.event.cwd, hook.transcript
            if not self._will_start(hook):
                await self._mods.start()
            answer = await self._at_moment(host, hook, gate)
            if hook.agent_id and isinstance(model := hook.payload.get("model"), str):
                await self.flow.subagent_uses(hook.agent_id, model, hook.effort)
        finally:
            firing.finish(answer)
        return answer

    def with_messages(self, answer: Answer) -> Answer:
        """Add what mods said or asked for since the last reply."""
        if not (self._agent.notices or self._agent.halt):
            return answer
        answer = replace(answer, notices=[*answer.notices, *self._agent.notices], halt=self._agent.halt)
        self._agent.notices.clear()
        self._agent.halt = ""
        return answer

    async def settle(self) -> None:
        await self._waiting.settle()

    def _will_start(self, hook: Hook) -> bool:
        """A call's chain looks for edited mods by itself. Looking again would cost as much as a mod's own hook."""
        is_plain_call = hook.moment == "before_tool" and not hook.event.tool.startswith(MCP_PREFIX)
        return hook.moment == "after_tool" or (is_plain_call and self._mods.hears("tool.call"))

    async def _at_moment(self, host: Host, hook: Hook, gate: Answer) -> Answer:
        match hook.moment:
            case "before_tool":
                answer = gate if self._agent.aborted_by else await self._before_tool(host, hook, gate)
                return await self._after_abort(gate) if self._agent.aborted_by and answer.effect != "deny" else answer
            case "after_tool":
                return self._with_appended(await self._after_tool(host, hook), hook)
            case "prompt" if hook.agent_id:  # Codex sends a subagent's task as a prompt. To mods it is none.
                self._mods.note_task(hook.agent_id, hook.event.input["prompt"])
                return gate
            case "prompt":
                self._agent.is_between_turns = False
                answer = await self._prompt(host, hook, gate)
                self._agent.is_between_turns = not self.flow.is_in_turn()
                return self._with_appended(answer, hook) if host.prompt_takes_context else answer
            case "stop":
                return await self._stop(host, hook)
            case "session_start":
                result = await self.flow.classic("SessionStart", {"source": "startup", **hook.payload})
                return Answer(context=result.get("additionalContext", []))
            case "session_end":
                await self._waiting.settle()
                await self.flow.classic("SessionEnd", hook.payload, reason=hook.text or "other")
                return Answer()
        return await self._other(hook)

    def _with_appended(self, answer: Answer, hook: Hook) -> Answer:
        if not self._agent.context or hook.agent_id or answer.effect == "deny":
            return answer
        rows, self._agent.context = self._agent.context, []
        return replace(answer, context=[*rows, *answer.context])

    async def _before_tool(self, host: Host, hook: Hook, gate: Answer) -> Answer:
        event = hook.event
        if not hook.agent_id:
            await self._replay_requests()
        if own := self._own_tool(event.tool):
            self._sessions.announced.append(Announced(self.flow, own, event, hook.agent_id, gate.effect == "ask"))
            return gate
        if not (any(map(self._mods.hears, CALL_EVENTS)) or self._mods.changed_variables or self._mods.registry.agents):
            return gate
        names = {native: name for name, native in self._mods.settings.tool_aliases.items()}
        like = _as_in_claude_code(host, hook)
        tool, arguments = like or (event.tool, event.input)
        call = SuspendedCall(
            event=event,
            tool=names.get(hook.tool_name) or self._agent.with_hyphens(tool),
            input=arguments,
            is_translated=like is not None,
            gate=gate,
            agent_id=hook.agent_id,
            host_asks="ask" in host.abilities,
            host=host,
            hook=hook,
        )
        call.outcome = asyncio.create_task(CallChain(self.flow, call).run())
        call.outcome.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            await asyncio.wait([call.released, call.outcome], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
        except asyncio.CancelledError:
            call.outcome.cancel()
            raise
        if not call.released.done():
            # These hosts cannot skip a tool and report a success, so a mod's own result arrives as a refusal.
            outcome = call.outcome.result()
            reason = "\n\n".join([outcome.text or "A mod answered this call with an empty result.", *outcome.context])
            return replace(gate, effect="deny", reason=reason)
        self._waiting.add(call)
        return call.released.result()

    async def _after_abort(self, gate: Answer) -> Answer:
        name = self._agent.aborted_by
        reason = f"The {name} mod has ended this turn. Call no more tools, and wait for the user."
        if mod := next((link for link in self._mods.links if link.name == name), None):
            await self.flow.record_denial(gate.decision, mod, "turn.abort", reason)
        return replace(gate, effect="deny", reason=reason)

    async def _interrupt(self) -> None:
        """An interrupted turn has no stop hook."""
        if (steering := self._agent.steering) and await steering.is_reachable():
            turn = self.flow.turn_id("")
            await steering.remote.interrupt()
            if turn and turn == self.flow.turn_id(""):
                self._agent.is_between_turns = True
                await self._go_on("", "aborted")

    def _own_tool(self, tool: str) -> str | None:
        """The mod's tool that an agent calls through `modgate mcp`. Some agents write `-` in a name as `_`."""
        if not tool.startswith(MCP_PREFIX):
            return None
        wanted = "mcp__" + tool.removeprefix(MCP_PREFIX)
        return next((name for name in self._mods.tools if wanted in (name, name.replace("-", "_"))), None)

    async def _after_tool(self, host: Host, hook: Hook) -> Answer:
        has_failed = await self._agent.has_failed(hook)
        ran = results.failure(results.text_of(hook.result)) if has_failed else results.success(hook.result)
        if call := self._waiting.take(hook.event):
            call.payload = hook.payload
            call.reported.set_result(ran)
            return _after_answer(host, hook, await call.outcome, has_failed)
        if self._own_tool(hook.event.tool):
            return Answer()
        await self._mods.start()
        left = await self.flow.after_tool(hook.event, hook.payload, ran)
        is_changed, context = left["result"] is not ran["result"], left.get("context", [])
        outcome = Outcome(result=left["result"], is_changed=is_changed, context=context)
        return _after_answer(host, hook, outcome, has_failed)

    async def _prompt(self, host: Host, hook: Hook, gate: Answer) -> Answer:
        text = hook.event.input["prompt"]
        joins_turn = self._joins_turn(hook)
        if self.flow.is_in_turn() and not joins_turn:  # An interrupted turn has no stop hook.
            await self._end_turn("", "aborted")
        typed = _COMMAND.fullmatch(text.strip())
        if typed and (command := self._mods.registry.command_named(typed[1])):
            running = replace(gate, effect="deny", reason=f"{command['plugin']}: /{typed[1]} is running.")
            return await self._unless_in_the_way(self._command(host, hook, gate, command["plugin"], typed), running)
        if self._agent.steering and self._agent.steering.claim(text):  # The mods heard it as it was submitted.
            await self._start_turn(text)
            return gate
        can_rewrite = "rewrite prompt" in host.abilities
        prompt = await self.flow.prompt(hook.event, hook.payload, gate.decision, can_rewrite=can_rewrite)
        if prompt.drop is not None:
            return replace(gate, effect="deny", reason=prompt.drop)
        answer = replace(gate, context=list(prompt.context))
        if prompt.is_rewritten and can_rewrite:
            answer.input = {"prompt": prompt.text}
        elif prompt.is_rewritten:
            answer.context.insert(0, f"A mod rewrote the user's prompt. Act on this text in its place:\n{prompt.text}")
            self._agent.notices.append(f"modgate: a mod rewrote your prompt. {host.name} sends both versions.")
        if not joins_turn:
            await self._start_turn(prompt.text)
        return answer

    def _joins_turn(self, hook: Hook) -> bool:
        """Claude Code sends a task's notice under the running turn's `prompt_id`."""
        earlier, self._prompt_id = self._prompt_id, hook.payload.get("prompt_id")
        return self.flow.is_in_turn() and earlier == self._prompt_id and is_task_notice(hook.event)

    async def _command(self, host: Host, hook: Hook, gate: Answer, mod: str, typed: re.Match[str]) -> Answer:
        """A prompt that the command submits takes the typed one's place. Otherwise no turn starts."""
        waiting = len(self._agent.prompts)
        can_send = host.prompt_takes_context and "$.prompt.submit" in self._agent.abilities
        said = (await self._mods.run_command(typed[1], typed[2] or "")).get("text")
        is_submitting = partial(self._mods.is_calling, mod, "prompt.submit")
        text = await self._agent.await_prompts(mod, waiting, is_submitting) if can_send else ""
        if not text or (self._agent.is_between_turns and await self._agent.starts_turn_with(text)):
            return replace(gate, effect="deny", reason=f"{mod}: {said or 'done'}")
        if said:
            self._mods.notes.add(mod, "notice", said)
        # The typed line reaches the model too, so the mods get their say on it.
        can_rewrite = "rewrite prompt" in host.abilities
        line = await self.flow.prompt(hook.event, hook.payload, gate.decision, can_rewrite=can_rewrite)
        if reason := line.drop or await self.flow.objection_to_rewrite(hook.event, text):
            return replace(gate, effect="deny", reason=reason)
        await self._start_turn(text)
        in_its_place = f"A mod ran the user's command /{typed[1]}. Act on this text in its place:\n{text}"
        rewrite = {"prompt": line.text} if line.is_rewritten and can_rewrite else None
        return replace(gate, input=rewrite, context=[in_its_place, *line.context])

    async def _stop(self, host: Host, hook: Hook) -> Answer:
        await self._waiting.settle(hook.agent_id)
        if self._agent.aborted_by:
            return await self._unless_in_the_way(self._go_on(hook.text, "aborted"), Answer())
        fields = {"stop_hook_active": False, **hook.payload}
        result = await self.flow.classic("Stop", fields, last_assistant_message=hook.text)
        if result.get("block") and not result.get("preventContinuation") and "continue" in host.abilities:
            return Answer(effect="deny", reason=result["block"])
        return await self._unless_in_the_way(self._go_on(hook.text, "answer"), Answer())

    async def _unless_in_the_way(self, work: Coroutine[object, None, Answer], otherwise: Answer) -> Answer:
        if (steering := self._agent.steering) is None:
            return await work
        running = self._mods.spawn(work)
        answer = await steering.unless_in_the_way(running, otherwise)
        if not running.done():
            self._agent.is_between_turns = True
            running.add_done_callback(self._show_late_answer)
        return answer

    def _show_late_answer(self, work: "asyncio.Task[Answer]") -> None:
        if not work.cancelled() and not work.exception() and work.result().reason:
            self._mods.notes.add("modgate", "log", mask_secrets(work.result().reason))

    async def _go_on(self, answer: str, reason: str) -> Answer:
        """End the turn, and start the one that mods have submitted a prompt for, if there is one."""
        await self._end_turn(answer, reason)
        was_let_go, self._agent.is_between_turns = self._agent.is_between_turns, not self.flow.is_in_turn()
        if not (text := self._agent.take_prompts()) or (was_let_go and await self._agent.starts_turn_with(text)):
            return Answer()
        await self._start_turn(text)
        return Answer(effect="deny", reason=text)

    async def _other(self, hook: Hook) -> Answer:
        result = await self.flow.classic(hook.name, hook.payload)
        reason, decision = result.get("block"), result.get("decision")
        if hook.name == "PermissionRequest" and isinstance(decision, dict) and decision.get("behavior") == "deny":
            reason = str(decision.get("message") or "A mod denied this call.")
        elif reason is None:
            reason = await self._follow(hook)
        context = result.get("additionalContext", [])
        return Answer(context=context) if reason is None else Answer(effect="deny", reason=reason)

    async def _follow(self, hook: Hook) -> str | None:
        """Raise the event of which a further hook is the sign. Gives a reason if a mod holds the agent back."""
        if hook.name == "PreCompact":
            return await self._compact(hook)
        if hook.name == "PermissionRequest":
            await self.flow.await_permission(str(hook.payload.get("tool_name") or ""))
        elif hook.name == "StopFailure":
            await self._end_turn("", "error")
            self._agent.is_between_turns = True
        elif hook.name == "Interrupt" and not hook.agent_id and not self._agent.aborted_by:
            self._agent.is_between_turns = True
            # The agent gives this hook less time than mods have.
            await asyncio.shield(self._mods.spawn(self._end_turn("", "aborted")))
        elif hook.name == "SubagentStart" and hook.agent_id:
            await self.flow.start_turn("", hook.agent_id, str(hook.payload.get("agent_type") or ""))
        elif hook.name == "SubagentStop" and self.flow.is_in_turn(hook.agent_id) and hook.agent_id:
            await self._waiting.settle(hook.agent_id)
            await self.flow.complete_turn(hook.text, "answer", agent_id=hook.agent_id)
        return None

    async def _compact(self, hook: Hook) -> str | None:
        if not self._mods.hears("session.compact"):
            return None
        transcript = await self._agent.transcript()
        messages = list(transcript.messages) if transcript else []
        is_for_mod = self._agent.steering and self._agent.steering.is_compacting
        fields = {"trigger": "plugin" if is_for_mod else hook.payload.get("trigger", "auto"), "messages": messages}
        if instructions := hook.payload.get("custom_instructions"):
            fields["instructions"] = instructions
        result = await self._mods.raise_event("session.compact", fields)
        if len(result.get("messages", messages)) != len(messages):
            self._agent.notices.append(
                f"modgate: {self._agent.name} compacts by itself; a mod's messages are not used."
            )
        return result.get("skip")

    async def _start_turn(self, text: str) -> None:
        self._agent.aborted_by, self._agent.is_between_turns = "", False
        if self._wants_usage():
            await self._agent.mark_turn_start()
        await self.flow.start_turn(text)

    async def _end_turn(self, answer: str, reason: str) -> None:
        turn = self.flow.turn_id("")

        def is_outdated() -> bool:
            """An interrupt has several signs, and another may end the turn while this one waits."""
            return reason == "aborted" and (not turn or turn != self.flow.turn_id(""))

        await self._waiting.settle("")
        if is_outdated():
            return
        self._agent.aborted_by = ""
        self._sessions.forget_announced(self.flow)
        read = self._agent.finished_transcript if reason == "answer" else self._agent.transcript
        usage = None
        if self._wants_usage() and (transcript := await read()):
            await self._replay_requests()
            tokens = transcript.tokens_since(self._agent.requests_before_turn)
            usage = {**tokens, "model": transcript.model} if tokens else None
            answer = answer or transcript.answer or ""
        if is_outdated():
            return
        if line := await self.flow.complete_turn(answer, reason, usage):
            self._agent.notices.append(line)

    async def _replay_requests(self) -> None:
        """Raise `turn.step` for the turn's requests before the latest, whose figures may still grow."""
        if self._mods.hears("turn.step") and self.flow.is_in_turn() and (transcript := await self._agent.transcript()):
            finished = list(transcript.requests.values())[self._agent.requests_replayed : -1]
            self._agent.requests_replayed += len(finished)
            for tokens in finished:
                await self._mods.derived.replay_request(self.flow.turn_id(""), {**tokens, "model": transcript.model})

    def _wants_usage(self) -> bool:
        is_hooked = any(link.hooks_for(event) for link in self._mods.links for event in _WITH_USAGE)
        return is_hooked or bool(self._mods.settings.prices)


def _as_in_claude_code(host: Host, hook: Hook) -> tuple[str, Row] | None:
    translate = for_mods(host.name).shown_as.get(hook.tool_name)
    try:
        return translate(hook.event.input) if translate else None
    except (LookupError, TypeError):  # A model can write broken arguments.
        return None


def withholding(hook: Hook, message: str) -> Answer:
    """The reply to an after hook that keeps the tool's result from the model."""
    return Answer(result=results.withheld(hook.event, hook.result, message))


def _after_answer(host: Host, hook: Hook, outcome: Outcome, has_failed: bool) -> Answer:
    tool = hook.event.tool
    answer = Answer(context=outcome.context)
    if outcome.deny is not None:
        answer = withholding(hook, f"{tool} ran, and a plugin withheld its result: {outcome.deny}")
    elif outcome.is_changed:
        answer.result = results.fitted(hook.event, outcome.result, hook.result)
    if answer.result is not None and has_failed and not hook.failed:  # The new text replaces the exit status too.
        answer.context = ["The command exited with an error.", *answer.context]
    if answer.result is not None and not _takes_result(host, hook):
        notice = f"modgate: a mod changed this {tool} result, but {host.title} may show the model the original too."
        added = f"A mod replaced the result of this call with:\n{results.text_of(answer.result)}"
        return replace(answer, context=[added, *answer.context], notices=[notice])
    return answer


def _takes_result(host: Host, hook: Hook) -> bool:
    """A host with a hook of its own for failures only reads context there."""
    return "rewrite result" in host.abilities and not hook.name.endswith("Failure")


def _for_twin(hook: Hook, gate: Answer, first: Answer) -> Answer:
    """The same decision, without repeating what the first reply told the model or the user."""
    if hook.moment == "stop":
        return gate
    stricter = gate if first.effect == "pass" else first
    return Answer(effect=stricter.effect, reason=stricter.reason, input=first.input, result=first.result)
