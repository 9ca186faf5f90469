"""The `policy` commands, as docs/policy.md has a new user run them."""

import json
import subprocess
from pathlib import Path

from modgate_engine import Pack
from modgate_engine.rego.catalogue import catalogue, markdown
from tests.product import decide, modgate, modgate_json

REPOSITORY = Path(__file__).parents[3]
PRODUCTION = "kubectl --context prod get pods"


def test_write_test_replay_shadow_and_enforce(home, state, project):
    assert decide(PRODUCTION, project)[0] == "pass"
    draft = home / "draft"
    modgate("policy", "new", draft, "--id", "acme.prod-cluster")
    assert modgate("policy", "check", draft).stdout == "The pack loads.\n"
    assert modgate("policy", "test", draft).stdout == "5 passed, 0 failed\n"
    assert f"pass -> deny  Bash  {PRODUCTION}  +acme.prod-cluster (deny)" in modgate("policy", "replay", draft).stdout

    (draft / "data.json").write_text('{"modes": {"acme.prod-cluster": "shadow"}}')
    draft.rename(state / "policy")
    assert decide(PRODUCTION, project)[0] == "pass"
    assert len(modgate_json("log", "--rule", "acme.prod-cluster")) == 1

    (state / "policy/data.json").unlink()
    report = modgate_json("policy", "replay", "--since", "1h")
    assert (report["layer"], report["changed"], report["total"]) == ("user", 2, 2)
    assert decide(PRODUCTION, project)[0] == "deny"


def test_new_overwrites_nothing_and_refuses_a_bad_id(home):
    modgate("policy", "new", home / "pack")
    assert "exists already" in modgate("policy", "new", home / "pack", status=2).stderr
    assert "FAMILY.NAME" in modgate("policy", "new", home / "pack", "--id", "../a.b", status=2).stderr


def test_a_refused_pack_exits_1_and_a_missing_one_2(home):
    modgate("policy", "new", home / "pack")
    source = home / "pack/team/prod_cluster.rego"
    source.write_text(source.read_text().replace("command.flags", "command.flag"))
    for command in ("check", "test", "replay"):
        (error,) = modgate_json("policy", command, home / "pack", status=1)["errors"]
        assert error.startswith("team/prod_cluster.rego:14: there is no fact")
    assert "is not a folder" in modgate("policy", "check", home / "nowhere", status=2).stderr


def test_only_a_pack_for_publishing_may_set_the_default_packs_modes(home, state):
    for folder in (home / "pack", state / "policy"):
        folder.mkdir()
        (folder / "data.json").write_text('{"modes": {"secrets.read": "ask"}}')
    assert modgate_json("policy", "check", home / "pack")["needs_default"]
    assert "config.toml" in modgate("policy", "check", status=1).stdout


def test_a_projects_layer_runs_from_trust_until_revoked(project):
    modgate("policy", "new", project / ".modgate/policy")
    modgate("check", PRODUCTION, cwd=project)
    modgate("policy", "trust", project / ".modgate/policy")
    modgate("check", PRODUCTION, cwd=project, status=1)
    modgate("policy", "trust", "--revoke", cwd=project)
    modgate("check", PRODUCTION, cwd=project)


def test_facts_are_printed_redacted():
    assert modgate_json("policy", "facts", "mysql -pabc")["commands"][0]["args"] == ["-p[redacted]"]
    assert modgate_json("policy", "facts", "--tool", "mcp__db__query", '{"a": 1}')["mcp"]["args"] == {"a": 1}


def test_opa_checks_rules_against_the_schema(home, program):
    (home / "facts.json").write_text(modgate("policy", "schema").stdout)
    (home / "wrong.rego").write_text("package a\nb if input.comands\n")
    check = [program("opa"), "check", "--strict", "--schema", home / "facts.json", "--format=json"]
    assert subprocess.run([*check, "--bundle", REPOSITORY / "examples/policy"]).returncode == 0
    refused = subprocess.run([*check, home / "wrong.rego"], capture_output=True)
    assert "input.comands" in json.loads(refused.stderr)["errors"][0]["message"]


def test_the_rules_page_is_current():
    page = (REPOSITORY / "docs/rules.md").read_text()
    assert page == markdown(Pack.default()), "run: modgate policy rules --markdown > docs/rules.md"
    assert all(entry.description for entry in catalogue(Pack.default()))


def test_a_sample_in_the_users_own_layer_starts_in_shadow_and_keeps_their_data(state):
    (state / "policy").mkdir()
    (state / "policy/data.json").write_text('{"teams": ["web"]}')
    assert "in shadow" in modgate("policy", "new").stdout
    modgate("check", "kubectl --context prod get pods")
    data = state / "policy/data.json"
    assert "web" in data.read_text()
    data.write_text(data.read_text().replace("shadow", "enforce"))
    modgate("check", "kubectl --context prod get pods", status=1)
    assert "built-in rule" in modgate("policy", "new", "--id", "secrets.read", status=2).stderr


def test_rules_lists_the_users_own_beside_the_default_packs(state):
    (state / "policy").mkdir()
    rule = 'deny contains {"id": "mine.tool", "reason": "Not here."} if input.tool == "Mine"'
    (state / "policy/mine.rego").write_text(f"package modgate.rules.mine\n\n{rule}\n")
    layers = {entry["id"]: entry["layer"] for entry in modgate_json("policy", "rules")}
    assert (layers["mine.tool"], layers["secrets.read"]) == ("user", "base")
    assert "mine.tool  deny  (the user's own)" in modgate("policy", "rules").stdout


def test_a_profile_and_a_batchs_tool_may_be_written_in_any_case(state):
    (state / "config.toml").write_text('[policy]\nprofile = "STRICT"\n')
    assert modgate_json("status")["profile"] == "strict"
    line = '{"tool": "BASH", "input": {"command": "cat ~/.ssh/id_rsa"}}'
    assert "secrets.read" in modgate("check", "--batch", "-", stdin=line).stdout
