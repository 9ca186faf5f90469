"""`mods new`."""

import json
import subprocess
from pathlib import Path

import deno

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


def test_the_types_accept_a_new_mod_and_catch_mistakes(home):
    """Deno holds a TypeScript compiler, which takes its options from a file of its own."""
    modgate("mods", "new", "mine")
    folder = home / "mine"
    options = json.loads((folder / "tsconfig.json").read_text())["compilerOptions"]
    (folder / "deno.json").write_text(json.dumps({"compilerOptions": options}))

    def check():
        files = [path for path in folder.glob("*/*") if path.suffix in (".ts", ".tsx")]
        env = {"DENO_DIR": str(home / "deno"), "DENO_NO_UPDATE_CHECK": "1", "NO_COLOR": "1"}
        command = [deno.find_deno_bin(), "check", "--no-remote", "--no-npm", *files]
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)

    assert (done := check()).returncode == 0, done.stderr
    module = folder / "hooks/register.tsx"
    module.write_text(module.read_text().replace("<Box gap", "<Box border gap").replace("() => 0", "() => 'none'"))
    assert "Found 2 errors" in check().stderr
