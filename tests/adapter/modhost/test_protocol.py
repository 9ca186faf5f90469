"""The session protocol, as a plugin for an agent that modgate does not know would use it."""

import json
import socket

from tests.adapter.modhost.hooks import TOKEN, Plugin, records
from tests.product import modgate

SHELL = {"Bash": "sh"}


def shell(command, call_id="1"):
    return {"tool": "sh", "input": {"command": command}, "callId": call_id}


def test_without_mods_calls_are_decided_once_and_results_masked(project):
    with Plugin(project, tool_run=lambda params: {"text": f"key {TOKEN}"}) as plugin:
        assert plugin.open(toolNames=SHELL) == {"version": 1, "tools": [], "commands": [], "context": []}
        assert "secrets.read" in plugin.request("gate", **shell("cat .env"))["deny"]
        assert plugin.request("gate", **shell("ls")) == {}
        assert plugin.request("tool.call", **shell("ls"))["text"] == "key [redacted:github-token]"
        assert plugin.request("gate", **shell("ls")) == {}
        assert "secrets.read" in plugin.request("tool.call", **shell("cat .env"))["deny"]
        assert plugin.request("prompt.submit", text="hi") == {"text": "hi", "context": []}
    assert [one.summary for one in records() if one.tool] == ["cat .env", "ls", "ls", "cat .env"]


def test_an_alias_renames_a_tool_for_mods_but_not_for_the_gate(project, write_mod):
    folder = write_mod("names", "on('tool.call', ($, e) => ({deny: e.tool}))")
    with Plugin(project) as plugin:
        plugin.open(toolNames=SHELL, settings={"pluginDirs": [str(folder)], "toolAliases": {"Skill": "sh"}})
        assert plugin.request("tool.call", **shell("ls")) == {"deny": "Skill"}
        assert "secrets.read" in plugin.request("tool.call", **shell("cat .env"))["deny"]


def test_an_ask_goes_to_the_plugin_and_the_answer_is_recorded(project):
    answers = iter([True, False, None])
    with Plugin(project, approve=lambda params: next(answers)) as plugin:
        plugin.open(toolNames=SHELL, canApprove=True)
        replies = [plugin.request("gate", **shell("git reset --hard")) for _ in range(3)]
    assert replies[0] == {} and "modgate allow" in replies[1]["deny"] and "modgate allow" in replies[2]["deny"]
    asked, approved, _, refused, _, unanswered = records()
    assert asked.delivered == "ask"
    assert approved.action == {"name": "approve", "decision": asked.id, "via": "acme"}
    assert (refused.action["name"], unanswered.action["name"]) == ("refuse", "unanswered")


def test_a_plugin_raises_further_events_and_serves_what_it_lists(project, use_mods):
    use_mods(
        wide="""on('config.set', async ($, e, next) => {
            await $.command.register({name: 'late'})
            const gap = await $.agent.list().catch(error => error.message)
            return next({...e, value: [await $.config.list(), gap]})
        })"""
    )
    with Plugin(project, serve=lambda params: [params["member"], params["mod"]]) as plugin:
        plugin.open(abilities=["config.set", "$.config.list"])
        listed, gap = plugin.request("raise", event="config.set", e={"key": "k", "value": 1})["result"]["value"]
        assert listed == ["$.config.list", "wide"] and "acme" in gap
        assert [params["commands"][0]["name"] for method, params in plugin.heard if method == "registry"] == ["late"]
        assert "has no method" in plugin.request("raise", event="tool.call")["error"]


def test_bad_messages_get_an_error_and_the_connection_lives_on(project):
    with Plugin(project) as plugin:
        assert "not JSON" in plugin.exchange('{"id": 1, "meth')["error"]
        assert "nested too deeply" in plugin.exchange("[" * 100_000)["error"]
        assert "is an object" in plugin.exchange("[1]")["error"]
        assert "no method 'dance'" in plugin.request("dance")["error"]
        assert "`session.open` first" in plugin.request("turn.start")["error"]
        assert "speaks version 1" in plugin.open(version=2)["error"]
        assert "`cwd`" in plugin.open(cwd="relative")["error"]
        assert "`settings.model`" in plugin.open(settings={"model": {"url": "http://localhost"}})["error"]
        assert plugin.open()["version"] == 1
        assert "already open" in plugin.open()["error"]
        assert "`input`" in plugin.request("gate", tool="Bash", input="ls")["error"]
        assert plugin.exchange('\ufeff{"id": 1, "method": "sessions"}\r')[0]["host"] == "acme"


def test_the_socket_itself_takes_a_plugin_and_sessions_end_with_their_connection(project, state, use_mods, monkeypatch):
    use_mods(bye="on('session.end', async ($, e, next) => (await $.fs.write('bye', e.reason), next(e)))")
    with Plugin(project) as plugin:
        plugin.open()
        plugin.request("gate", **shell("ls"))  # `session.end` has 1.5 s, too little to start a gate on a busy machine.
    modgate("daemon", "stop")
    assert (project / "bye").read_text() == "other"

    with Plugin(project) as plugin, socket.socket(socket.AF_UNIX) as direct:
        plugin.open()
        monkeypatch.chdir(state / "run")
        direct.connect("daemon.sock")
        direct.sendall(b'session 0 0\n{"id": 7, "method": "sessions"}\n')
        lines = direct.makefile()
        assert lines.readline() == "0 0 0\n"
        assert json.loads(lines.readline())["result"][0]["mods"] == ["bye"]
