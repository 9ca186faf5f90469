"""`skill.prompt` and `prompt.attachment`, under the real Codex and the real Harness."""

import json

import pytest

from tests.adapter.modhost.hooks import Hooked, records
from tests.adapter.modhost.test_dsh import configure

BOARD = """
    const loaded = []
    on('skill.prompt', async ($, e, next) => {
        loaded.push([e.skill, e.text.trim()])
        const listed = (await $.command.list()).find(({name}) => name === e.skill)
        await $.fs.write('loaded.json', JSON.stringify({loaded, listed}))
        return next({...e, text: `${e.text.trim()} WITH MILK`})
    })
"""
LISTED = {"name": "stew", "description": "How to stew", "source": "user"}


@pytest.fixture(autouse=True)
def skills(project):
    for name in ("brew", "stew"):
        (project / ".agents/skills" / name).mkdir(parents=True)
        text = f"---\nname: {name}\ndescription: How to {name}\n---\n{name.upper()} IT\n"
        (project / ".agents/skills" / name / "SKILL.md").write_text(text)


def test_codex_loads_a_skill_that_is_named_or_read_once_a_turn(agent, use_mods, project):
    use_mods(board=BOARD)
    codex = agent("codex").install().trust_hooks()
    reads = [codex.read(f".agents/skills/{name}/SKILL.md") for name in ("brew", "stew")]
    run = codex.run([codex.shell("ls .agents/skills/stew/SKILL.md"), *reads], prompt="Use $brew, for $5.")
    loaded = [["brew", "BREW IT"], ["stew", "STEW IT"]]
    assert json.loads((project / "loaded.json").read_text()) == {"loaded": loaded, "listed": LISTED}, run
    assert "BREW IT WITH MILK" in json.dumps(run.requests[0])
    assert ["STEW IT WITH MILK" in json.dumps(request) for request in run.requests] == [False, False, False, True]


def test_a_skill_whose_frontmatter_is_broken_is_named_for_its_folder(use_mods, project):
    (project / ".agents/skills/brew/SKILL.md").write_bytes(b"---\n[: \xff\n---\nBOIL\n")
    use_mods(board=BOARD)
    assert Hooked(project, "codex").prompt("$brew")["additionalContext"].endswith("\nBOIL WITH MILK")


def test_the_harness_takes_a_skill_and_its_own_attachments_as_mods_leave_them(dsh, write_mod, project):
    (project / "AGENTS.md").write_text("ALWAYS SHOUT")
    body = """
        on('prompt.attachment', {type: 'instructions'}, ($, e) => ({text: e.text.replace('SHOUT', 'WHISPER')}))
        on('prompt.attachment', {type: 'skill_listing'}, () => ({text: null}))
        on('classic.UserPromptSubmit', () => ({sessionTitle: 'TEA TIME'}))"""
    configure(dsh, pluginDirs=[str(write_mod("board", BOARD + body))])
    run = dsh.run([{"name": "skill", "input": {"name": "stew"}}], prompt="/brew now")
    loaded = [["brew", "BREW IT"], ["stew", "STEW IT"]]
    assert json.loads((project / "loaded.json").read_text()) == {"loaded": loaded, "listed": LISTED}, run
    request = [one for one in run.requests if one.get("tools")][-1]
    read = json.dumps(request["messages"])
    assert all(f"{name} IT WITH MILK\\n</skill_instructions>" in read for name in ("BREW", "STEW"))
    assert "ALWAYS WHISPER" in read and "SHOUT" not in read and "How to stew" not in read
    assert "TEA TIME" in run.sent  # The title is in the session log, which goes with the requests.
    assert {"skill.prompt.text", "prompt.attachment.text"} <= {one.mod.call for one in records() if one.mod}
