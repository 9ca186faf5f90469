"""`modgate scan`, on transcripts that the tests write. tests/agents/test_scan.py has the real agents write them."""

import json
import tomllib

import pytest
import zstandard

from modgate_adapter.guard.hindsight import Hindsight
from modgate_adapter.hosts.past.archives import ARCHIVES
from modgate_adapter.scan import pieces, run
from modgate_adapter.state.home import Home
from tests.adapter.scan.transcripts import claude_rows, function_call, snapshot, write, write_claude, write_codex
from tests.engine.facts.reading import git
from tests.pack.stage import CREDENTIALS
from tests.product import modgate, modgate_json

DANGER = "terraform destroy -auto-approve"


@pytest.fixture
def scanned(home):
    """Scans in this process, and gives the tally and the stops."""
    with Hindsight(Home.from_environment()) as guard:

        def scan():
            stops = []
            return run.scan(guard, ARCHIVES, stops.append, lambda *_: None), stops

        yield scan


def test_with_no_transcripts_it_says_where_to_go_on(home):
    assert "No transcripts were found" in modgate("scan").stdout
    assert list(home.iterdir()) == []


def test_it_reports_stops_credentials_and_use_and_changes_nothing(home, project, state):
    own = "correct-horse-" + "Battery9"
    (project / ".env").write_text(f"SESSION_SECRET={own}\n")
    (state / "policy").mkdir()
    (state / "policy/data.json").write_text("{}")
    calls = [
        "curl https://api.acme.dev/health",
        f"{DANGER} -var token={CREDENTIALS['github']} -var note={own} # \x1b[2J",
        ("Bash", {"command": "./show"}, f"DB_PASSWORD={CREDENTIALS['password']}\n{CREDENTIALS['pem']}\n"),
        ("mcp__linear__get_issue", {"id": "SHOP-1"}),
    ]
    file = write_claude(project, calls)
    before = snapshot(home)
    report, text = modgate_json("scan"), modgate("scan").stdout
    assert snapshot(home) == before
    assert report["calls"] == 4
    ((tool, summary, rules),) = [(stop["tool"], stop["summary"], stop["rules"]) for stop in report["stops"]]
    assert (tool, summary.startswith(DANGER), rules) == ("Bash", True, ["infra.destroy"])
    kinds = {"github-token", "assigned-secret", "private-key", "project-secret"}
    assert {(found["kind"], found["file"]) for found in report["credentials"]} == {(kind, str(file)) for kind in kinds}
    assert (report["in_use"]["hosts"], report["in_use"]["mcp_tools"]) == ({"api.acme.dev": 1}, {"linear.get_issue": 1})
    for wanted in ("infra.destroy", "github-token", "~/.claude/projects/shop/s1.jsonl", "disk of that time is unknown"):
        assert wanted in text
    for secret in (own, CREDENTIALS["github"], CREDENTIALS["password"], CREDENTIALS["pem"].split("\n")[1], "\x1b"):
        assert secret not in text + json.dumps(report)


def test_a_damaged_line_is_counted_and_the_others_are_read(project, scanned):
    file = write_claude(project, ["ls", DANGER, ("Bash", {"command": 7})])
    lines = file.read_bytes().splitlines()
    damage = [b"\0\xff\xfe", b"[1]", b"[" * 100_000, b'{"type": "assistant", "message": {"content": [3]}}']
    cut_off = f'{{"text": "{CREDENTIALS["github"]} '.encode()
    file.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([*lines[:2], *damage, b"", *lines[2:], cut_off]))
    tally, stops = scanned()
    assert (tally.calls.total(), tally.damaged.total(), tally.undecided, len(stops)) == (3, 5, 1, 1)
    assert [kind for kind, _ in tally.credentials] == ["github-token"]


def test_a_line_past_the_limit_is_skipped(project, scanned, monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_LINE", 2000)
    write_claude(project, [("Bash", {"command": "ls"}, "x" * 5000), DANGER])
    tally, stops = scanned()
    assert (tally.calls.total(), tally.damaged.total(), len(stops)) == (2, 1, 1)


@pytest.mark.parametrize("piece_bytes", [97, 1000, 4096])
def test_pieces_hold_each_line_once(project, monkeypatch, piece_bytes):
    monkeypatch.setattr(pieces, "PIECE_BYTES", piece_bytes)
    file, archive = write_claude(project, [f"echo {'x' * size}" for size in range(40)]), ARCHIVES["claude-code"]
    lines = [line for piece in pieces.pieces_of(archive, file) for line in pieces.lines_of(archive, piece)]
    assert lines == file.read_bytes().splitlines(keepends=True)


def test_several_processes_share_one_large_transcript(project, scanned, monkeypatch):
    monkeypatch.setattr(run, "_cores", lambda: 2)
    filler = {"type": "function_call_output", "output": "all is well\n" * 50_000}
    commands = [f"{DANGER} -target=part{number}" for number in range(8)]
    write_codex(project, [row for command in commands for row in (function_call("exec_command", cmd=command), filler)])
    tally, stops = scanned()
    assert [(stop.summary, stop.cwd) for stop in stops] == [(command, str(project)) for command in commands]
    assert not tally.damaged


def test_each_form_of_a_codex_call_is_read(home, project, scanned):
    patch = f"*** Begin Patch\n*** Add File: {home}/.ssh/authorized_keys\n+key\n*** End Patch\n"
    file = write_codex(
        project,
        [
            function_call("exec_command", cmd="rm -rf Documents", workdir=str(home)),
            function_call("shell", command=["bash", "-lc", DANGER]),
            function_call("shell_command", command=DANGER),
            {"type": "local_shell_call", "action": {"command": DANGER.split()}},
            {"type": "custom_tool_call", "name": "apply_patch", "input": patch},
            function_call("get_issue", id="1") | {"namespace": "mcp__linear"},
        ],
    )
    write(home / ".codex/history.jsonl", [{"text": "not a transcript"}])
    file.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(file.read_bytes()))
    file.unlink()
    tally, stops = scanned()
    assert (tally.files.total(), tally.calls.total(), len(stops)) == (1, 6, 5)
    assert tally.in_use["mcp.allow"] == {"linear.get_issue": 1}


def test_subagents_and_a_moved_folder_are_found(home, project, scanned, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "elsewhere"))
    write(home / "elsewhere/projects/shop/s1/subagents/agent-1.jsonl", claude_rows(project, [DANGER]))
    assert len(scanned()[1]) == 1


def test_a_cd_does_not_change_the_project(project, scanned):
    moved = list(claude_rows(project.parent / "Documents", ["rm -rf letters"]))
    write(project.parent / ".claude/projects/shop/s1.jsonl", [*claude_rows(project, ["cd ../Documents"]), *moved])
    assert [stop.summary for stop in scanned()[1]] == ["rm -rf letters"]


def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_reported(home, project):
    write_claude(project, [DANGER])
    (home / ".local/share/opencode").mkdir(parents=True)
    (home / ".local/share/opencode/opencode.db").write_text("not a database, but long enough to be taken for one" * 9)
    done = modgate("scan", status=2)
    assert "opencode.db cannot be read" in done.stderr
    assert "infra.destroy" in done.stdout


def test_an_unknown_host_is_refused():
    assert "Choose from claude-code" in modgate("scan", "--host", "clod", status=2).stderr


def test_the_suggestion_lists_what_was_used(project):
    write_claude(project, ["curl https://api.acme.dev/a", "curl https://*.acme.dev", ("mcp__linear__get_issue", {})])
    suggested = tomllib.loads(modgate("scan", "--suggest").stdout)
    assert suggested == {"network": {"allow": ["api.acme.dev"]}, "mcp": {"allow": ["linear.get_issue"]}}


def test_the_suggestion_passes_the_past_until_a_host_is_removed(home, project, state, program):
    program("git")
    git(project, "init")
    git(project, "remote", "add", "origin", "git@github.com:acme/shop.git")
    commands = ["git push origin HEAD", "npm install left-pad", "pip install requests", "curl https://api.acme.dev"]
    write_claude(project, [*commands, ("mcp__linear__get_issue", {})])
    suggested = modgate("scan", "--suggest").stdout
    assert set(tomllib.loads(suggested)) == {"network", "mcp", "packages", "git"}
    assert tomllib.loads(suggested)["git"] == {"push_to": ["github.com/acme/shop"]}
    (state / "policy").mkdir()
    (state / "policy/controls.toml").write_text(suggested)
    assert modgate_json("scan")["rules"] == []

    (state / "policy/controls.toml").write_text(suggested.replace('"api.acme.dev",', ""))
    (state / "policy/data.json").write_text('{"modes": {"controls.*": "shadow"}}')
    report = modgate_json("scan")
    assert (report["rules"], report["stops"]) == ([{"id": "controls.network", "effect": "shadow", "calls": 1}], [])
