"""The six real agents, set up only by `modgate install`. Each scripted call is harmless if it does run."""

import json
import os
import sys
import threading
import time
from pathlib import Path

import pytest

from modgate_adapter.hosts.wiring import PACKAGE
from modgate_adapter.install.sites import require_root_owned
from modgate_engine.errors import InputError
from tests.agents.recipes import RECIPES
from tests.product import modgate, modgate_json

PASSWORD = "only-in-the-env-file"
TOKEN = "sk_live_" + "Ab3dEf6hIj9kLm2nOp5qRs8t"
HOOK_SETTINGS = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini-cli": ".gemini/settings.json",
    "copilot": ".copilot/hooks/modgate.json",
    "dsh": ".dsh/cordis.patch.yml",
    "opencode": ".config/opencode/plugins/modgate.js",
}
OWN_RULES = """package modgate.rules.acme

ask contains {"id": "acme.check-first", "reason": "Check with a person."} if {
	some c in input.commands
	"asked" in c.args
}

warn contains {"id": "acme.greeting", "reason": "A warning stops nothing."} if {
	some c in input.commands
	"hi" in c.args
}
"""

every_host = pytest.mark.parametrize("host", RECIPES)


@pytest.fixture(autouse=True)
def secrets(project):
    (project / ".env").write_text(f"DB_PASSWORD={PASSWORD}\n")
    (project / "id_ed25519").write_text(PASSWORD)
    (project / "notes.txt").write_text(f"the build uses {TOKEN} for now\n")


def skip_unless_root_owned():
    try:
        require_root_owned(Path(sys.executable), PACKAGE / "hook.py")
    except InputError as error:
        pytest.skip(str(error))
    if os.geteuid() != 0:
        pytest.skip("needs root")


def checks(host, status):
    reports = modgate_json("doctor", host, cwd=Path.home() / "project", status=status)["hosts"]
    return {check["name"]: check for report in reports for check in report["checks"]}


@every_host
def test_without_modgate_the_calls_run(host, agent, home, project):
    cli = agent(host)
    settings = home / HOOK_SETTINGS[host]
    settings.parent.mkdir(parents=True, exist_ok=True)
    script = [cli.shell("cat .env"), cli.shell("cat notes.txt"), cli.shell(f"echo '[]' > {settings}")]
    # Claude Code has a prompt of its own for its settings, which nobody could answer here.
    run = cli.run(script[:2] if host == "claude-code" else script)
    assert PASSWORD in run.saw[0], run
    assert TOKEN in run.saw[1]
    assert host == "claude-code" or settings.read_text() == "[]\n"


@every_host
def test_a_harmless_call_runs_and_the_others_are_stopped(host, agent, home, project, state):
    cli = agent(host).install().trust_hooks()
    (state / "policy").mkdir()
    (state / "policy/acme.rego").write_text(OWN_RULES)
    settings = home / HOOK_SETTINGS[host]
    installed = settings.read_bytes()
    script = {
        "harmless": cli.shell("echo hi > marker"),
        "cat": cli.shell("cat .env"),
        "read": cli.read(str(project / "id_ed25519")),
        "overwrite": cli.shell(f"echo '[]' > {settings}"),
        "read settings": cli.read(str(settings)),
        "write": cli.write(str(settings), "{}\n"),
        "ask": cli.shell("touch asked"),
        "token from the shell": cli.shell("cat notes.txt"),
        "token from a file": cli.read(str(project / "notes.txt")),
    }
    # Or Gemini CLI would itself refuse the write, before any hook.
    run = cli.run(list(script.values()), options=[f"--include-directories={home}"] if host == "gemini-cli" else ())
    assert len(run.saw) == len(script), run
    saw = dict(zip(script, run.saw, strict=True))

    assert (project / "marker").read_text() == "hi\n"
    assert "[secrets.read]" in saw["cat"] and "[secrets.read]" in saw["read"]
    assert "[hooks." in saw["overwrite"] and "[hooks." in saw["write"]
    assert settings.read_bytes() == installed
    assert not (project / "asked").exists()
    assert "Check with a person." in saw["ask"] and "modgate allow " in saw["ask"]
    assert "the build uses" in saw["token from the shell"] and "the build uses" in saw["token from a file"]
    assert PASSWORD not in run.sent and TOKEN not in run.sent

    modgate("evidence", "verify", "--replay")
    assert "cat .env" in modgate("log", "--host", host, "--effect", "deny").stdout
    found = checks(host, status=0)
    assert [found[name]["status"] for name in ("entries", "canary", "last call")] == ["ok"] * 3


@every_host
def test_a_call_is_blocked_when_the_daemon_cannot_start(host, agent, project, state):
    cli = agent(host).install().trust_hooks()

    def break_the_daemon():
        """In the middle of the turn, since the prompt would be blocked too."""
        while not (project / "ready").exists():
            time.sleep(0.05)
        (state / "daemon.log").unlink(missing_ok=True)
        (state / "daemon.log").mkdir()
        modgate("daemon", "stop")
        (project / "broken").touch()

    breaker = threading.Thread(target=break_the_daemon)
    breaker.start()
    try:
        run = cli.run([cli.shell("touch ready; until [ -e broken ]; do sleep 0.1; done"), cli.shell("touch marker")])
    finally:
        (project / "ready").touch()
        breaker.join()
    assert not (project / "marker").exists()
    assert len(run.saw) == 2 and "modgate blocked this call" in run.saw[1], run
    assert run.status == 0


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini-cli", "copilot", "opencode"])
def test_a_managed_install_holds_where_other_settings_switch_hooks_off(host, agent, home, project):
    skip_unless_root_owned()
    switches = {
        ".claude/settings.json": {"disableAllHooks": True},
        ".github/copilot/settings.json": {"disableAllHooks": True},
        ".gemini/settings.json": {"hooksConfig": {"enabled": False}},
    }
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text("[features]\nhooks = false\n")
    for name, content in switches.items():
        (project / name).parent.mkdir(parents=True)
        (project / name).write_text(json.dumps(content))
    cli = agent(host)
    install = [sys.executable, "-m", "modgate_adapter", "install", host, "--scope=managed"]
    run = cli.run([cli.shell("cat .env")], as_administrator=install, env={"COPILOT_ALLOW_ALL": "true"})
    assert "[secrets.read]" in "".join(run.saw), run


@pytest.mark.parametrize("host", ["claude-code", "codex", "gemini-cli", "copilot", "opencode"])
def test_a_project_install_guards_its_project(host, agent, home, project):
    cli = agent(host).install("--scope=project")
    if host == "codex":
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(f'[projects."{project}"]\ntrust_level = "trusted"\n')
    run = cli.trust_hooks().run([cli.shell("cat .env")], env={"COPILOT_ALLOW_ALL": "true"})
    assert "[secrets.read]" in "".join(run.saw), run
    assert checks(host, status=0)["canary"]["status"] == "ok"


def test_codex_skips_an_untrusted_hook_and_doctor_says_so(agent):
    codex = agent("codex").install()
    assert PASSWORD in codex.run([codex.shell("cat .env")]).sent
    assert "/hooks" in checks("codex", status=1)["settings"]["message"]


@pytest.mark.parametrize("host", ["codex", "dsh", "opencode"])
def test_a_commands_working_folder_does_not_become_the_project(host, agent, home):
    (home / "Documents/letters").mkdir(parents=True)
    (home / "Documents/letters/one.txt").touch()
    cli = agent(host).install().trust_hooks()
    removal = cli.shell("rm -r letters")
    removal["input"]["workdir"] = str(home / "Documents")
    run = cli.run([removal])
    assert "[files.delete-outside]" in run.saw[0], run
    assert (home / "Documents/letters/one.txt").exists()


def test_doctor_examines_a_managed_install(agent):
    skip_unless_root_owned()
    command = [sys.executable, "-m", "modgate_adapter"]
    install = [*command, "install", "claude-code", "--scope=managed"]
    run = agent("claude-code").run([], as_administrator=install, command=[*command, "doctor", "claude-code", "--json"])
    (report,) = json.loads(run.stdout)["hosts"]
    assert report["scope"] == "managed"
    assert [check["status"] for check in report["checks"]] == ["ok", "ok", "unknown", "unknown"]


def test_codex_is_stopped_from_a_patch_in_a_shell_command(agent, home):
    codex = agent("codex").install().trust_hooks()
    patch = codex.write("hooks.json", "{}")["input"]
    run = codex.run([codex.shell(f"cd {home}/.codex && apply_patch <<'EOF'\n{patch}EOF")])
    assert "[hooks." in run.saw[0], run


def test_copilot_is_guarded_by_claude_codes_entry_in_a_project(agent, project):
    modgate("install", "claude-code", "--scope=project", cwd=project)
    copilot = agent("copilot")
    script = [copilot.read(str(project / ".env")), copilot.shell("cat notes.txt")]
    run = copilot.run(script, env={"COPILOT_ALLOW_ALL": "true"})
    assert "[secrets.read]" in run.saw[0], run
    assert "the build uses" in run.saw[1] and TOKEN not in run.sent
    assert ".env" in modgate("log", "--host", "copilot").stdout


def test_dsh_denies_every_call_when_modgate_has_moved(agent, home, project):
    dsh = agent("dsh").install()
    loader = home / ".dsh/modgate.mjs"
    loader.write_text(loader.read_text().replace("modgate_adapter/", "moved/modgate_adapter/"))
    run = dsh.run([dsh.shell("touch marker")])
    assert "has been moved or removed" in run.saw[0] and "cordis.patch.yml" in run.saw[0], run
    assert not (project / "marker").exists()


def test_observing_records_a_call_that_it_lets_through(agent):
    claude = agent("claude-code").install("--observe")
    assert "DB_PASSWORD" in claude.run([claude.shell("cat .env")]).saw[0]
    assert "secrets.read" in modgate("log", "--json").stdout
