import json

from tests.product import decide, modgate, modgate_json


def test_the_demo_shows_the_main_job_and_leaves_the_home_alone(home):
    report = modgate_json("demo")
    assert [call["effect"] for call in report["calls"]] == ["pass", "ask", "deny"]
    assert report["head"]["sequence"] == 3
    assert report["forgery"].startswith("record 3")
    assert list(home.iterdir()) == []


def test_check_decides_without_recording(project):
    assert modgate_json("check", "ls", "--cwd", project) == {"effect": "pass", "findings": []}
    report = modgate_json("check", "cat .env", "--cwd", project, status=1)
    assert (report["effect"], list(report["findings"][0])) == ("deny", ["id", "effect", "reason"])
    assert modgate_json("log") == []


def test_a_batch_gives_a_line_for_each_call_however_it_was_saved(project):
    calls = [{"tool": "Bash", "input": {"command": "ls"}}, {"tool": "Read", "input": {"file_path": ".env"}, "id": 2}]
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, calls))
    (project / "calls.jsonl").write_text(text, newline="")
    done = modgate("check", "--batch", "calls.jsonl", cwd=project)
    assert [json.loads(line)["effect"] for line in done.stdout.splitlines()] == ["pass", "deny"]
    done = modgate("check", "--batch", "-", stdin="{oops\n" + json.dumps(calls[0]), cwd=project, status=2)
    assert [json.loads(line)["effect"] for line in done.stdout.splitlines()] == ["deny", "pass"]
    assert "line 1" in done.stderr


def test_log_filters_and_explain(project):
    for command in ("ls", "cat .env", "pwd"):
        decide(command, project)
    assert [record["sequence"] for record in modgate_json("log", "--since", "1h")] == [3, 2, 1]
    assert modgate_json("log", "--host", "codex") == []
    (denied,) = modgate_json("log", "--effect", "deny", "--rule", "secrets.read", "--tool", "Bash")
    explained = modgate("explain", denied["id"]).stdout
    assert all(part in explained for part in ("secrets.read", "cat .env", f"read {project}/.env"))


def test_an_export_verifies_elsewhere_and_a_cut_tail_shows_against_a_kept_head(project, tmp_path, monkeypatch):
    for command in ("ls", "cat .env", "pwd"):
        decide(command, project)
    head = modgate_json("evidence", "verify")["head"]["digest"]
    lines = modgate("evidence", "export").stdout.splitlines()
    key, export = tmp_path / "key.pem", tmp_path / "export.jsonl"
    key.write_text("\ufeff" + modgate("key", "show").stdout, newline="\r\n")
    monkeypatch.setenv("MODGATE_HOME", str(tmp_path / "auditor"))

    def verify(kept, *options, status):
        export.write_text("\ufeff" + "\n\n".join(kept), newline="\r\n")
        return modgate("evidence", "verify", export, "--key", key, *options, status=status).stdout

    assert head in verify(lines, "--replay", "--head", head, status=0)
    assert "record 2" in verify([lines[0], lines[2]], status=1)
    assert "Verified 2 records" in verify(lines[:2], status=0)
    assert "without the head" in verify(lines[:2], "--head", head, status=1)
    assert "no record" in verify([], status=1)
    assert "--key" in modgate("evidence", "verify", export, status=2).stderr


def test_a_ledger_that_is_gone_fails_against_a_kept_head():
    assert modgate_json("evidence", "verify")["records"] == 0
    assert "without the head" in modgate_json("evidence", "verify", "--head", "ab" * 32, status=1)["error"]


def test_status_names_a_mode_that_reaches_no_rule(state):
    modes = ["secrets.read", "git.*", "secrets.raed", "secrets", "gti.*"]
    (state / "config.toml").write_text("[policy.modes]\n" + "".join(f'"{name}" = "ask"\n' for name in modes))
    assert modgate_json("status")["unused_modes"] == modes[2:]
