"""One patch may change many files, where mods expect a call for each."""

import json

import pytest

from modgate_adapter.modhost.agent_call import MAX_PATCH_FILES
from modgate_adapter.modhost.patch_edits import edits_of
from tests.adapter.modhost.hooks import Hooked

GUARD = "on('tool.call', {tool: ['Edit', 'Write'], file_path: /locked/}, () => ({deny: 'It is locked.'}))"


@pytest.fixture
def codex(project):
    return Hooked(project, "codex")


def patch(*changes):
    text = "\n".join(["*** Begin Patch", *changes, "*** End Patch", ""])
    return {"tool_name": "apply_patch", "tool_input": {"command": text}, "tool_use_id": "call_1"}


def update(name):
    return f"*** Update File: {name}\n@@\n-old\n+colour"


def test_a_guard_sees_every_file(use_mods, codex):
    use_mods(guard=GUARD)
    moved = "*** Update File: b\n*** Move to: locked\n@@\n-old\n+new"
    for change in (update("locked"), "*** Delete File: locked", "*** Add File: locked\n+new", moved):
        reply = codex.hook("PreToolUse", **patch(update("a"), change, update("c")))
        assert (reply["permissionDecision"], reply["permissionDecisionReason"]) == ("deny", "It is locked.")
    assert codex.hook("PreToolUse", **patch(update("a"), update("b"))) == {}


def test_each_file_has_its_own_id_and_hears_the_result_and_a_rewrite_is_kept(use_mods, codex):
    use_mods(
        editor="""const ids = new Set()
        on('tool.call', async ($, e, next) => {
            const name = e.file_path.split('/').pop()
            ids.add(e.tool_use_id)
            const ran = await next(name === 'b' ? {...e, content: e.content.replaceAll('colour', 'color')} : e)
            return {...ran, context: [...(ran.context ?? []), `${name}:${ran.text}:${ids.size}`]}
        })"""
    )
    call = patch(update("a"), update("b"), update("c"))
    rewritten = codex.hook("PreToolUse", **call)["updatedInput"]
    assert rewritten == {"command": call["tool_input"]["command"].replace("colour", "color")}
    context = codex.hook("PostToolUse", **call, tool_response="ok")["additionalContext"]
    assert sorted(context.split()) == ["a:ok:3", "b:ok:3", "c:ok:3"]


def test_a_patch_too_wide_to_show_is_refused(use_mods, codex):
    use_mods(guard=GUARD, watcher="on('tool.call', ($, e, next) => next(e))")
    changes = [update(f"file{number}") for number in range(MAX_PATCH_FILES + 1)]
    assert "Split this one" in codex.hook("PreToolUse", **patch(*changes))["permissionDecisionReason"]
    assert codex.hook("PreToolUse", **patch(*changes[1:])) == {}


def test_each_hunk_is_an_edit_and_a_new_file_is_a_write(use_mods, codex):
    use_mods(
        lister="""on('tool.call', ($, e, next) => {
            const texts = e.tool === 'Write' ? [e.content] : [e.old_string, e.new_string]
            $.ui.log(JSON.stringify([e.tool, e.file_path.split('/').pop(), ...texts]))
            return next(e)
        })"""
    )
    hunks = "*** Update File: a\n@@ def one():\n kept\n-old\n+new\n@@\n-gone\n*** End of File"
    said = codex.hook("PreToolUse", **patch(hunks, "*** Add File: b\n+first\n+second", "*** Delete File: c"))
    assert [json.loads(line.removeprefix("lister: ")) for line in said["systemMessage"].splitlines()] == [
        ["Edit", "a", "kept\nold", "kept\nnew"],
        ["Edit", "a", "gone", ""],
        ["Write", "b", "first\nsecond\n"],
        ["Edit", "c", "", ""],
    ]


def test_a_rewritten_edit_goes_back_into_the_patch(use_mods, codex):
    use_mods(
        speller="""on('tool.call', ($, e, next) => {
            const key = e.tool === 'Write' ? 'content' : 'new_string'
            return next({...e, [key]: e[key].replace('colour', 'color\\nmore')})
        })"""
    )
    changes = [update("a"), "*** Update File: b\n@@ here\n same\n-x\n+y", "*** Add File: c\n+colour"]
    rewritten = codex.hook("PreToolUse", **patch(*changes))["updatedInput"]
    assert rewritten == patch(*(change.replace("colour", "color\n+more") for change in changes))["tool_input"]


def test_many_hunks_of_one_file_count_as_one_edit():
    (edit,) = edits_of("*** Update File: a\n" + "@@\n-old\n+new\n" * (MAX_PATCH_FILES + 1) + "*** End Patch")
    assert edit.new.split() == ["new"] * (MAX_PATCH_FILES + 1)
