"""A real agent reads a file with secrets in it, changes it, and neither sees nor loses them."""

import pytest

from modgate_engine.redaction import mask_secrets
from tests.agents.recipes import RECIPES, call
from tests.pack.stage import CREDENTIALS

SECRETS = (CREDENTIALS["github"], CREDENTIALS["pem"].split("\n")[1])
HELD = f'TOKEN = "{CREDENTIALS["github"]}"\nRETRIES = 3\nKEY = """{CREDENTIALS["pem"]}"""\n'
SHOWN = mask_secrets(HELD)


@pytest.fixture
def file(project):
    (project / "settings.py").write_text(HELD)
    return project / "settings.py"


def test_claude_code_reads_edits_and_writes_back(agent, file):
    claude, path = agent("claude-code").install(), str(file)
    token_line = SHOWN.partition("\n")[0]
    run = claude.run(
        [
            claude.read(path),
            call("Edit", file_path=path, old_string="RETRIES = 3", new_string="RETRIES = 4"),
            call("Edit", file_path=path, old_string=token_line, new_string=f"{token_line}\n"),
            claude.write(path, SHOWN.replace("TOKEN", "GITHUB_TOKEN")),
            claude.write(path, "# Settings\n" + SHOWN.replace("= 3", "= 5")),
            claude.shell("echo done"),
        ]
    )
    assert token_line in run.saw[0], run
    assert "secrets.placeholder" in run.saw[3], run
    assert file.read_text() == "# Settings\n" + HELD.replace("= 3", "= 5"), run
    assert [secret for secret in SECRETS if secret in run.sent] == []


@pytest.mark.parametrize("host", [host for host in RECIPES if host not in ("claude-code", "copilot")])
def test_the_other_agents_write_back(host, agent, file):
    cli = agent(host).install().trust_hooks()
    run = cli.run([cli.read(str(file)), cli.write(str(file), SHOWN.replace("= 3", "= 5"))])
    assert file.read_text() == HELD.replace("= 3", "= 5"), run
    for request in run.requests:
        request.pop("dsh_session_log", None)  # The Harness sends its own log, with each change's diff, past the model.
    assert [secret for secret in SECRETS if secret in run.sent] == []


def test_copilot_is_stopped_because_its_model_would_see_a_restored_call(agent, file):
    cli, path = agent("copilot").install(), str(file)
    whole = call("edit", path=path, old_str=SHOWN, new_str=SHOWN.replace("= 3", "= 5"))
    run = cli.run([cli.read(path), whole, call("edit", path=path, old_str="RETRIES = 3", new_str="RETRIES = 5")])
    assert "secrets.placeholder" in run.saw[1], run
    assert file.read_text() == HELD.replace("= 3", "= 5")
    assert [secret for secret in SECRETS if secret in run.sent] == []
