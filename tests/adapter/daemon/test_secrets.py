"""Masking and writing back, through the hook. No call here is run."""

import base64
import json

import pytest

from modgate_adapter.guard.restoring import restored_input
from modgate_adapter.hosts.registry import HOSTS
from modgate_engine.events import Event
from modgate_engine.redaction import mask_secrets
from tests.engine.facts.reading import git
from tests.engine.redaction.typed_credentials import CALLS
from tests.pack.stage import CREDENTIALS
from tests.product import modgate, modgate_json, send, tool_call, verdict

GITHUB, PEM = CREDENTIALS["github"], CREDENTIALS["pem"]
FIRST, SECOND = CREDENTIALS["password"], CREDENTIALS["password"][::-1]
SOURCE = f'TOKEN = "{GITHUB}"\nRETRIES = 3\nKEY = """{PEM}"""\n'
SECTIONS = f"[staging]\npassword = {FIRST}\n\n[production]\npassword = {SECOND}\n"


def all_kept(state):
    """Every file in the state folder, and every record, since the ledger compresses those. In lower case."""
    envelopes = map(json.loads, modgate("evidence", "export").stdout.splitlines())
    records = [base64.b64decode(envelope["payload"]) for envelope in envelopes]
    return b"\n".join([*records, *(path.read_bytes() for path in state.rglob("*") if path.is_file())]).lower()


@pytest.fixture
def restored(home, project):
    def restore(held, tool="Write", name="settings.py", **given):
        (project / "settings.py").write_bytes(held.encode())
        return restored_input(Event(tool, {"file_path": name, **given}, cwd=str(project)), str(home))

    return restore


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("held", "change"),
    [
        (SOURCE, lambda text: text.replace("= 3", "= 5")),
        (SOURCE, lambda text: f"import os\n\n{text}DEBUG = True"),
        (SECTIONS, lambda text: text.replace("\n\n", "\nport = 1\n")),
        (SECTIONS, lambda text: "\n\n".join(reversed(text.strip().split("\n\n")))),
        (SECTIONS, lambda text: text.partition("\n\n")[2]),
    ],
    ids=["changed", "added", "alike", "swapped", "first removed"],
)
def test_a_write_gets_its_own_secrets_back(restored, held, change, line_end):
    shown = change(mask_secrets(held)).replace("\n", line_end)
    assert "[redacted:" in shown
    assert restored(held.replace("\n", line_end), content=shown)["content"] == change(held).replace("\n", line_end)


@pytest.mark.parametrize(
    "content",
    [
        'API_TOKEN = "[redacted:github-token]"\n',
        'TOKEN = "[redacted:github-token]"; send(TOKEN)\n',
        'TOKEN = "[redacted:github-token]"\n' * 2,
        "password = [redacted:assigned-secret]\n",
    ],
    ids=["renamed", "extended", "repeated", "either of two"],
)
def test_any_other_line_is_not_restored(restored, content):
    assert restored(SOURCE + SECTIONS, content=content) is None


def test_another_file_is_not_given_the_secret(restored):
    assert restored(SOURCE, name="copy.py", content=mask_secrets(SOURCE)) is None


def test_an_edit_is_widened_to_its_lines(restored):
    old = '[redacted:github-token]"\nRETRIES = 3'
    edit = restored(SOURCE, "Edit", old_string=old, new_string=old.replace("= 3", "= 5"))
    assert SOURCE.replace(edit["old_string"], edit["new_string"]) == SOURCE.replace("= 3", "= 5")


def test_an_edit_that_drops_the_secret_is_not_helped(restored):
    assert restored(SOURCE, "Edit", old_string='TOKEN = "[redacted:github-token]"', new_string="TOKEN = None") is None


def test_a_patch_gets_its_context_back(home, project):
    (project / "settings.py").write_text(SOURCE)

    def patch(text):
        token, _, *key = text.splitlines()
        hunk = "\n".join([f" {token}", "-RETRIES = 3", "+RETRIES = 5", *(f" {line}" for line in key)])
        return f"*** Begin Patch\n*** Update File: settings.py\n@@\n{hunk}\n*** End Patch\n"

    event = HOSTS["codex"].read_call("apply_patch", {"command": patch(mask_secrets(SOURCE))}, str(project))
    assert restored_input(event, str(home))["content"] == patch(SOURCE)


def test_the_hook_masks_restores_and_stops_and_keeps_no_secret(project, state):
    own = "plain words 4 the door"
    (project / "api").mkdir()
    (project / "api/.env").write_text(f"DOOR_SECRET='{own}'\n")
    file, held = project / "settings.py", f'{SOURCE}greet("{own}")\n'
    file.write_text(held)

    def specific(payload):
        return json.loads(send(payload).stdout)["hookSpecificOutput"]

    result = {"hook_event_name": "PostToolUse", "tool_response": {"type": "text", "file": {"content": held}}}
    read = specific(tool_call(project, "Read", file_path=str(file)) | result)
    shown = read["updatedToolOutput"]["file"]["content"]
    assert shown.count("[redacted:") == 3
    assert "placeholder" in read["additionalContext"]

    written = specific(tool_call(project, "Write", file_path=str(file), content=f"# Settings\n{shown}"))
    assert (written["updatedInput"]["content"], written.get("permissionDecision")) == (f"# Settings\n{held}", None)

    for losing in (
        tool_call(project, "Write", file_path=str(file), content=shown.replace("TOKEN", "GITHUB_TOKEN")),
        tool_call(project, command=f"cat > settings.py <<'END'\n{shown}END"),
    ):
        effect, reason = verdict(send(losing))
        assert (effect, "secrets.placeholder" in reason) == ("deny", True)

    kept = all_kept(state)
    assert [secret for secret in (own, GITHUB, PEM.split("\n")[1]) if secret.lower().encode() in kept] == []


def test_no_typed_credential_reaches_the_state_folder(project, state):
    """Each call also gets its after hook and, here and there, an exception: these keep state of their own."""
    git(project, "init")
    git(project, "remote", "add", "origin", f"https://ci:{SECOND}@git.acme.dev/shop.git")
    (project / ".npmrc").write_text(f"registry=https://ci:{SECOND}@packages.acme.dev/\n")
    (project / ".env").write_text(f"DB_PASSWORD={SECOND}\n")
    others = ["git push --force", "npm install left-pad", "rm .env", f"shopctl wipe production {SECOND}"]
    for tool, given in [*CALLS, *(("Bash", {"command": command}) for command in others)]:
        call = tool_call(project, tool, **json.loads(json.dumps(given).replace("SECRET", FIRST)))
        send(call)
        send(call | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": f"password={FIRST}"}})
    stops = [record["id"] for record in modgate_json("log", "--effect", "ask", "-n", "200")]
    assert len(stops) > 10
    assert any(modgate("allow", stop, "--always", status=None).returncode == 0 for stop in stops[::4])
    kept = all_kept(state)
    assert b"git.acme.dev" in kept
    assert [secret for secret in (FIRST, SECOND) if secret[:8].lower().encode() in kept] == []
