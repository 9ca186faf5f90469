import pytest

from modgate_adapter.guard.layers import set_trust
from modgate_adapter.state.home import Home
from tests.engine.gate.rules import rule
from tests.product import decide, modgate, modgate_json, send, tool_call

BROKEN = rule("a").replace('== "kubectl"', '== = "kubectl"')


@pytest.fixture
def mine(state):
    (state / "policy").mkdir()
    return state / "policy" / "mine.rego"


def test_edits_take_effect_on_the_next_call(project, mine):
    assert decide("kubectl get pods", project)[0] == "pass"
    mine.write_text(rule("a"))
    assert decide("kubectl get pods", project)[0] == "deny"
    mine.write_text(rule("a", "ask"))
    assert decide("kubectl get pods", project)[0] == "ask"
    mine.unlink()
    assert decide("kubectl get pods", project)[0] == "pass"
    assert modgate_json("evidence", "verify", "--replay")["records"] == 4


def test_a_broken_edit_is_reported_on_every_call_while_the_last_good_version_holds(project, mine):
    mine.write_text(rule("a"))
    decide("ls", project)
    mine.write_text(BROKEN)
    for _ in range(2):
        assert b"mine.rego:5" in send(tool_call(project, command="ls")).stdout
        assert [decide(command, project)[0] for command in ("kubectl", "ls")] == ["deny", "pass"]
        modgate("daemon", "stop")
    assert "mine.rego:5" in modgate("status", status=1).stdout
    assert "mine.rego:5" in modgate("check", "ls").stderr


def test_with_no_good_version_calls_are_blocked_and_the_file_is_named(project, mine):
    mine.write_text(BROKEN)
    effect, reason = decide("ls", project)
    assert effect == "deny"
    assert "mine.rego:5" in reason


def test_a_projects_layer_runs_only_once_trusted_and_only_there(project, home):
    (project / ".modgate/policy").mkdir(parents=True)
    (project / ".modgate/policy/a.rego").write_text(rule("a"))
    (project / "vendored/.git").mkdir(parents=True)
    assert b"policy trust" in send(tool_call(project, command="kubectl")).stdout
    assert send(tool_call(project, command="kubectl")).stdout == b"{}\n"
    modgate("policy", "trust", project)
    assert [decide("kubectl", cwd)[0] for cwd in (project, project / "vendored")] == ["deny", "deny"]
    assert decide("kubectl", home, session="elsewhere")[0] == "pass"


def test_modes_in_the_settings_apply_and_are_recorded(project, state):
    (state / "config.toml").write_bytes(b'\xef\xbb\xbf# mine\r\n[policy.modes]\r\n"secrets.*" = "shadow"\r\n')
    assert decide("cat .env", project)[0] == "pass"
    assert modgate_json("log")[0]["layers"][0]["modes"] == {"secrets.read": "shadow"}
    assert "[secrets.read (shadow)]" in modgate("log").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[policy]\nobserv = true", "unknown key `policy.observ`"),
        ("colour = 1", "unknown key `colour`"),
        ("[policy", "not valid TOML"),
        ("version = 2", "newer modgate"),
        ('[policy]\nobserve = "no"', "policy.observe"),
        ('[policy]\nprofile = "Stern"', "config.toml: `policy.profile`: there is no profile 'Stern'"),
        ("[evidence]\nkeep_days = true", "evidence.keep_days"),
        ("[evidence]\nkeep_days = 999999", "evidence.keep_days"),
    ],
)
def test_bad_settings_are_an_error_and_block_calls(project, state, text, cause):
    (state / "config.toml").write_text(text)
    assert cause in modgate("check", "ls", status=2).stderr
    effect, reason = decide("ls", project)
    assert effect == "deny"
    assert cause in reason


@pytest.mark.parametrize("link", [".modgate-state/policy", ".modgate-state/policy/team", "project/.modgate/policy"])
def test_rules_behind_a_link_that_breaks_still_hold(home, state, project, link):
    (home / "shared").mkdir()
    (home / "shared/a.rego").write_text(rule("a"))
    (home / link).parent.mkdir(exist_ok=True)
    (home / link).symlink_to(home / "shared")
    set_trust(Home.from_environment(), project)
    assert "acme.a" in modgate("check", "kubectl", "--cwd", project, status=1).stdout
    (home / "shared").rename(home / "moved")
    done = modgate("check", "kubectl", "--cwd", project, status=1)
    assert "acme.a" in done.stdout
    assert "last good version holds" in done.stderr


def test_settings_behind_a_broken_link_are_an_error(state):
    (state / "config.toml").symlink_to(state / "gone.toml")
    assert "link to no file" in modgate("check", "ls", status=2).stderr


def test_checking_a_project_in_place_of_its_layer_is_no_success(project):
    (project / ".modgate/policy").mkdir(parents=True)
    (project / ".modgate/policy/a.rego").write_text(BROKEN)
    assert ".modgate/policy" in modgate("policy", "check", project, status=2).stderr
