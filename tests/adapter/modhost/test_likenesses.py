"""What mods expect of Claude Code, made from the like of it in the real Codex."""

import json

import pytest

from modgate_adapter.modhost.file_results import file_result
from tests.adapter.modhost.hooks import Hooked, Plugin
from tests.agents.recipes import call
from tests.credentials import MADE_UP

HEAR = """
    const heard = []
    on('tool.call', {tool: 'TodoWrite'}, ($, e, next) => (heard.push(e.todos), next(e)))
    on('classic.PostToolBatch', ($, e, next) => (heard.push(e.tool_calls[0].tool_name), next(e)))
    on('session.state', ($, e, next) => (heard.push(e.status), next(e)))
    on('turn.step', async function* ($, e, next) {
        const step = yield* next(e)
        heard.push([e.index, step.stopReason, step.usage.output_tokens])
        return step
    })
    on('session.measure', ($, e, next) => $.fs.write('heard.json', JSON.stringify([e.cost, heard])).then(() => next(e)))
"""


def test_plans_requests_states_and_the_cost(agent, use_mods, project):
    use_mods('[mods.prices."gpt-5.5"]\ninput = 1000000\noutput = 2000000', hear=HEAR)
    codex = agent("codex").install().trust_hooks()
    plan = call("update_plan", plan=[{"step": "Look", "status": "in_progress"}])
    run = codex.run([plan, codex.shell("true")], options=["--config=tools.update_plan.enabled=true"])
    cost, heard = json.loads((project / "heard.json").read_text())
    assert cost == {"usd": 9}, run
    assert [{"content": "Look", "activeForm": "Look", "status": "in_progress"}] in heard, run
    assert [one for one in heard if isinstance(one, str)] == ["busy", "TodoWrite", "Bash", "idle"]
    steps = [one for one in heard if isinstance(one[0], int)]
    assert steps == [[0, "tool_use", 1], [1, "tool_use", 1], [2, "end_turn", 1]]


@pytest.mark.parametrize(
    ("session_model", "settings", "chosen"),
    [
        ("gpt-5.5", "", "luna"),
        ("another-providers", "", None),
        ("another-providers", '[mods.agent_models.codex]\nhaiku = "small"', "small"),
        ("gpt-5.5", '[mods.agent_models.codex]\nhaiku = ""', None),
    ],
)
def test_a_subagent_gets_the_like_of_claudes_model(program, use_mods, project, session_model, settings, chosen):
    program("codex")
    use_mods(settings, router="on('agent.spawn', ($, e, next) => next({...e, model: 'haiku'}))")
    spawn = {"tool_name": "spawn_agent", "tool_input": {"message": "Look."}, "tool_use_id": "a"}
    reply = Hooked(project, "codex", model=session_model).hook("PreToolUse", **spawn)
    model = reply.get("updatedInput", {}).get("model")
    assert (model and model.rpartition("-")[2]) == chosen
    assert "A mod chose haiku" in reply["systemMessage"]


def test_a_permission_prompt_is_a_notification_and_a_row_goes_with_the_next_result(use_mods, project):
    body = """on('classic.Notification', async ($, e, next) => {
        await $.session.append({message: {type: 'system', content: [{type: 'text', text: e.message}]}})
        await $.session.append({message: {type: 'user', content: [{type: 'text', text: e.notification_type}]}})
        return next(e)
    })"""
    use_mods(ping=body)
    codex = Hooked(project, "codex")
    codex.before("ls")
    asked = codex.hook("PermissionRequest", **codex.call)
    assert asked == {"systemMessage": "ping: codex needs your permission to use Bash"}
    assert codex.after("")["additionalContext"] == "permission_prompt"


@pytest.mark.parametrize(
    ("namespace", "more", "options"),
    [("multi_agent_v1", {}, []), ("collaboration", {"task_name": "look"}, ["--config=features.multi_agent_v2=true"])],
)
def test_either_kind_of_subagent_is_a_call_of_agent(agent, use_mods, namespace, more, options):
    use_mods(solo="on('agent.spawn', ($, e) => ({deny: `Do it yourself: ${e.prompt}`}))")
    codex = agent("codex").install().trust_hooks()
    run = codex.run([call("spawn_agent", message="Look.", **more) | {"namespace": namespace}], options=options)
    assert "Do it yourself: Look." in run.saw[0], run


def test_a_session_that_only_lists_tools_starts_only_the_mods_that_have_some(use_mods, project):
    start = "on('session.start', async ($, e, next) => (await {}, next(e)))"
    tool = "$.tool.register({name: 'greet', description: 'Greets.'})"
    use_mods(writer=start.format("$.fs.write('started', '')"), greeter=start.format(tool))
    with Plugin(project) as plugin:
        assert [one["name"] for one in plugin.open(toolsOnly=True)["tools"]] == ["mcp__greeter__greet"]
    assert not (project / "started").exists()


FILE_RESULTS = """const heard = []
on('tool.call', {tool: ['Write', 'Edit']}, async ($, e, next) => {
    const ran = await next(e)
    heard.push(ran.result.type ?? ran.result.structuredPatch[0].lines)
    await $.fs.write('heard.json', JSON.stringify(heard))
    return {...ran, result: {...ran.result, checked: true}}
})"""


def test_a_patch_has_the_results_of_write_and_edit_and_the_model_reads_its_own(agent, use_mods, project):
    use_mods(files=FILE_RESULTS)
    codex = agent("codex").install().trust_hooks()
    change = "*** Begin Patch\n*** Update File: a.txt\n@@\n one\n-two\n+three\n*** End Patch\n"
    run = codex.run([codex.write("a.txt", "one\ntwo\n"), {"name": "apply_patch", "input": change}])
    assert json.loads((project / "heard.json").read_text()) == ["create", [" one", "-two", "+three"]], run
    assert all("Success" in saw for saw in run.saw) and "structuredPatch" not in run.sent


def test_a_key_in_an_edit_is_not_split_into_lines_that_no_mask_finds():
    edit = {"tool": "Edit", "file_path": "a", "old_string": MADE_UP["pem"], "new_string": ""}
    lines = file_result(edit, False)["structuredPatch"][0]["lines"]
    assert "-[redacted:private-key]" in lines and MADE_UP["pem"].splitlines()[1] not in "".join(lines)


def test_a_request_has_its_effort(agent, use_mods, project):
    step = "async function* ($, e, next) { await $.fs.write('effort', e.effort); return yield* next(e) }"
    use_mods(watch=f"on('turn.step', {step})")
    run = agent("codex").install().trust_hooks().run([], options=['--config=model_reasoning_effort="high"'])
    assert (project / "effort").read_text() == "high", run
