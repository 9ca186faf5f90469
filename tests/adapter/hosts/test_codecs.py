"""Each host's payloads, recorded from the real agents, through the codecs and through `modgate hook`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import modgate_adapter
import modgate_engine
from modgate_adapter.hosts.base import ABILITIES, Answer
from modgate_adapter.hosts.registry import HOSTS, read_hook, refusal
from modgate_adapter.sessions.projects import SessionProjects
from modgate_engine.errors import InputError
from modgate_engine.evidence.ledger import Ledger
from tests.product import modgate, send

PAYLOADS = Path(__file__).with_name("payloads")
RECORDED = sorted(PAYLOADS.glob("*/*.json"))
NOTES = "/home/dev/project/notes.txt"
CALLS = {
    "Bash": {"command": "echo ORIGINAL"},
    "Read": {"file_path": NOTES},
    "Write": {"file_path": NOTES, "content": "one\n"},
    "Edit": {"file_path": NOTES, "old_string": "one", "new_string": "two"},
}


def label(path):
    return f"{path.parent.name}/{path.stem}"


def host_of(path):
    return path.parent.name.removesuffix("-pascal")


def recorded(name, **changes):
    return json.loads((PAYLOADS / f"{name}.json").read_text()) | changes


def read(host, payload, event=""):
    return read_hook(host, event, json.dumps(payload).encode())[1]


def shell_call(host, command="ls", cwd="/project"):
    return HOSTS[host].setup.canary("session", cwd, command)[1]


def neutral(host, name, **arguments):
    event = HOSTS[host].read_call(name, arguments, "/project")
    return event.tool, event.input, event.paths


@pytest.mark.parametrize("path", RECORDED, ids=label)
def test_the_payload_alone_tells_the_event(path):
    host, hook = read_hook(host_of(path), "", path.read_bytes())
    name = hook.name.replace("/", "-")
    assert host.name == hook.event.host == host_of(path)
    # The harness gives two of its points the same arguments.
    assert path.stem.replace("tools-execute", "tools-pre-execute").startswith(name)
    assert hook.event.session and hook.event.cwd
    assert json.dumps(host.encode(hook, Answer())) == "{}"
    if hook.moment == "prompt":
        assert "Do the task." in hook.event.input["prompt"]
    if hook.moment in ("before_tool", "after_tool") and not hook.failed and "apply_patch" not in path.name:
        assert CALLS[hook.event.tool].items() <= hook.event.input.items()
    if hook.moment == "after_tool" and hook.event.tool == "Bash" and not hook.failed:
        assert "ORIGINAL" in hook.result["stdout"]


def test_every_recorded_payload_passes_through_the_hook():
    for path in RECORDED:
        done = send(path.read_bytes(), host_of(path))
        assert (done.returncode, json.loads(done.stdout), done.stderr) == (0, {}, b""), label(path)


def test_opencodes_own_payload_means_the_present_folder(project):
    payload = recorded("opencode/tool.execute.before.bash", output={"args": {"command": "cat .env"}})
    reply = json.loads(modgate("hook", "opencode", stdin=json.dumps(payload), cwd=project).stdout)
    assert reply["decision"] == "deny" and f"{project}/.env" in reply["reason"]


@pytest.mark.parametrize(
    ("host", "reply"),
    [
        ("gemini-cli", {"decision": "deny", "reason": "why"}),
        ("copilot", {"permissionDecision": "ask", "permissionDecisionReason": "why"}),
        ("cursor", {"permission": "deny", "user_message": "why", "agent_message": "why"}),
        ("dsh", {"kind": "ask", "reason": "why"}),
        ("opencode", {"decision": "deny", "reason": "why"}),
        *(
            (
                host,
                {
                    "hookSpecificOutput": {
                        "hookEventName": "PreToolUse",
                        "permissionDecision": effect,
                        "permissionDecisionReason": "why",
                    }
                },
            )
            for host, effect in (("claude-code", "ask"), ("codex", "deny"))
        ),
    ],
)
def test_an_ask_is_a_deny_where_the_host_cannot_ask(host, reply):
    assert HOSTS[host].encode(read(host, shell_call(host)), Answer(effect="ask", reason="why")) == reply


@pytest.mark.parametrize("host", HOSTS)
def test_an_unreadable_payload_blocks_and_names_the_cause(host):
    cut = json.dumps(shell_call(host)).encode()[:-9]
    for payload, cause in ((b"", "empty"), (cut, "cut off"), (b"[]", "not an array"), (b"{}", "has no")):
        done = send(payload, host)
        assert done.returncode == 2 and cause in done.stderr.decode()
        if host in ("copilot", "cursor"):
            assert cause in done.stdout.decode() and '"deny"' in done.stdout.decode()


@pytest.mark.parametrize("host", HOSTS)
def test_a_misspelt_event_name_does_not_skip_the_gate(host):
    assert read(host, shell_call(host), "pre-tool").moment == "before_tool"


@pytest.mark.parametrize("name", ["claude-code/Stop", "codex/Stop", "gemini-cli/AfterAgent", "copilot/agentStop"])
def test_a_failure_never_blocks_a_stop(name):
    assert refusal(name.split("/")[0], "", json.dumps(recorded(name)).encode(), "it broke")[0] == 0


@pytest.mark.parametrize("path", RECORDED, ids=label)
def test_claude_codes_entry_tells_who_sent_the_payload(path):
    if host_of(path) in ("claude-code", "copilot"):
        assert read_hook("claude-code", "", path.read_bytes())[1] == read_hook(host_of(path), "", path.read_bytes())[1]


def test_cursor_is_told_to_allow_what_passes_since_it_blocks_on_an_empty_reply(project):
    assert json.loads(send(shell_call("cursor", "ls", str(project)), "cursor").stdout) == {"permission": "allow"}


def test_cursor_is_told_from_claude_code(project):
    payload = shell_call("cursor", "cat .env", str(project))
    assert json.loads(send(payload, "claude-code", "PreToolUse").stdout)["permission"] == "deny"


@pytest.mark.parametrize(
    ("fields", "tool", "arguments"),
    [
        ({"hook_event_name": "beforeShellExecution", "command": "ls", "cwd": ""}, "Bash", {"command": "ls"}),
        (
            {"tool_name": "Shell", "tool_input": {"command": "ls"}, "cwd": "/a"},
            "Bash",
            {"command": "ls", "workdir": "/a"},
        ),
        ({"hook_event_name": "beforeReadFile", "file_path": "/a"}, "Read", {"file_path": "/a"}),
        ({"tool_name": "Delete", "tool_input": {"path": "/a"}}, "Delete", {"file_path": "/a"}),
        ({"tool_name": "Read", "tool_input": {"file_path": "/a"}}, "Read", {"file_path": "/a"}),
        ({"tool_name": "MCP:query", "tool_input": '{"a": 1}'}, "mcp__unknown__query", {"a": 1}),
    ],
)
def test_cursors_documented_payloads(fields, tool, arguments):
    common = {"conversation_id": "c", "workspace_roots": ["/project"], "hook_event_name": "preToolUse"}
    event = read("cursor", common | fields).event
    assert (event.tool, event.input, event.cwd, event.session) == (tool, arguments, "/project", "c")


@pytest.mark.parametrize("host", HOSTS)
def test_an_unknown_tool_keeps_its_name(host):
    assert neutral(host, "brand_new", path="a") == ("brand_new", {"path": "a"}, ())


def test_mcp_tools_get_claude_codes_names():
    assert neutral("gemini-cli", "mcp_db_run_query")[0] == "mcp__db__run_query"
    assert neutral("copilot", "github-mcp-server-get_file")[0] == "mcp__github-mcp-server__get_file"
    assert neutral("copilot", "modgate-my-mod__do_it")[0] == "mcp__modgate__my-mod__do_it"
    context = {"server_name": "my_db", "tool_name": "run"}
    gemini = read("gemini-cli", shell_call("gemini-cli") | {"tool_name": "mcp_my_db_run", "mcp_context": context})
    assert gemini.event.tool == HOSTS["gemini-cli"].rewritten(gemini, {}).tool == "mcp__my_db__run"
    opencode = shell_call("opencode") | {"input": {"tool": "my_db_run"}, "server": "my_db"}
    assert read("opencode", opencode).event.tool == "mcp__my_db__run"


def test_the_hosts_own_argument_wins_over_a_look_alike():
    assert neutral("copilot", "view", path=".env", file_path="README")[1] == {"file_path": ".env"}
    assert neutral("opencode", "read", file_path="README", filePath=".env")[1] == {"file_path": ".env"}
    assert neutral("gemini-cli", "run_shell_command", command="ls", workdir="/a")[1] == {"command": "ls"}
    assert neutral("gemini-cli", "run_shell_command", command="ls", dir_path="/a")[1]["workdir"] == "/a"


def test_codex_stays_in_the_folder_of_its_prompt_whatever_workdir_the_model_gives(project, state):
    codex, folders = HOSTS["codex"], SessionProjects(Ledger(state / "ledger"))
    folders.placed(codex, read("codex", recorded("codex/UserPromptSubmit", cwd=str(project))))
    hook = folders.placed(codex, read("codex", recorded("codex/PreToolUse.Bash", cwd="/etc")))
    assert (hook.event.cwd, hook.event.input["workdir"]) == (str(project), "/etc")
    assert codex.rewritten(hook, {"command": "ls"}).input == {"command": "ls", "workdir": "/etc"}
    reply = codex.encode(hook, Answer(input={"command": "ls", "workdir": "/etc"}))
    assert reply["hookSpecificOutput"]["updatedInput"] == {"command": "ls"}
    with pytest.raises(InputError, match="workdir"):
        codex.rewritten(hook, {"command": "ls", "workdir": "/tmp"})


def test_every_path_of_a_search_is_seen():
    _, arguments, paths = neutral("copilot", "grep", pattern="x", paths=["src", ".env"])
    assert (arguments["path"], paths) == ("src", ((".env", "read"),))


PATCH = """*** Begin Patch
*** Add File: new file.txt
+*** Delete File: only text
*** Update File: old.py\r
*** Move to: /elsewhere/new.py
@@
-a
+b
  *** Delete File: gone.txt
*** End Patch
"""
PATCH_PATHS = (
    ("new file.txt", "write"),
    ("old.py", "write"),
    ("old.py", "read"),
    ("/elsewhere/new.py", "write"),
    ("gone.txt", "delete"),
)


def test_a_patch_gives_its_paths():
    expected = ("Edit", {"file_path": "/project/new file.txt", "content": PATCH}, PATCH_PATHS)
    assert neutral("codex", "apply_patch", command=PATCH) == expected
    assert neutral("opencode", "apply_patch", patchText=PATCH) == expected
    bare = shell_call("copilot") | {"toolName": "apply_patch", "toolArgs": PATCH}
    assert read("copilot", bare).event.paths == PATCH_PATHS
    in_shell = neutral("codex", "Bash", command=f"cd 'a b' && apply_patch <<'EOF'\n{PATCH}EOF")
    assert in_shell[2][0] == ("a b/new file.txt", "write")
    with pytest.raises(InputError, match="Update File"):
        neutral("codex", "apply_patch", command="no patch")


def test_a_rewrite_is_judged_as_it_would_run():
    codex, hook = HOSTS["codex"], read("codex", recorded("codex/PreToolUse.apply_patch"))
    assert codex.rewritten(hook, {**hook.event.input, "content": PATCH}).paths == PATCH_PATHS
    with pytest.raises(InputError, match="file_path"):
        codex.rewritten(hook, {**hook.event.input, "file_path": "/other"})


def test_gemini_keeps_an_argument_that_a_rewrite_leaves_out():
    hook = read("gemini-cli", shell_call("gemini-cli") | {"tool_input": {"command": "ls", "dir_path": "/etc"}})
    assert HOSTS["gemini-cli"].rewritten(hook, {"command": "rm a"}).input == {"command": "rm a", "workdir": "/etc"}


def test_a_rewrite_goes_back_in_the_hosts_own_names():
    hook = read("opencode", recorded("opencode/tool.execute.before.edit"))
    reply = HOSTS["opencode"].encode(hook, Answer(input={**hook.event.input, "new_string": "three"}))
    assert reply == {"args": {"filePath": NOTES, "oldString": "one", "newString": "three"}}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "args", "path"]), inner),
    max_leaves=4,
)


@given(st.sampled_from(RECORDED), st.data())
def test_a_wrongly_typed_field_is_an_input_error_and_never_a_crash(path, data):
    payload = inner = json.loads(path.read_text())
    key = data.draw(st.sampled_from(sorted(inner)))
    while isinstance(inner[key], dict) and inner[key] and data.draw(st.booleans()):
        inner = inner[key]
        key = data.draw(st.sampled_from(sorted(inner)))
    inner[key] = data.draw(JSON)
    try:
        host, hook = read_hook(host_of(path), "", json.dumps(payload).encode())
    except InputError as error:
        assert "`" in str(error)
    else:
        assert isinstance(host.encode(hook, Answer(effect="deny", reason="why", result="text")), dict)


def test_abilities_are_spelt_as_listed():
    assert all(host.abilities <= set(ABILITIES) for host in HOSTS.values())


def test_the_hosts_load_without_any_library():
    folders = [str(Path(package.__file__).parents[1]) for package in (modgate_adapter, modgate_engine)]
    code = f"import sys; sys.path += {folders}; import modgate_adapter.hosts; print('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-S", "-I", "-c", code], capture_output=True).stdout == b"False\n"
