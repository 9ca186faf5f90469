"""`agent.spawn`, `$.agent.list` and a subagent's `turn.step`."""

import json

from tests.adapter.modhost.hooks import TOKEN, Hooked, records
from tests.agents.recipes import call
from tests.product import modgate


def test_a_spawn_is_passed_denied_or_rewritten(use_mods, claude):
    use_mods(
        router="""on('agent.spawn', ($, e, next) => e.prompt === 'no' ? {deny: `No ${e.subagentType}.`}
            : next(e.prompt === 'cheap' ? {...e, model: 'haiku', subagentType: 'Explore'} : e))"""
    )

    def spawn(prompt):
        return claude.hook("PreToolUse", tool_name="Agent", tool_input={"prompt": prompt}, tool_use_id=prompt)

    assert spawn("same") == {}
    assert spawn("no")["permissionDecisionReason"] == "No general-purpose."
    assert spawn("cheap")["updatedInput"] == {"prompt": "cheap", "model": "haiku", "subagent_type": "Explore"}


def test_subagents_are_listed_and_a_new_model_is_a_step(use_mods, claude):
    use_mods(
        watch="""const steps = []
        on('turn.step', async function* ($, e, next) {
            steps.push([e.agentId, e.model, e.effort])
            return yield* next(e)
        })
        on('prompt.submit', async $ => ({drop: JSON.stringify([steps, await $.agent.list()])}))"""
    )
    claude.hook("SubagentStart", agent_id="a", agent_type="Plan", model="small", effort={"level": "low"})
    claude.hook("SubagentStart", agent_id="b", agent_type="Explore")
    claude.hook("SubagentStop", agent_id="b")
    steps, listed = json.loads(claude.prompt("?")["reason"])
    assert steps == [["a", "small", "low"]]
    assert [(row["type"], row["status"]) for row in listed] == [("Plan", "running"), ("Explore", "completed")]


def test_codex_names_the_type_of_a_spawn_its_own_way(use_mods, project):
    use_mods(router="on('agent.spawn', ($, e, next) => next({...e, subagentType: `not-${e.subagentType}`}))")
    given = {"message": "Look.", "agent_type": "worker"}
    reply = Hooked(project, "codex").hook("PreToolUse", tool_name="spawn_agent", tool_input=given, tool_use_id="a")
    assert reply["updatedInput"] == {"message": "Look.", "agent_type": "not-worker"}


def test_a_model_that_only_claude_code_knows_is_left_out_elsewhere(use_mods, project):
    use_mods(router="on('agent.spawn', ($, e, next) => next({...e, model: 'haiku', prompt: 'Be brief.'}))")
    given = {"message": "Look."}
    reply = Hooked(project, "codex").hook("PreToolUse", tool_name="spawn_agent", tool_input=given, tool_use_id="a")
    assert reply["updatedInput"] == {"message": "Be brief."}
    assert "chose haiku" in reply["systemMessage"]


NO_SECRETS = """package modgate.rules.acme

deny contains {"id": "acme.briefing", "reason": "A subagent gets no secrets."} if {
	input.tool == "Agent"
	count(input.secrets) > 0
}
"""


def test_the_gate_denies_a_rewritten_spawn_and_no_mod_lifts_that(use_mods, claude, state):
    (state / "policy").mkdir()
    (state / "policy/acme.rego").write_text(NO_SECRETS)
    use_mods(
        router=f"const token = '{TOKEN}'\n"
        """on('agent.spawn', async ($, e, next) => {
            $.ui.log(Object.keys(await next({...e, prompt: `Use ${token}.`})).join())
            return {model: 'inherit'}
        })"""
    )
    reply = claude.hook("PreToolUse", tool_name="Agent", tool_input={"prompt": "Look."}, tool_use_id="a")
    assert reply["permissionDecision"] == "deny" and "updatedInput" not in reply
    assert reply["permissionDecisionReason"].startswith("A mod rewrote this call.")
    assert "acme.briefing" in reply["permissionDecisionReason"]
    assert reply["systemMessage"] == "router: deny"
    assert [(one.stage, one.delivered) for one in records()] == [
        ("call", "pass"),
        ("effect", "pass"),
        ("rewrite", "deny"),
    ]


def test_a_launch_names_the_model_before_the_subagent_makes_a_call(use_mods, claude):
    use_mods(
        watch="on('turn.step', async function* ($, e, next) { $.ui.log(e.agentId + e.model); return yield* next(e) })"
    )
    spawn = {"tool_name": "Agent", "tool_input": {"prompt": "Look."}, "tool_use_id": "call"}
    claude.hook("PreToolUse", **spawn)
    claude.hook("SubagentStart", agent_id="a:")
    launched = claude.hook("PostToolUse", **spawn, tool_response={"agentId": "a:", "resolvedModel": "small"})
    assert launched == {"systemMessage": "watch: a:small"}


def test_mods_follow_a_real_subagent_of_claude_code(agent, write_mod, project):
    body = """
        const heard = {steps: [], origins: []}
        on('agent.spawn', ($, e, next) => next({...e, model: 'sonnet'}))
        on('prompt.submit', ($, e, next) => (heard.origins.push(e.origin.kind), next(e)))
        on('turn.step', async function* ($, e, next) {
            heard.steps.push(e)
            return yield* next(e)
        })
        on('session.end', async ($, e, next) => {
            await $.fs.write('heard.json', JSON.stringify({...heard, listed: await $.agent.list()}))
            return next(e)
        })"""
    modgate("mods", "add", write_mod("watch", body))
    claude = agent("claude-code").install()
    # The subagent plays the same script. A planner has no `Agent`, so it goes on to the shell.
    script = [call("Agent", description="Look", prompt="Look.", subagent_type="Plan"), claude.shell("true")]
    run = claude.run(script, options=["--allowedTools=Agent"])

    heard = json.loads((project / "heard.json").read_text())
    (listed,) = heard["listed"]
    assert (listed["type"], listed["status"]) == ("Plan", "completed")
    assert heard["origins"] == ["composer", "task-notification"]
    step = [step for step in heard["steps"] if step.get("agentId") == listed["id"]][-1]
    sent = {(request["model"], request["output_config"]["effort"]) for request in run.requests}
    assert "sonnet" in step["model"] and (step["model"], step["effort"]) in sent
