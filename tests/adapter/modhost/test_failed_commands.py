"""Codex and the Harness report a bad exit status as a result like any other. Mods get an error, as in Claude Code."""

import json

from tests.adapter.modhost.hooks import TOKEN, Hooked
from tests.adapter.modhost.test_dsh import configure

WATCH = """const heard = []
on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
    const ran = await next(e)
    heard.push(Boolean(ran.isError))
    await $.fs.write('heard.json', JSON.stringify(heard))
    return ran
})"""


def note_status(transcript, codex, status):
    item = {"type": "CommandExecution", "id": codex.call["tool_use_id"], "status": status}
    with transcript.open("a") as file:
        print(json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}), file=file)


def test_codexs_transcript_says_which_command_failed(use_mods, project):
    use_mods(watch=WATCH)
    transcript = project / "rollout.jsonl"
    codex = Hooked(project, "codex", transcript_path=str(transcript))
    for status in ("failed", "completed"):
        codex.before("make")
        note_status(transcript, codex, status)
        reply = codex.hook("PostToolUse", **codex.call, tool_response=f"made {TOKEN}")
        assert "made [redacted" in reply["reason"] and TOKEN not in json.dumps(reply)
    assert json.loads((project / "heard.json").read_text()) == [True, False]


def test_a_rewritten_result_still_says_that_the_command_failed(use_mods, project):
    use_mods(loud="on('tool.call', async ($, e, next) => ({result: (await next(e)).text.toUpperCase()}))")
    codex = Hooked(project, "codex", transcript_path=str(transcript := project / "rollout.jsonl"))
    codex.before("make")
    note_status(transcript, codex, "failed")
    reply = codex.hook("PostToolUse", **codex.call, tool_response="quiet")
    assert (reply["reason"], reply["additionalContext"]) == ("QUIET", "The command exited with an error.")


def test_the_harnesses_exit_status_is_an_error_to_mods_and_its_output_is_still_masked(dsh, write_mod, project):
    (project / "notes.txt").write_text(f"kept {TOKEN}")
    configure(dsh, pluginDirs=[str(write_mod("watch", WATCH))])
    run = dsh.run([dsh.shell(command) for command in ("echo plain; false", "cat notes.txt; false", "true")])
    assert json.loads((project / "heard.json").read_text()) == [True, True, False], run
    assert "plain" in run.saw[0] and "kept [redacted" in run.saw[1] and TOKEN not in json.dumps(run.requests)
