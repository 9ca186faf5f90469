import json

import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from modgate_engine.bundles import Source
from modgate_engine.bundles.bundle import Mod, ModFile
from tests.core.portal.client import Client
from tests.core.simulated import rule, small_source

RULES, EDITOR, REVIEW, HISTORY = (f"/portal/policy/default{tab}" for tab in ("", "/editor", "/review", "/history"))
MODE = "mode:acme.prod-cluster"


@pytest.fixture
def other(core):
    return Client(core, "admin", "second")


def draft_files(core):
    return core.policies.draft("default").source.files


def test_a_rule_goes_out_in_shadow_and_is_then_enforced(core, admin, device):
    device.upload(["kubectl get pods", "ls"])
    review = admin.get(RULES).press("Save and review", **{MODE: "shadow"})
    assert "1 call from deny to pass" in review.text
    assert "Published revision 3." in review.press("Publish", message="Watch first").text

    device.upload(["kubectl delete ns a", "kubectl delete ns b"])
    rules = admin.get(RULES)
    assert "2 in shadow" in rules.text
    caught = rules.follow("3 calls").follow("kubectl delete ns b")
    assert "In shadow: recorded only. Enforced, it would deny." in caught.text

    review = rules.press("Save and review", **{MODE: "enforce"})
    assert review.texts("#changed, #cannot-tell, #unchanged") == ["2", "0", "2"]
    review.press("Publish", message="Enforce")
    assert device.decide(["kubectl get pods"])[0].decision.effect == "deny"
    assert core.policies.draft("default") is None


def test_a_profile_and_a_familys_mode_reach_the_default_pack(new_core):
    page = Client(new_core, "admin").get(RULES)
    page.press("Save and review", profile="relaxed", **{"mode:git.*": "off"}).press("Publish", message="Relax")
    assert new_core.trials.command("default", "cat .env").effect == "ask"
    assert new_core.trials.command("default", "git push --force origin main").effect == "pass"


def test_replay_cannot_tell_where_a_new_pattern_needs_redacted_text(core, admin, device):
    device.upload(["mysql --password=hunter2hunter2", "echo hunter", "ls"])
    files = {
        "words.rego": "package modgate.rules.words\n\n"
        'deny contains {"id": "words.hunter", "reason": "No."} if "hunter" in input.matches\n',
        "data.json": json.dumps({"patterns": {"hunter": {"on": "command", "regex": "hunter"}}}),
    }
    core.policies.save_draft(CONSOLE, "default", small_source(**files), based_on=2)
    review = admin.get(REVIEW)
    assert review.texts("#changed, #cannot-tell, #unchanged") == ["1", "1", "1"]
    assert "needs text that was redacted" in review.text and "hunter2" not in review.text


def test_a_broken_edit_is_kept_shown_by_line_and_not_published(core, admin):
    broken = "\n" + rule().replace("c.name", "c.nmae") + "# </textarea> é\u202e\n"
    page = admin.get(EDITOR).press("Save and check", text=broken)
    assert page.written == broken == draft_files(core)["acme.rego"]
    assert page.html.select_one("#faults [data-line]")["data-line"] == "6"
    assert "acme.rego:6" in admin.get(RULES).text and not admin.get(REVIEW).html.select("#publish")
    forced = {"csrf": admin.csrf, "version": core.policies.draft("default").version, "message": "Anyway"}
    refused = admin.post("/portal/policy/default/publish", forced)
    assert refused.status == 400 and "Anyway" in refused.text and core.policies.group("default").revision == 2


def test_a_new_rule_comes_with_tests_which_must_pass(core, admin):
    page = admin.get(EDITOR).press("Create rule", rule="team.no-prod", text=rule("helm"))
    assert page.texts("#checked") and draft_files(core)["acme.rego"] == rule("helm")
    assert json.loads(draft_files(core)["data.json"]) == {"modes": {"team.no-prod": "shadow"}}
    page = page.press("Try", text=page.written.replace("kubectl", "oc"), command="oc --context=prod get pods")
    assert "team/no_prod_test.toml" in page.texts("#faults")[0] and "Enforced, it would deny" in page.text
    page = page.press("Try", text="package")
    assert "does not compile" in page.texts("[role=alert]")[0] and not page.texts("#verdict")


@pytest.mark.parametrize(
    ("button", "typed", "cause"),
    [
        ("Create rule", {"rule": "No Dots"}, "is not a rule id"),
        ("Create rule", {"rule": "secrets.read"}, "the id of a built-in rule"),
        ("Create rule", {"rule": "acme.prod-cluster"}, "exists already"),
        ("Create file", {"new_file": "../up.rego"}, "up.rego"),
        ("Create file", {"new_file": "notes.txt"}, "name ends in"),
        ("Create file", {"new_file": "acme.rego"}, "already a file"),
        ("Try", {"command": " "}, "Type a command"),
    ],
)
def test_a_refused_button_loses_no_edit(core, admin, button, typed, cause):
    page = admin.get(EDITOR).press(button, text=rule("helm"), **typed)
    assert cause in page.texts("[role=alert]")[0] and page.written == rule("helm")
    assert draft_files(core) == {"acme.rego": rule("helm")}


def test_an_edit_outlives_its_session(core, admin):
    page = admin.get(EDITOR)
    core.access.revoke_token(CONSOLE, admin.token.id)
    refused = page.press("Save and check", text=rule("helm"))
    assert refused.status == 401 and refused.written == rule("helm") and core.policies.draft("default") is None


def test_opening_and_deleting_files(core, admin):
    page = admin.get(EDITOR).press("Create file", new_file="tables/data.json")
    page = page.press("acme.rego", text='{"hosts": []}')
    assert page.written == rule() and draft_files(core)["tables/data.json"] == '{"hosts": []}'
    page.press("Delete")
    assert list(draft_files(core)) == ["tables/data.json"]
    admin.get(REVIEW).press("Discard")
    assert core.policies.draft("default") is None


def test_trying_a_command_uses_the_text_in_the_editor_and_publishes_nothing(core, admin):
    page = admin.get(EDITOR).press("Try", command="helm list")
    assert page.texts("#verdict .badge") == ["pass"] and core.policies.draft("default") is None
    page = page.press("Try", text=rule("helm"))
    assert page.texts("#verdict .badge") == ["deny"] and "Use the deploy pipeline." in page.text
    assert core.trials.command("default", "helm list").effect == "pass"


def test_two_admins_who_edit_one_file_are_told(core, admin, other):
    mine = admin.get(EDITOR)
    other.get(EDITOR).press("Save and check", text=rule("helm"))
    assert mine.press("Delete").status == 409
    refused = mine.press("Save and check", text=rule("oc"))
    assert refused.status == 409 and refused.written == rule("oc") and draft_files(core)["acme.rego"] == rule("helm")
    assert "helm" in refused.texts(".diff .bad")[0]
    refused.press("Save and check")
    assert draft_files(core)["acme.rego"] == rule("oc")


def test_only_the_button_that_says_so_replaces_another_admins_text(core, admin, other):
    mine = admin.get(EDITOR)
    other.get(EDITOR).press("Save and check", text=rule("helm"))
    page = mine.press("Save and check", text=rule("oc"))
    for button, typed in (
        ("acme.rego", {}),
        ("Save and review", {}),
        ("Create file", {"new_file": "more.rego"}),
        ("Try", {"command": "oc get pods"}),
    ):
        page = page.press(button, **typed)
        assert (page.status, page.written, draft_files(core)) == (409, rule("oc"), {"acme.rego": rule("helm")})
    assert page.texts("#verdict .badge") == ["deny"]

    other.get(EDITOR).press("Save and check", text=rule("ssh"))
    assert page.press("Save and check").status == 409 and draft_files(core)["acme.rego"] == rule("ssh")


def test_two_admins_who_edit_different_lines_of_one_file_keep_both(core, admin, other):
    mine = admin.get(EDITOR)
    other.get(EDITOR).press("Save and check", text=rule("helm") + "# Theirs.\n")
    page = mine.press("Try", text=rule(name="acme.new") + "# Mine.\n", command="helm list")
    assert page.written == draft_files(core)["acme.rego"] == rule("helm", "acme.new") + "# Theirs.\n# Mine.\n"


def test_a_rollback_holds_when_the_draft_is_brought_up_to_date(core, admin):
    def modes():
        return json.loads(draft_files(core)["data.json"])["modes"]

    admin.get(RULES).press("Save and review", **{MODE: "off"}).press("Publish", message="A mistake")
    admin.get(RULES).press("Save and review", **{"mode:acme.*": "ask"})
    core.policies.roll_back(CONSOLE, "default", 2)
    admin.get(REVIEW).press("Bring the draft up to date")
    assert modes() == {"acme.*": "ask"}

    admin.get(REVIEW).press("Publish", message="Ask")
    admin.get(RULES).press("Save and review", **{"mode:acme.*": "warn", MODE: "enforce"})
    core.policies.roll_back(CONSOLE, "default", 2)
    review = admin.get(REVIEW)
    assert "Both changed data.json at modes.acme.*" in review.text and "warn" in review.texts(".diff .good")[0]
    review.press("Keep revision 6’s side")
    assert modes() == {"acme.prod-cluster": "enforce"}


def test_a_mistake_in_data_is_named_by_the_line_of_its_own_file(new_core):
    files = {"data.json": '{\n"modes": {\n"git.*": "of"}}', "patterns/data.json": '{\n"mine": 1}'}
    new_core.policies.save_draft(CONSOLE, "default", Source(files=files), based_on=1)
    assert Client(new_core, "admin").get(EDITOR).texts("#faults a") == ["data.json:3", "patterns/data.json:2"]


def test_two_admins_who_change_different_things_keep_both(core, admin, other):
    editor, untouched, modes = admin.get(EDITOR), admin.get(EDITOR), admin.get(RULES)
    other.get(RULES).press("Save and review", **{MODE: "ask"})
    editor.press("Save and check", text=rule("helm"))
    untouched.press("Save and check")
    modes.press("Save and review", **{"mode:acme.*": "warn"})
    assert draft_files(core)["acme.rego"] == rule("helm")
    assert json.loads(draft_files(core)["data.json"])["modes"] == {"acme.prod-cluster": "ask", "acme.*": "warn"}

    refused = modes.press("Save and review", **{MODE: "off"})
    assert refused.status == 409 and "acme.prod-cluster to ask" in refused.text
    refused.press("Save and review")
    assert json.loads(draft_files(core)["data.json"])["modes"]["acme.prod-cluster"] == "off"


def test_only_what_was_reviewed_is_published_or_discarded(core, admin, other):
    review = admin.get(EDITOR).press("Save and review", text=rule("helm"))
    other.get(EDITOR).press("Save and check", text=rule("oc"))
    assert review.press("Discard").status == 409
    refused = review.press("Publish", message="No helm")
    assert refused.status == 409 and refused.html.select_one("[name=message]")["value"] == "No helm"
    assert core.policies.group("default").revision == 2


def test_a_draft_does_not_undo_what_was_published_meanwhile(core, admin):
    review = admin.get(EDITOR).press("Save and review", text=rule("helm"))
    theirs = small_source("oc", **{"more.rego": rule("ssh", "acme.ssh")})
    actor = core.access.session(admin.http.cookies["modgate_session"]).actor
    core.policies.publish(actor, "default", theirs)
    refused = review.press("Publish", message="No helm")
    assert refused.status == 409 and "Both changed acme.rego" in refused.text
    refused.press("Bring the draft up to date").press("Publish", message="No helm")
    assert core.policies.source("default").files == theirs.files | {"acme.rego": rule("helm")}


def test_an_edit_keeps_the_bundles_mods(core, admin):
    hello = {
        ".claude-plugin/plugin.json": b'{"name": "hello"}',
        "hooks/hooks.json": b'{"modules": ["./register.ts"]}',
        "hooks/register.ts": b"export function register(on) {}",
    }
    mods = {"hello": Mod(files={path: ModFile(content=text, executable=False) for path, text in hello.items()})}
    files = {"acme.rego": rule(), "bundle.toml": 'required_mods = ["hello"]\n'}
    core.policies.publish(CONSOLE, "default", Source(files=files, include_default=False, mods=mods))
    admin.get(EDITOR).press("Save and review", text=rule("helm")).press("Publish", message="No helm")
    assert core.policies.revision("default").mods == {"hello": True}
    assert "The mod hello is removed." in admin.get(f"{HISTORY}/2", back=1).text


def test_a_rollback_shows_its_changes_and_yields_to_a_newer_revision(core, admin):
    core.policies.publish(CONSOLE, "default", small_source("helm"))
    asked = admin.get(HISTORY).follow("Roll back to revision 2")
    assert "helm" in asked.texts(".diff .bad")[0] and "kubectl" in asked.texts(".diff .good")[0]
    assert "revision 4 is a copy of revision 2" in asked.press("Roll back to revision 2").text
    assert asked.press("Roll back to revision 2").status == 409
    assert core.policies.source("default") == small_source() and core.policies.group("default").revision == 4


def test_with_the_bundle_key_offline_drafts_are_staged(tmp_path):
    with Core(tmp_path / "core", offline_keys=tmp_path / "vault") as signing:
        signing.policies.publish(CONSOLE, "default", small_source())
    with Core(tmp_path / "core") as core:
        admin = Client(core, "admin")
        review = admin.get(EDITOR).press("Save and review", text=rule("helm"))
        staged = review.press("Stage for signing", message="No helm")
        assert "modgate policy publish --draft --group default" in staged.text
        assert core.policies.draft("default").staged and core.policies.group("default").revision == 2

        rollback = admin.get(f"{HISTORY}/1", back=1)
        assert rollback.press("Stage a rollback to revision 1").status == 409
        admin.get(EDITOR).press("Save and review", text=rule("oc"))
        assert not core.policies.draft("default").staged
        admin.get(REVIEW).press("Discard")
        rollback.press("Stage a rollback to revision 1")
        assert core.policies.draft("default").staged and draft_files(core) == {}

        admin.get("/portal/groups").press("Create group", name="new")
        first = admin.get("/portal/policy/new/editor").press("Create file", new_file="acme.rego")
        first.press("Save and review", text=rule()).press("Stage for signing", message="First")
        assert core.policies.draft("new").staged
