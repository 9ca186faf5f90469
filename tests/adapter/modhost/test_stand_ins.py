"""What the daemon serves in the place of an agent that only has hooks."""

import json
import sys

import pytest

from tests.adapter.modhost.hooks import Hooked, records

SERVER = """
from mcp.server.mcpserver import MCPServer
shop = MCPServer("shop")
@shop.tool()
def price(item: str) -> str:
    return f"{item}: 3"
shop.run()
"""


def test_tools_servers_checks_and_the_input_box(use_mods, home, project):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        f"[mcp_servers.my_shop]\ncommand = {json.dumps(sys.executable)}\nargs = {json.dumps(['-c', SERVER])}\n"
    )
    (project / "notes.txt").write_text("noted")
    use_mods(
        caller="""on('tool.call', {command: 'go'}, async $ => ({deny: JSON.stringify([
            (await $.mcp.call('my.shop', 'price', {item: 'tea'})).content[0].text,
            await $.mcp.call('other', 'price').catch(String),
            (await $.tool.call({tool: 'Bash', command: 'echo ran'})).result.stdout,
            (await $.tool.call({tool: 'Read', file_path: 'notes.txt'})).text,
            await $.tool.call({tool: 'Bash', command: 'cat .env'}).catch(String),
            (await $.tool.check({tool: 'Bash', input: {command: 'cat .env'}})).rule,
            (await $.tool.check({tool: 'Bash', input: {command: 'ls'}})).decision,
            (await $.prompt.fill({text: 'Review it.'})).isFilled,
            (await $.session.usage({breakdown: 'summary'})).context.breakdown.gridRows.length,
        ])}))"""
    )
    reply = Hooked(project, "codex").before("go")
    price, unknown, ran, read, refused, *rest = json.loads(reply["permissionDecisionReason"])
    assert (price, ran, read, *rest) == ("tea: 3", "ran\n", "noted", "secrets.read", "allow", True, 10)
    assert "no MCP server other" in unknown and "secrets.read" in refused
    assert reply["systemMessage"] == "caller: For your next prompt: Review it."
    assert "mcp__my_shop__price" in [one.tool for one in records() if one.mod]


def test_a_spawn_answers_with_the_id_that_the_subagents_events_carry(use_mods, claude):
    use_mods(
        board="""let promised
        on('agent.spawn', async ($, e, next) => {
            const spawned = await next(e)
            promised = spawned.agentId
            return spawned
        })
        on('turn.complete', async ($, e, next) => {
            $.ui.log(JSON.stringify([e.agentId, (await $.agent.list())[0].id].map(id => id === promised)))
            return next(e)
        })"""
    )
    claude.hook("PreToolUse", tool_name="Agent", tool_input={"prompt": "Look."}, tool_use_id="a")
    claude.hook("SubagentStart", agent_id="own", agent_type="Explore")
    assert claude.hook("SubagentStop", agent_id="own")["systemMessage"] == "board: [true,true]"


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_without_an_endpoint_the_agents_own_model_answers(agent, use_mods, home, project, host):
    use_mods(
        asker="""on('turn.complete', async ($, e, next) => {
            const reply = await $.model.complete({model: 'haiku', prompt: 'A SIDE QUESTION'})
            await $.fs.write('asked.txt', await $.fs.read('asked.txt').catch(() => '') + reply.text)
            return next(e)
        })"""
    )
    cli = agent(host).install().trust_hooks()
    run = cli.run([], command=cli.with_settings_saved(*cli.recipe.arguments, "Go.") if host == "codex" else None)
    assert (project / "asked.txt").read_text() == "done" and "A SIDE QUESTION" in run.sent
    assert [one.tool for one in records() if one.mod and one.mod.call == "model.complete"] == ["Model"]
