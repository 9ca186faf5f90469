"""`modgate mods` and `modgate mcp`."""

import asyncio
import os
import pty
import subprocess
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client

from tests.adapter.modhost.hooks import TOKEN
from tests.product import modgate, modgate_json

COUNTER = """
    let calls = 0
    on('session.start', async ($, e, next) => {
        await $.command.register({name: 'count', description: 'Count'})
        await $.command.register({name: 'pick', description: 'Pick'})
        await $.tool.register({name: 'count', description: 'Count', inputSchema: {properties: {say: {type: 'string'}}}})
        return next(e)
    })
    on('tool.call', {tool: 'Bash'}, ($, e, next) => (calls++, next(e)))
    on('tool.call', {tool: 'mcp__counter__count'}, ($, e) =>
        e.say ? {result: `${e.say} ${++calls}`} : {deny: 'Say what?'})
    on('command.run', {command: 'count'}, ($, e) => {
        $.ui.log('counting')
        return {text: `${options.label} ${calls} \\x1b[2J${e.args}`, exitCode: e.args ? 3 : 0}
    })
    on('command.run', {command: 'pick'}, async $ =>
        ({text: await $.ui.ask('Which?', ['This', 'That']).catch(() => 'none')}))
"""
FIELDS = {"label": {"type": "string", "default": "calls"}, "limit": {"type": "number", "max": 9}}


def test_add_list_and_remove_keep_the_rest_of_the_settings(write_mod, state, home):
    config = state / "config.toml"
    config.write_bytes(b"\xef\xbb\xbf# mine\r\n[mods]\r\npluginDirs = ['../mods/first'] # relative\r\n")
    write_mod("first", "")
    folder = write_mod("counter", COUNTER, version="1.2", userConfig=FIELDS)
    assert "Added counter" in modgate("mods", "add", "mods/counter", "--option", "limit=3").stdout
    assert "already added" in modgate("mods", "add", folder, "--option", "label=7").stdout
    assert 'label = "7"' in config.read_text() and "limit = 3" in config.read_text()
    assert [(mod["name"], mod["version"]) for mod in modgate_json("mods", "list")["mods"]] == [
        ("first", ""),
        ("counter", "1.2"),
    ]

    (folder / "hooks/hooks.json").unlink()
    assert "has no hooks/hooks.json" in modgate("mods", "list", status=1).stdout
    modgate("mods", "remove", "counter")
    modgate("mods", "remove", home / "mods/first")
    assert modgate_json("mods", "list") == {"mods": []}
    assert config.read_text().startswith("# mine") and "# relative" in config.read_text()


def test_what_cannot_be_added_is_named_and_changes_nothing(write_mod, state, home, project):
    folder = write_mod("counter", COUNTER, userConfig=FIELDS)
    assert "is no mod" in modgate("mods", "add", project, status=2).stderr
    for option, cause in [("limit=x", "must be a number"), ("limit=10", "at most 9"), ("a=1", "no option"), ("a", "=")]:
        assert cause in modgate("mods", "add", folder, "--option", option, status=2).stderr
    assert "no mod 'counter'" in modgate("mods", "remove", "counter", status=2).stderr
    assert not (state / "config.toml").exists()

    modgate("mods", "add", folder)
    copy = write_mod("copy", "")
    (copy / ".claude-plugin/plugin.json").write_text('{"name": "counter"}')
    assert "already added from" in modgate("mods", "add", copy, status=2).stderr


def test_validate_and_test_report_and_set_the_status(write_mod):
    folder = write_mod("lister", "on('tool.call', async $ => ({deny: (await $.agent.spawn({})).model}))")
    report = modgate_json("mods", "validate", folder)
    assert (report["ok"], report["events"], report["calls"]) == (True, ["tool.call"], ["agent.spawn"])
    assert report["gaps"]["codex"] and not report["gaps"].get("dsh")
    said = modgate("mods", "validate", folder, "--draw").stdout
    assert "Works on dsh.\nFails on claude-code, codex, " in said and ":\n  $.agent.spawn rejects.\n" in said
    assert "Draws      nothing in a made-up turn" in said
    assert "Not valid" in modgate("mods", "validate", write_mod("bad", "on('tool.cal', () => ({}))"), status=1).stdout

    folder = write_mod("denies", "on('tool.call', () => ({deny: 'no'}))")
    cases = [
        f"test('{word}', async $ => expect(await $.tool.call({{tool: 'Bash'}})).toEqual({{deny: '{word}'}}))"
        for word in ("no", "yes")
    ]
    (folder / "a.test.ts").write_text("\n".join(["import {test, expect} from 'claude-code/testing'", *cases]))
    assert modgate("mods", "test", folder, status=1).stdout.endswith("1 passed, 1 failed\n")


def test_run_uses_a_new_session_or_the_agents(write_mod, claude, project):
    assert "none is added" in modgate("mods", "run", "count", status=2).stderr
    modgate("mods", "add", write_mod("counter", COUNTER, userConfig=FIELDS))
    assert "No agent" in modgate("mods", "run", "count", "--in-agent", cwd=project, status=2).stderr
    claude.before("ls")
    fresh = modgate("mods", "run", "/count", "--all", "of it", status=3)
    assert (fresh.stdout, fresh.stderr) == ("calls 0 \\x1b[2J--all of it\n", "counter: counting\n")
    assert modgate("mods", "run", "count", "--in-agent", cwd=project).stdout.startswith("calls 1")
    assert modgate("mods", "run", "count", cwd=project).stdout.startswith("calls 1")
    assert "count, pick" in modgate("mods", "run", "nothing", status=2).stderr
    assert modgate("mods", "run", "pick").stdout == "none\n"

    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"2\n")
    command = [sys.executable, "-m", "modgate_adapter", "mods", "run", "pick"]
    asked = subprocess.run(command, stdin=terminal, capture_output=True, text=True, timeout=120)
    assert asked.stdout == "That\n" and "The counter mod asks: Which?" in asked.stderr


def test_mcp_serves_tools_in_the_session_that_announced_them_and_outlives_the_daemon(write_mod, claude, project):
    modgate("mods", "add", write_mod("counter", COUNTER))
    arguments = ["-m", "modgate_adapter", "mcp"]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=project)

    async def converse():
        async with stdio_client(server, errlog=sys.__stderr__) as streams, ClientSession(*streams) as client:

            async def call(name="counter__count", **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text, result.is_error

            await client.initialize()
            [tool] = (await client.list_tools()).tools
            assert (tool.name, tool.input_schema["type"]) == ("counter__count", "object")
            assert await call(say=TOKEN) == ("[redacted:github-token] 1", False)
            assert await call() == ("Say what?", True)
            assert await call("Bash", command="ls") == ("No mod registers the tool Bash.", True)

            for _ in range(5):
                claude.before("ls")
            announced = {"tool_name": "mcp__modgate__counter__count", "tool_input": {"say": "n"}, "tool_use_id": "1"}
            assert claude.hook("PreToolUse", **announced) == {}
            assert await call(say="n") == ("n 6", False)

            await asyncio.to_thread(modgate, "daemon", "stop")
            assert await call(say="n") == ("n 1", False)

    asyncio.run(converse())
