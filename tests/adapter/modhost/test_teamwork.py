"""Types of subagent that mods define, and messages between agents and sessions."""

import json

from tests.adapter.modhost.hooks import TOKEN, Hooked, records
from tests.adapter.modhost.test_dsh import configure
from tests.agents.recipes import call

LAB = """
    on('session.start', async ($, e, next) => {
        const limits = {tools: ['Bash', 'Read'], disallowedTools: ['Bash'], model: 'opus'}
        await $.agent.register({name: 'critic', description: 'FINDS FAULT', prompt: 'BE HARSH', ...limits})
        await $.agent.register({name: 'hidden', description: 'UNLISTED', prompt: 'HIDE'})
        await (await $.agent.register({name: 'gone', description: 'DISPOSED', prompt: 'GO'})).dispose()
        return next(e)
    })
    on('agent.offer', {agent: 'lab:hidden'}, () => ({isOffered: false}))
"""
TASK = "Agent type: lab:critic\nRead it."
BRIEFED = "Agent type: lab:critic\n\nBE HARSH\n\nYour task:\nRead it."


def test_a_mods_type_is_listed_briefed_and_held_to_its_tools(use_mods, project):
    use_mods('[mods.agent_models.codex]\nopus = "large"', lab=LAB)
    codex = Hooked(project, "codex")
    listed = codex.prompt("Go.")["additionalContext"]
    assert "lab:critic: FINDS FAULT" in listed and "UNLISTED" not in listed and "DISPOSED" not in listed
    for given in ({"message": TASK}, {"message": "Read it.", "agent_type": "lab:critic"}):
        reply = codex.hook("PreToolUse", tool_name="spawn_agent", tool_input=given, tool_use_id=str(len(given)))
        assert reply["updatedInput"] == {"message": BRIEFED, "model": "large"}
    assert codex.hook("PreToolUse", tool_name="spawn_agent", tool_input={"message": "Hi."}, tool_use_id="c") == {}

    critic = Hooked(project, "codex", session_id=codex.fields["session_id"], agent_id="a")
    critic.hook("SubagentStart")
    critic.prompt(BRIEFED)
    assert "lab:critic may not use Bash" in critic.before("ls")["permissionDecisionReason"]
    assert records()[-1].mod.call == "agent.register"
    assert codex.before("ls") == {}


def test_the_harness_runs_a_mods_type(dsh, write_mod, project):
    body = """on('turn.complete', async ($, e, next) => {
        if (e.agentId) await $.fs.write('agents.json', JSON.stringify(await $.agent.list()))
        return next(e)
    })"""
    configure(dsh, {"staysUntil": str(project / "agents.json")}, pluginDirs=[str(write_mod("lab", LAB + body))])
    run = dsh.run([call("subagent", prompt=TASK, description="Criticise")])
    assert [row["type"] for row in json.loads((project / "agents.json").read_text())] == ["lab:critic"], run
    own = [one for one in run.requests if one.get("tools") and "BE HARSH" in json.dumps(one["messages"][0])]
    assert {one["model"] for one in own} == {"deepseek-v4-pro"}


def test_mods_deliver_refuse_or_pass_on_the_harnesses_messages(dsh, write_mod, project):
    body = """on('session.send', {origin: {kind: 'model'}}, async ($, e, next) => {
        if (e.to === 'prod') return {isDelivered: false, reason: 'Not from here.'}
        if (e.to !== 'peer:bob') return next({...e, to: 'readdressed'})
        await $.fs.write('sent.json', JSON.stringify([e.text, await $.session.send({to: {agentId: 'x'}, text: 'Hi'})]))
        return {isDelivered: true}
    })"""
    configure(dsh, pluginDirs=[str(write_mod("link", body))])
    run = dsh.run([call("send_message", agent_id=to, message="Hello") for to in ("prod", "peer:bob", "nobody")])
    refused, delivered, passed_on = run.saw
    assert "Not from here." in refused and "has delivered" in delivered and "readdressed" in passed_on, run
    text, outcome = json.loads((project / "sent.json").read_text())
    assert (text, outcome["isDelivered"]) == ("Hello", False) and '"x"' in outcome["reason"], outcome


def test_a_message_reaches_another_session_through_its_mods(use_mods, project):
    use_mods(
        relay="""on('prompt.submit', {text: /^to /}, async ($, e) =>
            ({drop: JSON.stringify(await $.session.send({to: {sessionId: e.text.slice(3)}, text: 'ping'}))}))
        on('session.receive', ($, e, next) => next({...e, text: `${e.text} by ${e.origin.plugin} TOKEN`}))""".replace(
            "TOKEN", TOKEN
        )
    )
    one, other = Hooked(project), Hooked(project)
    other.prompt("Work.")
    assert json.loads(one.prompt(f"to {other.fields['session_id']}")["reason"]) == {"isDelivered": True}
    arrived = f"{one.fields['session_id']}, and not from the user:\nping by relay [redacted:github-token]"
    assert other.stop()["reason"].endswith(arrived)
    assert "No other session absent" in json.loads(one.prompt("to absent")["reason"])["reason"]
    decided = [record for record in records() if record.mod and record.mod.call == "session.send"][:2]
    assert [record.session for record in decided] == [one.fields["session_id"], other.fields["session_id"]]
    assert all(other.fields["session_id"] in record.decision.input["to"] for record in decided)
