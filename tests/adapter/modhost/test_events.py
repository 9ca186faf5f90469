"""Sessions, prompts and turns on agents that only have hooks."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.adapter.modhost.hooks import TOKEN, Hooked, records
from tests.engine.mods.world import eventually


def test_events_come_in_claude_codes_order(use_mods, claude, project):
    names = "session.start session.measure session.end prompt.submit turn.start turn.complete tool.call tool.check"
    use_mods(
        listen="const note = async ($, e, next) => {"
        "  await $.store.set('heard', [...(await $.store.get('heard')) ?? [], next.event]); return next(e) }\n"
        + "".join(f"on('{name}', note)\n" for name in [*names.split(), "classic.*"]),
    )
    claude.hook("SessionStart", source="startup")
    claude.prompt("hi")
    claude.before("ls")
    claude.after("a")
    claude.stop()
    claude.hook("SessionEnd", reason="logout")
    use_mods(listen="on('prompt.submit', async $ => ({drop: (await $.store.get('heard')).join(' ')}))")
    assert Hooked(project).prompt("hi")["reason"].split() == [
        *("session.start", "classic.SessionStart", "prompt.submit", "classic.UserPromptSubmit", "turn.start"),
        *("tool.call", "classic.PreToolUse", "tool.check", "classic.PostToolUse", "classic.PostToolBatch"),
        *("classic.Stop", "classic.MessageDisplay", "turn.complete", "session.measure"),
        *("classic.SessionEnd", "session.end"),
    ]


def test_prompts_are_dropped_given_context_and_rewritten(use_mods, claude):
    use_mods(
        prompts="""
        on('session.start', async ($, e, next) => (await $.command.register({name: 'greet'}), next(e)))
        on('command.run', ($, e) => ({text: `hello ${e.args}`}))
        on('classic.SessionStart', () => ({additionalContext: ['Welcome.']}))
        on('prompt.submit', ($, e, next) => {
            if (e.text === 'rude') return {drop: 'Be kind.'}
            return next(e.text === 'typo' ? {...e, text: 'fixed'} : {...e, context: ['On main.']})
        })"""
    )
    assert claude.hook("SessionStart")["additionalContext"] == "Welcome."
    assert claude.prompt("rude") == {"decision": "block", "reason": "Be kind."}
    assert claude.prompt("hi")["additionalContext"] == "On main."
    rewritten = claude.prompt("typo")
    assert rewritten["additionalContext"].endswith("\nfixed")
    assert "sends both versions" in rewritten["systemMessage"]
    assert claude.prompt("/greet you") == {"decision": "block", "reason": "prompts: hello you"}


def test_mods_send_the_agent_on_and_end_its_turn(use_mods, claude):
    use_mods(
        driver="""
        on('classic.Stop', ($, e, next) => e.last_assistant_message === 'half' ? {block: 'Finish it.'} : next(e))
        on('turn.complete', async ($, e) => {
            if (e.answer === 'more') await $.prompt.submit({text: 'Run the tests.'})
            return {text: `${e.reason} in turn ${await $.session.turns()}`}
        })
        on('tool.call', async ($, e, next) => (await $.turn.abort({turnId: ''}), next(e)))"""
    )
    claude.prompt("hi")
    assert claude.stop("half") == {"decision": "block", "reason": "Finish it."}
    assert claude.stop("more")["reason"] == 'Message from the "driver" mod:\nRun the tests.'
    assert claude.stop() == {"systemMessage": "answer in turn 2"}
    claude.prompt("interrupted")
    assert claude.prompt("again") == {"systemMessage": "aborted in turn 3"}
    assert claude.before("ls")["continue"] is False


def test_further_hooks_reach_mods_but_cannot_approve(use_mods, claude):
    use_mods(
        other="""
        on('session.compact', {trigger: 'auto'}, () => ({skip: 'Not now.'}))
        on('classic.PermissionRequest', ($, e) => ({decision: {behavior: e.tool_name, message: 'No.'}}))
        on('turn.complete', ($, e, next) => ($.ui.log(`${e.agentId}: ${e.answer}`), next(e)))
        on('tool.call', ($, e) => ({deny: `from ${e.agentId}`}))"""
    )
    assert claude.hook("PreCompact", trigger="auto") == {"decision": "block", "reason": "Not now."}
    assert claude.hook("PreCompact", trigger="manual") == {}
    assert claude.hook("PermissionRequest", tool_name="allow") == {}
    assert claude.hook("PermissionRequest", tool_name="deny")["decision"] == {"behavior": "deny", "message": "No."}
    claude.fields["agent_id"] = "a1"
    claude.hook("SubagentStart")
    assert claude.before("ls")["permissionDecisionReason"] == "from a1"
    assert claude.hook("SubagentStop", last_assistant_message="found") == {"systemMessage": "other: a1: found"}


def test_settings_come_without_secrets_and_a_gap_names_the_host(use_mods, claude, home, project):
    for folder, settings in ((home, {"model": "a", "env": {"GITHUB_TOKEN": TOKEN}}), (project, {"model": "b"})):
        (folder / ".claude").mkdir()
        (folder / ".claude/settings.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    use_mods(
        reader="""on('prompt.submit', async $ => ({drop: JSON.stringify([
            await $.settings.read().catch(error => error.message),
            await $.agent.spawn({prompt: 'hi'}).catch(error => error.message),
        ])}))"""
    )
    reply = claude.prompt("hi")
    assert "reader called $.agent.spawn, which claude-code cannot serve" in reply["systemMessage"]
    assert "systemMessage" not in claude.prompt("again")
    settings, gap = json.loads(reply["reason"])
    assert settings == {"model": "b", "env": {"GITHUB_TOKEN": "[redacted]"}}
    assert "claude-code" in gap
    settings, gap = json.loads(Hooked(project, "codex").prompt("hi")["reason"])
    assert settings == {}
    assert "codex" in gap


def test_a_mod_that_only_watches_steps_gets_their_usage(use_mods, project):
    use_mods(
        meter="""on('turn.step', async function* ($, e, next) {
            const step = yield* next(e)
            $.ui.log(`${step.usage.output_tokens} tokens`)
            return step
        })"""
    )
    transcript = project / "transcript.jsonl"
    claude = Hooked(project, transcript_path=str(transcript))
    claude.prompt("hi")
    reply = {"id": "m1", "model": "m", "content": "done", "usage": {"output_tokens": 5}}
    transcript.write_text(json.dumps({"type": "assistant", "message": reply}) + "\n")
    assert claude.stop() == {"systemMessage": "meter: 5 tokens"}


def test_a_turn_that_is_written_only_after_the_stop_hook_began_is_waited_for(use_mods, project):
    use_mods(meter="on('turn.complete', ($, e, next) => ($.ui.log(`${e.usage?.output_tokens}`), next(e)))")
    transcript = project / "transcript.jsonl"
    claude = Hooked(project, transcript_path=str(transcript))

    def write(tokens):
        reply = {"id": f"m{tokens}", "model": "m", "content": "done", "usage": {"output_tokens": tokens}}
        with transcript.open("a") as file:
            print(json.dumps({"type": "assistant", "message": reply}), file=file)

    for tokens in (5, 7):
        claude.prompt(f"turn {tokens}")
        threading.Timer(0.3, write, [tokens]).start()
        assert claude.hook("Stop", last_assistant_message=f"{tokens}") == {"systemMessage": f"meter: {tokens}"}


def test_a_step_has_the_model_and_the_effort_that_the_last_hook_named(use_mods, claude):
    use_mods(
        meter="""on('turn.step', async function* ($, e, next) {
            $.ui.log(`${e.model} ${e.effort}`)
            return yield* next(e)
        })"""
    )
    assert claude.hook("Stop", model="large", effort={"level": "high"}) == {"systemMessage": "meter: large high"}
    assert claude.hook("Stop", model="small") == {"systemMessage": "meter: small undefined"}


def test_a_prompt_that_a_command_submits_takes_the_typed_ones_place(use_mods, claude):
    use_mods(
        asker="""on('session.start', async ($, e, next) => (await $.command.register({name: 'ask'}), next(e)))
        on('command.run', ($, e) => {
            if (e.args) $.clock.after(0, () => $.prompt.submit({text: `Explain ${e.args}.`, asUser: true}))
            return {text: 'Noted.'}
        })"""
    )
    assert claude.prompt("/ask") == {"decision": "block", "reason": "asker: Noted."}
    reply = claude.prompt("/ask tides")
    assert "decision" not in reply and reply["additionalContext"].endswith("\nExplain tides.")
    assert reply["systemMessage"] == "asker: Noted."
    assert claude.stop() == {}


ASKER = """on('session.start', async ($, e, next) => (await $.command.register({name: 'ask'}), next(e)))
on('command.run', ($, e) => {
    $.clock.after(0, () => $.prompt.submit({text: `Explain ${e.args}.`, asUser: true}))
    return {text: 'TOKEN'}
})""".replace("TOKEN", TOKEN)


def test_a_line_that_a_command_sends_on_passes_the_mods_and_the_gate(use_mods, claude):
    use_mods(
        asker=ASKER,
        guard="on('prompt.submit', ($, e, next) => e.text === '/ask plans' ? {drop: 'Not that.'} : next(e))",
    )
    assert claude.prompt("/ask plans")["reason"] == "Not that."
    assert claude.prompt("/ask tides")["systemMessage"] == "asker: [redacted:github-token]"
    assert [record.stage for record in records()].count("rewrite") == 1


def test_a_commands_prompt_is_awaited_while_it_passes_slow_mods(use_mods, claude):
    use_mods(slow="on('prompt.submit', async ($, e, next) => (await $.clock.sleep(500), next(e)))", asker=ASKER)
    assert claude.prompt("/ask tides")["additionalContext"].endswith("\nExplain tides.")


def test_another_mods_prompt_does_not_send_a_command_to_the_model(use_mods, claude):
    use_mods(
        other="""on('command.run', ($, e, next) => {
            $.clock.after(0, () => $.prompt.submit({text: 'Later.', asUser: true}))
            return next(e)
        })""",
        notes="""on('session.start', async ($, e, next) => (await $.command.register({name: 'note'}), next(e)))
        on('command.run', () => ({text: 'Kept.'}))""",
    )
    assert claude.prompt("/note private") == {"decision": "block", "reason": "notes: Kept."}
    assert eventually(lambda: claude.stop().get("reason")) == "Later."


def test_a_host_that_takes_no_context_with_a_prompt_does_not_get_the_command(use_mods, project):
    use_mods(asker=ASKER)
    cursor = Hooked(project, "cursor", conversation_id="one", workspace_roots=[str(project)])
    assert cursor.hook("beforeSubmitPrompt", prompt="/ask tides")["continue"] is False


def test_a_mod_whose_name_speaks_of_secrets_is_heard_whole(use_mods, claude):
    use_mods(secret_hider="on('turn.start', ($, e, next) => ($.ui.log('secret: hid 2 values'), next(e)))")
    assert claude.prompt("hi") == {"systemMessage": "secret-hider: secret: hid 2 values"}


def test_the_line_under_an_answer_is_masked(use_mods, claude):
    use_mods(leaky=f"on('turn.complete', () => ({{text: '{TOKEN}'}}))")
    assert claude.stop() == {"systemMessage": "[redacted:github-token]"}


def test_the_notice_of_a_background_task_does_not_end_the_running_turn(use_mods, claude):
    use_mods(watch="on('turn.complete', ($, e, next) => ($.ui.log(e.reason), next(e)))")
    claude.hook("UserPromptSubmit", prompt="hi", prompt_id="one")
    assert claude.hook("UserPromptSubmit", prompt="<task-notification>a", prompt_id="one") == {}
    after_interrupt = claude.hook("UserPromptSubmit", prompt="<task-notification>b", prompt_id="two")
    assert after_interrupt == {"systemMessage": "watch: aborted"}


def test_an_interrupt_that_a_slow_mod_holds_up_does_not_end_the_next_turn(use_mods, project):
    use_mods(
        watch="""on('tool.call', async ($, e, next) => {
            const ran = await next(e)
            await $.fs.write('held', '')
            while (!(await $.fs.exists('go'))) await $.process.run(['sleep', '0.1'])
            return ran
        })
        const heard = []
        on('turn.complete', ($, e) => ({text: (heard.push(e.reason), heard.join())}))"""
    )
    codex = Hooked(project, "codex")
    codex.prompt("one")
    codex.before("ls")
    with ThreadPoolExecutor() as pool:
        interrupted = pool.submit(codex.hook, "Interrupt")
        eventually((project / "held").exists)
        codex.prompt("two")
        (project / "go").touch()
        interrupted.result()
    assert codex.stop() == {"systemMessage": "aborted,answer"}


def test_a_subagents_task_is_no_prompt_for_mods(use_mods, project):
    use_mods(
        watch="""on('session.start', async ($, e, next) => (await $.command.register({name: 'greet'}), next(e)))
        on('prompt.submit', ($, e, next) => (e.text === 'hi' ? next(e) : {drop: 'Heard.'}))
        on('turn.complete', ($, e, next) => ($.ui.log(e.reason), next(e)))"""
    )
    codex = Hooked(project, "codex")
    codex.prompt("hi")
    assert codex.hook("UserPromptSubmit", prompt="/greet", agent_id="a") == {}


def test_an_agent_that_no_hook_can_halt_has_the_rest_of_an_aborted_turn_denied(use_mods, project):
    use_mods(
        brake="""
        on('tool.call', {command: 'date'}, async ($, e, next) => (await $.turn.abort({turnId: ''}), next(e)))
        on('classic.Stop', () => ({block: 'Go on.'}))
        on('turn.complete', ($, e) => ({text: e.reason}))"""
    )
    codex = Hooked(project, "codex")
    codex.prompt("hi")
    for reply in (codex.before("date"), codex.before("ls")):
        assert "brake mod has ended this turn" in reply["permissionDecisionReason"] and "continue" not in reply
    assert codex.stop() == {"systemMessage": "aborted"}
    codex.prompt("again")
    assert codex.before("ls") == {}
    stopped = [one.summary for one in records() if one.mod and one.delivered == "deny" and one.mod.call == "turn.abort"]
    assert stopped == ["date", "ls"]


def test_a_guard_sees_the_typed_prompt_where_the_agent_sends_it_despite_a_rewrite(use_mods, project):
    use_mods(
        masks="""on('prompt.submit', ($, e, next) => next({...e, text: e.text.replace('Ada', 'NAME')}))
        on('classic.UserPromptSubmit', ($, e, next) => e.prompt.includes('Ada') ? {block: 'It names Ada.'} : next(e))"""
    )
    reply = Hooked(project, "codex").prompt("Greet Ada.")
    assert reply["decision"] == "block" and "It names Ada." in reply["reason"]
