"""The real Codex in one half of a tmux window, and the real `modgate ui` in the other."""

from tests.adapter.ui.person import ASKED, REPOSITORY
from tests.adapter.ui.terminal import AGENT, UI, codex_beside_ui
from tests.product import modgate


def test_a_pane_follows_codex_and_its_button_reaches_the_mod(agent, program, project):
    modgate("mods", "add", REPOSITORY / "examples/mods/activity")
    codex = agent("codex").install().trust_hooks()
    # The repository has no remote, so the push does nothing when it is allowed.
    script = [codex.shell(command) for command in ("echo first", f"touch allowed; {ASKED}", "echo last")]
    with codex_beside_ui(program("tmux"), codex, script) as tmux:
        tmux.wait_for(UI, "No agent yet")
        tmux.wait_for(AGENT, "5.5")
        tmux.type(AGENT, "Do the task.")

        tmux.wait_for(UI, "modgate asks", "Type yes or no")
        assert not (project / "allowed").exists()
        tmux.type(UI, "yes")
        tmux.wait_for(UI, "mod activity", "✓ Bash echo first", "✓ Bash echo last")
        tmux.wait_for(AGENT, "done")
        assert (project / "allowed").exists()

        tmux.click(UI, "Clear")
        tmux.wait_for(UI, "No calls yet.")
        tmux("send-keys", "-t", UI, "C-q")
        tmux.until(lambda: tmux.exit_status(UI) == "0\n")
