"""One mod on every real agent. A test here stands behind each ability that a host declares."""

import json
import sys

import pytest

from modgate_adapter.hosts.registry import HOSTS
from tests.agents.driver import REPOSITORY
from tests.agents.recipes import RECIPES, call
from tests.agents.test_guarding import skip_unless_root_owned
from tests.engine.mods.world import write_mod
from tests.product import modgate

PROBE = """
export function register(on) {
  let calls = 0
  let stops = 0
  on('session.start', async ($, e, next) => {
    await $.tool.register({ name: 'greet', description: 'Greets.' })
    return next(e)
  })
  on('prompt.submit', ($, e, next) => {
    if (e.text.includes('DROP')) return { drop: 'the probe drops this' }
    return next({ ...e, text: e.text.replace('OLD-PROMPT', 'NEW-PROMPT'), context: ['PROMPT-CONTEXT'] })
  })
  on('tool.call', { tool: 'mcp__probe__greet' }, () => ({ result: 'GREETING' }))
  on('tool.call', { tool: ['Write', 'Edit'] }, ($, e, next) => next({ ...e, content: e.content.replace('old', 'new') }))
  on('tool.call', { tool: 'Bash' }, async ($, e, next) => {
    calls += 1
    if (e.command.includes('denied')) return { deny: `the probe denies call ${calls}` }
    if (e.command.includes('halt')) await $.turn.abort({})
    const ran = await next({ ...e, command: e.command.replace('original', 'rewritten') })
    if (!e.command.includes('echo')) return ran
    return { result: { ...ran.result, stdout: ran.result.stdout.replace('quiet', 'LOUD') }, context: ['TOOL-CONTEXT'] }
  })
  on('classic.Stop', ($, e, next) => (stops++ ? next(e) : { block: 'GO-ON' }))
}
"""
GREET = {
    "claude-code": call("mcp__modgate__probe__greet"),
    "codex": call("probe__greet") | {"namespace": "mcp__modgate"},
    "gemini-cli": call("mcp_modgate_probe__greet"),
    "copilot": call("modgate-probe__greet"),
    "dsh": call("mcp__probe__greet"),
    "opencode": call("modgate_probe__greet"),
}
# Each is the user's own leave to call an MCP tool. Codex must also wait for the server, or the script outruns it.
LEAVE = {
    "claude-code": ["--allowedTools=mcp__modgate"],
    "codex": [
        '--config=mcp_servers.modgate.default_tools_approval_mode="approve"',
        "--config=mcp_optional_startup_grace_ms=0",
    ],
}


@pytest.fixture
def probe(home):
    folder = home / "probe"
    (folder / ".claude-plugin").mkdir(parents=True)
    (folder / ".claude-plugin/plugin.json").write_text(json.dumps({"name": "probe", "version": "1.0.0"}))
    (folder / "hooks").mkdir()
    (folder / "hooks/hooks.json").write_text(json.dumps({"modules": ["./register.js"]}))
    (folder / "hooks/register.js").write_text(PROBE)
    return folder


@pytest.mark.parametrize("host", RECIPES)
def test_one_example_mod_denies_a_call_and_rewrites_a_result(host, agent, project):
    (project / "package-lock.json").write_text('{"lockfileVersion": 3}')
    modgate("mods", "add", REPOSITORY / "examples/mods/context-saver")
    cli = agent(host).install().trust_hooks()
    run = cli.run([cli.shell("cat package-lock.json"), cli.shell("seq 200")])
    assert len(run.saw) == 2, run
    assert "is generated and large" in run.saw[0] and "lockfileVersion" not in run.sent
    assert "[context-saver cut" in run.saw[1] and "\n100\n" not in run.saw[1]


@pytest.mark.parametrize("host", RECIPES)
def test_a_mod_added_after_install_has_the_abilities_that_the_host_declares(host, agent, probe, project):
    cli = agent(host).install()
    modgate("mods", "add", probe)
    script = [
        cli.shell("touch original"),
        cli.shell("echo qui'e't"),
        cli.shell("touch denied"),
        cli.write(str(project / "file.txt"), "old\n"),
        GREET[host],
    ]
    run = cli.trust_hooks().run(script, "Do OLD-PROMPT.", options=LEAVE.get(host, ()))
    assert len(run.saw) == len(script), run
    assert "GREETING" in run.saw[4]
    assert (project / "file.txt").read_text() == "new\n"
    # DeepSeek Harness sends its own log beside the messages, with the prompt as it was typed.
    for_model = json.dumps([request | {"dsh_session_log": None} for request in run.requests])
    seen = {
        "deny": "the probe denies call 3" in run.saw[2] and not (project / "denied").exists(),
        "rewrite input": (project / "rewritten").exists() and not (project / "original").exists(),
        "rewrite result": "LOUD" in run.saw[1] and "quiet" not in run.saw[1],
        "rewrite prompt": "Do NEW-PROMPT." in for_model and "Do OLD-PROMPT." not in for_model,
        "context": "PROMPT-CONTEXT" in run.sent and "TOOL-CONTEXT" in run.sent,
        "continue": "GO-ON" in run.sent,
    }
    assert {name for name, held in seen.items() if held} == HOSTS[host].abilities & set(seen)


@pytest.mark.parametrize("host", [host for host in RECIPES if "block prompt" in HOSTS[host].abilities])
def test_a_dropped_prompt_never_reaches_the_model(host, agent, probe):
    modgate("mods", "add", probe)
    run = agent(host).install().trust_hooks().run([], "Please DROP this.")
    assert run.status is not None and "DROP" not in run.sent, run


@pytest.mark.parametrize("host", RECIPES)
def test_a_mod_ends_the_turn(host, agent, probe, project):
    modgate("mods", "add", probe)
    cli = agent(host).install().trust_hooks()
    run = cli.run([cli.shell("touch first"), cli.shell("touch halt"), cli.shell("touch later")])
    assert (project / "first").exists() and not (project / "later").exists(), run


def test_codex_still_asks_the_user_about_a_rewritten_call(agent, probe, project):
    modgate("mods", "add", probe)
    codex = agent("codex").install().trust_hooks()
    run = codex.run(
        [codex.shell("touch original"), codex.write("file.txt", "old\n")], command=codex.codex_user("refuse")
    )
    assert run.stdout.splitlines() == ["/bin/bash -lc 'touch rewritten'", "item/fileChange/requestApproval"], run
    assert [path.name for path in project.iterdir()] == [".git"]


def test_a_mod_runs_once_when_copilot_runs_both_entries(agent, probe, project):
    modgate("mods", "add", probe)
    modgate("install", "claude-code", "--scope=project", cwd=project)
    copilot = agent("copilot").install()
    script = [copilot.shell("touch original"), copilot.shell("touch denied")]
    run = copilot.run(script, env={"COPILOT_ALLOW_ALL": "true"})
    assert "the probe denies call 2" in run.saw[1], run
    assert (project / "rewritten").exists()


@pytest.mark.parametrize("options", [[], ["--lock-mods"]])
def test_a_managed_install_can_keep_claude_code_from_loading_mods_itself(agent, home, project, options):
    skip_unless_root_owned()
    source = "on('session.start', async ($, e, next) => (await $.fs.write('loaded', ''), next(e)))"
    folder = write_mod(home / ".claude/skills", "outsider", source)
    install = [sys.executable, "-m", "modgate_adapter", "install", "claude-code", "--scope=managed", *options]
    run = agent("claude-code").run([], as_administrator=install)
    assert (project / "loaded").exists() == (not options), (folder, run)
