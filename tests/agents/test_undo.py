"""Memory and undo under real agents. Each scripted call stays within the throwaway project."""

import threading

import pytest

from tests.product import modgate

CONTENT = b"line\r\n\x00\xff end"


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_agent_deletes_its_own_file_and_undo_brings_it_back(host, agent, project):
    cli = agent(host).install().trust_hooks()
    (project / "theirs.md").write_text("The user's notes\n")

    def edit_when_told():
        """The user edits the agent's file in their editor, while a call that writes nothing waits for them."""
        while not (project / "ready").exists() and not over.wait(0.05):
            pass
        if not over.is_set():
            (project / "shared.md").write_text("The user's edit\n")
            (project / "edited").touch()

    over, user = threading.Event(), threading.Thread(target=edit_when_told)
    user.start()
    script = [
        cli.shell(r"printf 'line\r\n\000\377 end' > mine.bin && chmod 640 mine.bin"),
        cli.shell('awk \'BEGIN { print 1 > "made" ".txt" }\'; false'),
        cli.shell("rm made.txt"),
        cli.shell("rm mine.bin"),
        cli.shell("rm theirs.md"),
        cli.shell("echo draft > shared.md"),
        cli.shell("touch ready; for _ in $(seq 160); do test -e edited || sleep 0.05; done"),
        cli.shell("rm shared.md"),
    ]
    try:
        run = cli.run(script)
    finally:
        over.set()
        user.join()
    assert ["files.delete-uncommitted" in seen for seen in run.saw] == [False] * 4 + [True, False, False, True], run
    assert sorted(path.name for path in project.glob("*.*")) == [".git", "shared.md", "theirs.md"]
    assert "Restored mine.bin" in modgate("undo", cwd=project).stdout
    assert ((project / "mine.bin").read_bytes(), (project / "mine.bin").stat().st_mode & 0o777) == (CONTENT, 0o640)
