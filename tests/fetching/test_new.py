"""`mods new`."""

import subprocess
from pathlib import Path

from tests.product import decide, modgate, modgate_json


def test_a_new_mod_is_valid_passes_its_tests_and_runs(home, project):
    modgate("mods", "new", "mods/call-count")
    folder = home / "mods/call-count"
    assert modgate_json("mods", "validate", folder)["warnings"] == []
    assert modgate("mods", "test", folder).stdout.endswith("2 passed, 0 failed\n")
    modgate("mods", "add", folder)
    decide("ls", project)
    assert "so far: 1" in modgate("mods", "run", "call-count", "--in-agent", cwd=project).stdout


def test_claude_code_accepts_a_new_mod_and_passes_its_tests(home, program):
    claude = program("claude")
    modgate("mods", "new", "call-count")
    environment = {
        "HOME": str(home),
        "PATH": f"{Path(program('node')).parent}:/usr/bin:/bin",
        "CLAUDE_CODE_TMPDIR": str(home),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    for action in ("validate", "test"):
        command = [claude, "plugin", action, home / "call-count"]
        done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
    assert " 2 pass" in done.stdout + done.stderr


def test_it_overwrites_nothing_and_needs_a_fit_name(home):
    modgate("mods", "new", "mine")
    (home / "mine/hooks/register.tsx").write_text("my work")
    assert "exists already" in modgate("mods", "new", "mine", status=2).stderr
    assert (home / "mine/hooks/register.tsx").read_text() == "my work"
    assert "letters, digits" in modgate("mods", "new", "it's mine", status=2).stderr
