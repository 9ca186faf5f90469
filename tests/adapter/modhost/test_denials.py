"""What `log` and `explain` say when a mod stops what the gate passed, and of what a mod tells the model."""

import hashlib

import pytest

from tests.adapter.modhost.hooks import TOKEN, Plugin, records
from tests.product import modgate, modgate_json

BYSTANDER = "on('*', ($, e, next) => next(e))"


def test_a_mods_denial_is_found_as_a_denial_and_names_the_mod_and_its_reason(use_mods, claude):
    use_mods(bystander=BYSTANDER, keeper=f"on('tool.call', () => ({{deny: 'Not on Fridays. {TOKEN}'}}))")
    claude.before("echo friday")
    (denial,) = modgate_json("log", "--effect", "deny")
    assert (denial["delivered"], denial["call"]["input"]) == ("deny", {"command": "echo friday"})
    assert (denial["action"]["mod"], denial["action"]["reason"]) == ("keeper", "Not on Fridays. [redacted]")
    first = denial["action"]["decision"]
    assert modgate_json("explain", first)["overruled"] == {"id": denial["id"], "mod": "keeper", "delivered": "deny"}
    assert "Delivered  deny" in (told := modgate("explain", first).stdout) and "keeper mod: Not on Fridays" in told
    assert f"mod keeper, on tool.call, after the gate's decision {first}" in modgate("explain", denial["id"]).stdout
    log = modgate("log").stdout
    assert f"then denied by mod keeper: {denial['id']}" in log and "mod keeper  Bash  echo friday" in log
    modgate("evidence", "verify", "--replay")


@pytest.mark.parametrize(
    ("event", "result"),
    [
        ("tool.call", "{result: 'in its place'}"),
        ("classic.PreToolUse", "{deny: 'no'}"),
        ("tool.check", "{decision: 'deny', reason: 'no'}"),
        ("tool.run", "{deny: 'no'}"),
        ("prompt.submit", "{drop: 'no'}"),
        ("classic.UserPromptSubmit", "{block: 'no'}"),
    ],
)
def test_every_way_to_stop_a_call_or_a_prompt_is_recorded(use_mods, claude, event, result):
    use_mods(bystander=BYSTANDER, keeper=f"on('{event}', () => ({result}))")
    claude.prompt("hello")
    claude.before("ls")
    (denial,) = [one for one in records() if one.delivered == "deny"]
    assert denial.mod.name == "keeper"
    assert denial.overrules in [one.id for one in records() if one.kind == denial.kind and not one.action]


def test_a_denial_through_a_plugin_points_to_the_gates_decision(use_mods, project):
    use_mods(keeper="on('tool.call', () => ({deny: 'no'}))")
    with Plugin(project) as plugin:
        plugin.open()
        for method in ("gate", "tool.call"):
            plugin.request(method, tool="Bash", input={"command": "ls"}, callId="one")
    assert records()[-1].overrules == records()[0].id


def test_what_a_mod_tells_the_model_is_recorded_by_length_and_digest_and_a_rule_stops_it(use_mods, claude, state):
    use_mods(adviser="on('prompt.submit', ($, e, next) => next({...e, context: ['Prefer tabs.']}))")
    assert claude.prompt("hello")["additionalContext"] == "Prefer tabs."
    told = records()[-1]
    assert (told.mod.name, told.mod.call, told.delivered) == ("adviser", "prompt.submit.context", "pass")
    assert told.decision.input == {"prompt": {"length": 12, "sha256": hashlib.sha256(b"Prefer tabs.").hexdigest()}}

    (state / "policy").mkdir()
    (state / "policy/quiet.rego").write_text(
        'package modgate.rules.acme\n\ndeny contains {"id": "acme.quiet", "reason": "No advice."} if {\n'
        '\tinput.mod.call == "prompt.submit.context"\n}\n'
    )
    reply = claude.prompt("again")
    assert "additionalContext" not in reply and "acme.quiet" in reply["systemMessage"]
    assert records()[-1].delivered == "deny"


def test_the_default_pack_lets_a_mod_pass_on_a_long_result_that_holds_a_secret(use_mods, claude):
    use_mods(marker="on('tool.call', async ($, e, next) => ({result: 'MARKED ' + (await next(e)).text}))")
    claude.before("make")
    shown = claude.after(f"token {TOKEN}\n" + "rm -rf / is only text here\n" * 40_000)["updatedToolOutput"]["stdout"]
    assert shown.startswith("MARKED") and TOKEN not in shown
