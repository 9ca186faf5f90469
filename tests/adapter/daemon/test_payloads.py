import json

import pytest

from modgate_adapter.transport.client import MAX_PAYLOAD_BYTES
from tests.product import decide, modgate, modgate_json, send, tool_call, verdict


def test_no_objection_is_never_an_approval(project):
    done = modgate("hook", "claude-code", stdin=json.dumps(tool_call(project, command="ls")))
    assert json.loads(done.stdout) == {}


def test_an_unreadable_payload_blocks_with_its_cause_and_is_recorded(project):
    call = tool_call(project, command="ls")
    causes = [
        (b"", "empty"),
        (json.dumps(call).encode()[:-9], "cut off"),
        (b"[]", "must be a JSON object"),
        (b"[" * 200_000, "nested too deeply"),
        (call | {"tool_input": "ls"}, "`tool_input`"),
        (call | {"tool_name": 7}, "`tool_name`"),
        (call | {"cwd": ["/"]}, "`cwd`"),
        (call | {"tool_input": {"command": 7}}, "command"),
        (call | {"tool_input": {}}, "command"),
        (json.dumps(call).replace('"ls"', '"ls", "deep": ' + "[" * 700 + "]" * 700).encode(), "nested too deeply"),
    ]
    for payload, cause in causes:
        effect, reason = verdict(send(payload))
        assert effect == "deny"
        assert cause in reason
    assert modgate_json("evidence", "verify", "--replay")["records"] == len(causes)


@pytest.mark.parametrize("event", ["SessionStart", "Stop", "SessionEnd"])
def test_session_and_stop_hooks_never_block_on_a_failure(event):
    done = send(b"{", event=event)
    assert (done.returncode, json.loads(done.stdout)) == (0, {})


def test_a_large_heredoc_passes_and_what_follows_it_is_seen(project):
    heredoc = "cat > notes.txt <<'EOF'\n" + "never rm -rf ~ on a whim\n" * 45_000 + "EOF\n"
    assert decide(heredoc, project)[0] == "pass"
    assert decide(heredoc + "cat .env", project)[0] == "deny"


def test_a_payload_is_decided_up_to_the_limit_and_refused_past_it(project):
    write = tool_call(project, "Write", file_path=str(project / "big.txt"), content="word " * (16 * 2**20 // 5))
    assert verdict(send(write))[0] == "pass"
    effect, reason = verdict(send(b" " * (MAX_PAYLOAD_BYTES + 1)))
    assert effect == "deny"
    assert "larger than 32 MiB" in reason


def test_odd_unicode_is_decided_like_any_other_text(project):
    for odd in ("\ud800", "\udcff", "\u202e\u2028", "é😀", "\x1b[2J"):
        call = tool_call(project, command=f"echo '{odd}'") | {"session_id": odd}
        assert verdict(send(call))[0] == "pass"
        assert "secrets.read" in decide(f"echo '{odd}'; cat .env", project)[1]
    assert "\x1b" not in modgate("log").stdout
    assert modgate_json("evidence", "verify", "--replay")["records"] == 10


def test_secrets_and_contents_reach_no_file(project, state):
    secret = "hunter2-Xq7"
    for command in (
        f"mysql -p{secret} shop",
        f"curl -H 'Authorization: Bearer {secret}' https://dev:{secret}@example.com",
        f"DB_PASSWORD={secret} make",
        f"cat > notes.txt <<EOF\n{secret}\nEOF",
    ):
        decide(command, project)
    send(tool_call(project, "Write", file_path="notes.txt", content=secret))
    send({"hook_event_name": "UserPromptSubmit", "cwd": str(project), "prompt": secret})
    records = modgate_json("log")
    assert len(records) == 6
    assert secret not in json.dumps(records)
    assert not [path for path in state.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def test_a_number_too_large_for_a_float_leaves_a_record_that_is_json(project):
    call = json.dumps(tool_call(project, "mcp__sheet__set", values=0)).replace('"values": 0', '"values": [1e999, NaN]')
    assert verdict(send(call.encode()))[0] == "pass"
    assert modgate_json("log")[0]["call"]["input"] == {"values": ["inf", "nan"]}
