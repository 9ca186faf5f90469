"""The commands and types of subagent that a mod defines in Markdown."""

import json

import pytest

from tests.adapter.modhost.hooks import Hooked, records
from tests.adapter.modhost.test_dsh import configure
from tests.engine.facts.reading import write_files
from tests.product import modgate

HOOKS = """
    on('command.run', {command: 'kit:hi'}, ($, e) => ({text: `HI ${e.args}`}))
    on('tool.call', {tool: 'Agent'}, ($, e, next) => ($.ui.log(e.subagent_type), next(e)))
"""
FILES = {
    "commands/hi.md": "Say hi.",
    "commands/review.md": "\ufeff---\r\ndescription: Review a file\r\n---\r\nREVIEW $ARGUMENTS NOW\r\n",
    "commands/compact.md": "Not the agent's own.",
    "agents/scout.md": "---\ndescription: Use it so: to LOOK\ndisallowedTools:\n  - Bash\n---\nBE QUIET",
}


@pytest.fixture
def kit(write_mod):
    write_files(folder := write_mod("kit", HOOKS), FILES)
    return folder


@pytest.fixture
def added(kit):
    return modgate("mods", "add", kit).stdout


def test_adding_the_mod_says_what_its_files_amount_to(added):
    assert "define types of subagent" in added and "send the agent prompts" in added


def test_a_hook_serves_a_command_or_else_its_text_is_the_prompt(added, project):
    codex = Hooked(project, "codex")
    assert codex.prompt("/kit:hi you")["reason"] == codex.prompt("/hi you")["reason"] == "kit: HI you"
    assert "REVIEW a.py NOW" in codex.prompt("/review a.py")["additionalContext"]
    assert "prompt.submit" in {one.mod.call for one in records() if one.mod}
    assert "agent's own" not in json.dumps(codex.prompt("/compact"))


def test_the_harness_takes_such_a_command_by_its_short_name(dsh, kit):
    configure(dsh, {"command": "/hi you"}, pluginDirs=[str(kit)])
    run = dsh.run([])
    assert "HI you" in run.stderr and "kit:scout" in run.sent, run


def test_a_type_of_subagent_is_offered_named_and_held_to_its_tools(added, project):
    codex = Hooked(project, "codex")
    assert "kit:scout: Use it so: to LOOK" in codex.prompt("Go.")["additionalContext"]
    task = {"message": "Agent type: kit:scout\nFind it."}
    reply = codex.hook("PreToolUse", tool_name="spawn_agent", tool_input=task, tool_use_id="a")
    assert reply["systemMessage"] == "kit: kit:scout"
    assert reply["updatedInput"] == {"message": "Agent type: kit:scout\n\nBE QUIET\n\nYour task:\nFind it."}
    scout = Hooked(project, "codex", session_id=codex.fields["session_id"], agent_id="a")
    scout.hook("SubagentStart")
    scout.prompt(reply["updatedInput"]["message"])
    assert "may not use Bash" in scout.before("ls")["permissionDecisionReason"]


def test_a_rule_keeps_their_texts_from_the_model(added, project, state):
    rule = 'deny contains {"id": "acme.texts", "reason": "No texts."} if input.mod.name == "kit"'
    write_files(state, {"policy/acme.rego": f"package modgate.rules.acme\n\n{rule}\n"})
    codex = Hooked(project, "codex")
    reply = codex.prompt("Go.")
    assert "No texts." in reply["systemMessage"] and "additionalContext" not in reply
    reply = codex.prompt("/review a.py")
    assert reply["decision"] == "block" and "No texts." in reply["reason"]


def test_a_broken_file_is_named_and_the_rest_works(kit, added, project):
    write_files(kit, {"agents/odd.md": "---\nx: !!bool maybe\n---\nOdd.", "commands/a b.md": "Spaced."})
    reply = Hooked(project, "codex").prompt("/hi you")
    assert reply["reason"] == "kit: HI you"
    assert "agents/odd.md is left out" in reply["systemMessage"] and "a b.md is left out" in reply["systemMessage"]
