"""What a person is told that a mod can do, and how they grant it more, hold it to less, or take it from an agent."""

import hashlib
import json

import pytest

from modgate_adapter.modhost.holding import excess
from modgate_adapter.modstore.admission import admit
from modgate_adapter.modstore.fetching.content import digest
from modgate_adapter.state.held_bundle import InForce
from modgate_adapter.state.home import Home
from modgate_engine.bundles.source import Source
from modgate_engine.errors import PolicyError
from modgate_engine.events import Event, ModCall
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.settings import Hold
from tests.adapter.modhost.hooks import Hooked, records
from tests.product import modgate, modgate_json

WEATHER = """
    const API = 'https://api.weather.example/v1'
    const run = ($, argv) => $.process.run(argv)
    on('tool.call', async $ => ({deny: await $.env.get('WEATHER_API_KEY').then(() => 'read', String)}))
    on('turn.complete', async ($, e) => {
        await $.http.fetch(`${API}/now?city=${e.answer}`)
        await run($, e.isAborted ? ['git', 'status'] : ['date'])
        await $.fs.write(`${await $.session.cwd()}/.weather/` + 'log.txt', await $.fs.read('cities.txt'))
    })
"""


def reason(agent):
    return agent.before("ls")["permissionDecisionReason"]


def test_add_and_list_say_what_a_mod_can_do(write_mod):
    added = modgate("mods", "add", write_mod("weather", WEATHER)).stdout
    for text in (added, modgate("mods", "list").stdout):
        assert [line.split(None, 1) for line in text.splitlines() if line.startswith("  ")][2:7] == [
            ["Reads", "cities.txt"],
            ["Writes", "*/.weather/log.txt"],
            ["Programs", "date, git"],
            ["Hosts", "api.weather.example"],
            ["Variables", "WEATHER_API_KEY"],
        ]
    assert "`modgate mods grant weather --variable WEATHER_API_KEY` lifts that" in added


def test_a_grant_gives_one_mod_one_variable(use_mods, claude):
    greedy = "on('turn.start', async ($, e, next) => ($.ui.log(await $.env.get('%s').catch(String)), next(e)))"
    use_mods(weather=WEATHER + greedy % "OTHER_API_KEY", other=greedy % "WEATHER_API_KEY")
    assert "secrets." in reason(claude)
    granted = modgate_json("mods", "grant", "weather", "--variable", "WEATHER_API_KEY")
    assert reason(claude) == "read"
    assert claude.prompt("hello")["systemMessage"].count("secrets.") == 2
    modgate("exceptions", "remove", granted["id"])
    assert "secrets." in reason(claude)
    assert "one thing" in modgate("mods", "grant", "weather", status=2).stderr
    assert "no mod 'wether'" in modgate("mods", "grant", "wether", "--host", "a.example", status=2).stderr


def test_an_edit_that_wants_more_says_so_and_a_hold_denies_it(write_mod, claude, project):
    source = "on('tool.call', async $ => ({deny: await $.process.run(%s).then(() => 'ran', String)}))"
    folder = write_mod("runner", source % "['true']")
    modgate("mods", "add", folder)
    modgate("mods", "hold", "runner")
    assert reason(claude) == "ran"

    write_mod("runner", source % "['touch', 'made']")
    reply = claude.before("ls")
    assert "runner wants more than when you added it: programs touch." in reply["systemMessage"]
    assert "it may not run touch" in reply["permissionDecisionReason"] and not (project / "made").exists()
    (refused,) = [one for one in records() if one.mod and one.mod.call == "process.run" and one.delivered == "deny"]
    assert (refused.decision.findings[0].id, refused.summary) == ("mods.held", "touch made")
    assert "programs touch" in modgate_json("mods", "list")["mods"][0]["notice"]
    modgate("evidence", "verify", "--replay")

    modgate("mods", "hold", "runner", "--release")
    modgate("mods", "add", folder)
    assert reason(claude) == "ran" and not modgate_json("mods", "list")["mods"][0]["notice"]


@pytest.mark.parametrize(
    ("call", "tool", "given", "refused"),
    [
        ("fs.read", "Read", {"file_path": "/app/notes/a.md"}, ""),
        ("fs.read", "Read", {"file_path": "/app/.env"}, "read /app/.env"),
        ("fs.write", "Write", {"file_path": "/app/notes/a.md"}, "write /app/notes/a.md"),
        ("fs.remove", "Delete", {"file_path": "/app/out"}, "call $.fs.remove"),
        ("process.run", "Bash", {"command": "cd 'a b' && env A=1 git log <<'END'\nit's\nEND"}, ""),
        ("process.run", "Bash", {"command": "env A=git curl git"}, "run curl"),
        ("http.fetch", "WebFetch", {"url": "https://api.a.example:8443/x"}, ""),
        ("http.fetch", "WebFetch", {"url": "https://api.a.example@b.example/"}, "reach b.example"),
        ("env.get", "Env", {"name": "OTHER"}, "use the variable OTHER"),
        ("tool.call.context", "Message", {}, ""),
        ("prompt.submit.context", "Message", {}, "change prompt.submit"),
        ("hooks.Stop", "Bash", {"command": "true"}, "run a command on classic.Stop"),
    ],
)
def test_what_lies_outside_a_hold(call, tool, given, refused):
    calls = ("fs.read", "fs.write", "process.run", "http.stream", "env.get")
    hold = Hold(hooks=("tool.*",), calls=calls, reads=("notes/*",), programs=("git",), hosts=("*.a.example",))
    assert excess(hold, Event(tool, given, cwd="/app", kind="mod", mod=ModCall("a", call))) == refused


def test_a_bundle_lists_the_only_mods_allowed(write_mod):
    named, pinned, changed, other, bundled = (write_mod(name, "") for name in ("named", "pinned", "changed", "b", "c"))
    listed = ["named", f"pinned@{digest(pinned)[:12]}", f"changed@{digest(changed)}"]
    write_mod("changed", "// Edited.")
    source = Source(files={"bundle.toml": f"allowed_mods = {json.dumps(listed)}"}, include_default=False)
    fleet = InForce(None, source.content().pack, ((bundled, False),))
    assert [admit(Home.from_environment(), fleet, folder) for folder in (named, pinned, bundled)] == ["", "", ""]
    for folder in (changed, other):
        with pytest.raises(ModError, match=f"can add {folder.name}@{digest(folder)} to `allowed_mods`"):
            admit(Home.from_environment(), fleet, folder)
    with pytest.raises(PolicyError, match="neither NAME nor NAME@DIGEST"):
        Source(files={"bundle.toml": 'allowed_mods = ["a@1"]'}).content()


def test_a_mod_that_claude_code_loads_runs_once_and_moves_here_with_its_store(write_mod, claude, home, project):
    source = "on('tool.call', async $ => ({deny: `count ${await $.store.get('count')}`}))"
    (home / ".claude/skills").mkdir(parents=True)
    write_mod("counter", source).rename(home / ".claude/skills/counter")
    (home / ".claude/settings.json").write_text('{"model": "opus", "enabledPlugins": {"counter@skills-dir": true}}')
    (home / ".claude/plugins/store").mkdir(parents=True)
    mark = hashlib.sha256(b"counter@skills-dir").hexdigest()[:12]
    (home / f".claude/plugins/store/counter_skills-dir-{mark}.json").write_text('{"count": 7}')
    assert "`modgate mods adopt counter` moves it here" in modgate("mods", "list").stdout
    modgate("install", "claude-code")
    assert "`modgate mods adopt counter`" in modgate("doctor", "claude-code").stdout

    assert "Copied what Claude Code had stored" in modgate("mods", "add", write_mod("counter", source)).stdout
    reply = claude.before("ls")
    assert "permissionDecision" not in reply and "Claude Code loads counter by itself" in reply["systemMessage"]
    assert reason(Hooked(project, "codex")) == "count 7"

    assert modgate_json("mods", "adopt")["adopted"] == ["counter"]
    settings = json.loads((home / ".claude/settings.json").read_text())
    assert (settings["model"], settings["enabledPlugins"]) == ("opus", {"counter@skills-dir": False})
    assert reason(Hooked(project)) == "count 7" and "outside" not in modgate_json("mods", "list")


def test_adopting_copies_options_and_waits_for_a_secret_that_it_cannot_copy(write_mod, home, project):
    fields = {"city": {"type": "string"}, "days": {"type": "number", "default": 1}, "unit": {"type": "string"}}
    fields["key"] = {"type": "string", "sensitive": True, "required": True}
    folder, settings = home / ".claude/skills/sky", home / ".claude/settings.json"
    folder.parent.mkdir(parents=True)
    write_mod("sky", "on('tool.call', () => ({deny: JSON.stringify(options)}))", userConfig=fields).rename(folder)
    stored = {"city": "Oslo", "days": "many", "unit": "F"}
    settings.write_text(json.dumps({"pluginConfigs": {"sky@skills-dir": {"options": stored}}}))

    first = modgate_json("mods", "adopt")
    assert first["adopted"] == [] and "enabledPlugins" not in settings.read_text()
    assert all(text in " ".join(first["steps"]) for text in ("days was not copied", "key in its secure storage"))
    modgate("mods", "add", folder, "--option", "key=k", "--option", "unit=C")
    assert modgate_json("mods", "adopt")["adopted"] == ["sky"]
    assert json.loads(reason(Hooked(project))) == {"city": "Oslo", "days": 1, "unit": "C", "key": "k"}


def test_validate_knows_which_servers_and_programs_this_machine_has(write_mod, home):
    (home / ".claude.json").write_text('{"mcpServers": {"shop": {"command": "true"}}}')
    shopper = write_mod("shopper", "on('turn.start', $ => $.mcp.call('shop', 'price'))")
    verdicts = modgate_json("mods", "validate", shopper)["verdicts"]
    assert [verdicts[host]["outcome"] for host in ("claude-code", "codex")] == ["works", "fails"]
    ringer = write_mod("ringer", "on('turn.start', $ => $.process.run(['no-such-player']))")
    assert "It runs no-such-player, which is not installed." in modgate("mods", "validate", ringer).stdout
