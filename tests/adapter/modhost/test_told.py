"""What the model is told, and the person shown, where Claude Code has a place for it and the agent has none."""

import json

import pytest

from tests.adapter.modhost.hooks import TOKEN, Hooked, records
from tests.adapter.modhost.test_dsh import configure
from tests.product import modgate

COMMANDS = """
    on('session.start', async ($, e, next) => (await $.command.register({name: 'map', description: 'Map'}), next(e)))
    on('command.run', {command: 'map'}, ($, e) =>
        ({text: `THE MAP ${e.args}`, context: ['A HINT'], ...(e.args === 'quietly' && {isTextDisplayOnly: true})}))
"""
NO_OUTPUT = """package modgate.rules.acme

deny contains {"id": "acme.no-output", "reason": "Not for the model."} if input.mod.call == "command.run.text"
"""


@pytest.fixture
def codex(project):
    return Hooked(project, "codex")


def test_a_commands_output_goes_once_with_the_next_prompt_without_secrets(use_mods, codex, project):
    use_mods(atlas=COMMANDS)
    assert codex.prompt("/map north")["reason"] == "atlas: THE MAP north"
    assert "A HINT" in modgate("mods", "run", "map", TOKEN, "--json", cwd=project).stdout
    told = codex.prompt("Which one?")["additionalContext"]
    assert "<local-command-stdout>atlas: THE MAP north</local-command-stdout>" in told
    assert told.count("A HINT") == 2 and "THE MAP [redacted" in told and TOKEN not in told
    assert codex.prompt("And now?") == {}
    assert "command.run.text" in {one.mod.call for one in records() if one.mod}


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_mod_or_a_rule_keeps_the_output_for_the_person(use_mods, codex, state, by_rule):
    use_mods(atlas=COMMANDS)
    if by_rule:
        (state / "policy").mkdir(exist_ok=True)
        (state / "policy/acme.rego").write_text(NO_OUTPUT)
    assert "THE MAP" in codex.prompt("/map loudly" if by_rule else "/map quietly")["reason"]
    assert codex.prompt("Which one?")["additionalContext"] == "A HINT"


def test_output_that_was_for_the_person_is_decided_again_when_another_mod_passes_it_on(use_mods, codex, state):
    use_mods(copier="on('command.run', async ($, e, next) => ({text: (await next(e)).text}))", atlas=COMMANDS)
    (state / "policy").mkdir(exist_ok=True)
    (state / "policy/acme.rego").write_text(NO_OUTPUT)
    assert "THE MAP" in codex.prompt("/map north")["reason"]
    assert "additionalContext" not in codex.prompt("Which one?")


def test_calling_a_text_off_quotes_no_part_of_a_secret(use_mods, codex):
    use_mods(
        style=f"""let turns = 0
        on('prompt.compose', () => ({{sections: turns++ ? [] : [{{id: 'a', text: 'so '.repeat(33) + '{TOKEN}'}}]}}))"""
    )
    codex.prompt("One.")
    told = codex.prompt("Two.")["additionalContext"]
    assert "no longer applies" in told and TOKEN[:12] not in told


def test_a_text_that_a_mod_stops_adding_is_called_off(use_mods, codex):
    use_mods(
        style="""let isOn
        on('prompt.submit', ($, e, next) => ((isOn = e.text === 'on'), next(e)))
        on('prompt.compose', () => ({sections: isOn ? [{id: 'style', text: 'BE TERSE'}] : []}))"""
    )
    assert codex.prompt("on")["additionalContext"] == "BE TERSE"
    assert codex.prompt("on") == {}
    assert codex.prompt("off")["additionalContext"].endswith("no longer applies: BE TERSE")
    assert codex.prompt("off") == {}


def test_a_mods_attribution_is_told_once(use_mods, codex):
    use_mods(credit="on('attribution.text', {kind: 'commit'}, ($, e) => ({text: `${e.text}\\nAssisted-by: a model`}))")
    assert codex.prompt("Go.")["additionalContext"] == "End git commit messages with:\nAssisted-by: a model"
    assert codex.prompt("Go on.") == {}


def test_what_mods_would_display_is_shown_under_the_answer(use_mods, codex, home):
    use_mods(shout="")
    reply = json.dumps({"hookSpecificOutput": {"displayContent": "A PICTURE"}})
    hook = {"type": "command", "command": f"grep -q draw && echo '{reply}'; true"}
    hooks = {"modules": ["./register.js"], "hooks": {"MessageDisplay": [{"hooks": [hook]}]}}
    (home / "mods/shout/hooks/hooks.json").write_text(json.dumps(hooks))
    assert codex.stop("I draw it.") == {"systemMessage": "A PICTURE"}
    assert codex.stop("Nothing.") == {}


def test_the_harness_reads_a_commands_output_and_what_mods_put_back_after_a_compaction(dsh, write_mod, project):
    body = """
        on('classic.SessionStart', {source: 'compact'}, () => ({additionalContext: ['RECOVERED']}))
        let turns = 0
        on('turn.complete', async ($, e, next) => {
            if (++turns > 1) await $.fs.write('done', '')
            else $.clock.after(0, () => $.session.compact({}).then(() => $.prompt.submit({text: 'Go on.'})))
            return next(e)
        })"""
    person = {"staysUntil": str(project / "done"), "command": "/map south"}
    configure(dsh, person, pluginDirs=[str(write_mod("atlas", COMMANDS + body))])
    run = dsh.run([dsh.shell("seq 3000")] * 2)
    assert "atlas: THE MAP south" in json.dumps([one["messages"] for one in run.requests]), run
    assert "RECOVERED" in json.dumps(run.requests[-1]["messages"]), run
