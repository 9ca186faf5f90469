"""`agent.spawn`, `$.agent.list` and a subagent's `turn.step`."""

import json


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
