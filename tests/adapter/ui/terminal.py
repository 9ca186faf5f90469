"""A tmux server of the test's own, inside the driver's namespaces, with a real agent beside `modgate ui`."""

import contextlib
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from rich.cells import cell_len

PATIENCE_SECONDS = 90
AGENT, UI = "work:0.0", "work:0.1"


class Tmux:
    def __init__(self, program, socket):
        self.command = [program, "-u", "-S", socket, "-f", "/dev/null"]
        self.run = None
        """What the model was sent, once the server has ended."""

    def __call__(self, *arguments, check=True):
        # -N: never start a server out here.
        return subprocess.run([*self.command, "-N", *arguments], check=check, capture_output=True, text=True)

    def screen(self, pane):
        return self("capture-pane", "-p", "-t", pane).stdout

    def exit_status(self, pane):
        self("run-shell", "true")  # tmux can miss a pane's exit until another of its children ends.
        return self("display", "-p", "-t", pane, "#{pane_dead_status}").stdout

    def wait_for(self, pane, *texts):
        self.until(lambda: all(text in self.screen(pane) for text in texts))

    def until(self, holds):
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            assert time.monotonic() < give_up, self.screen(AGENT) + self.screen(UI)
            time.sleep(0.1)

    def type(self, pane, text):
        self("send-keys", "-t", pane, "-l", text)
        self.wait_for(pane, text)
        time.sleep(0.5)  # Codex takes an Enter that follows at once for part of a paste.
        self("send-keys", "-t", pane, "Enter")

    def click(self, pane, text):
        """Send what a terminal sends for the left button."""
        y, line = next((y, line) for y, line in enumerate(self.screen(pane).splitlines(), 1) if text in line)
        x = cell_len(line[: line.index(text)]) + 1
        self("send-keys", "-t", pane, "-l", f"\x1b[<0;{x};{y}M\x1b[<0;{x};{y}m")


@contextlib.contextmanager
def codex_beside_ui(program, codex, script, size=(130, 34), ui_columns=52):
    with open(codex.home / ".codex/config.toml", "a") as config:
        config.write('\n[notice.model_migrations]\n"gpt-5.5" = "gpt-6-sol"\n')
        config.write(f'\n[projects."{codex.project}"]\ntrust_level = "trusted"\n')
    # With its settings in a file, as a person has them, Codex runs the session in its background server.
    agent = codex.with_settings_saved("--sandbox=danger-full-access", "--ask-for-approval=never")
    env = {"AGENT": shlex.join(agent), "SHELL": "/bin/sh", "COLORTERM": "truecolor"}
    # A socket's path must be short, and the test's home may not be.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, ThreadPoolExecutor() as pool:
        tmux = Tmux(program, f"{folder}/tmux")
        server = pool.submit(codex.run, script, command=[*tmux.command, "-D"], env=env)
        try:
            while tmux("set", "-g", "remain-on-exit", "on", check=False).returncode:
                assert not server.done(), server.result()
                time.sleep(0.1)
            columns, rows, place = *map(str, size), ("-c", str(codex.project))
            tmux("new-session", "-d", "-s", "work", "-x", columns, "-y", rows, *place, 'eval "exec $AGENT"')
            tmux("split-window", "-h", "-l", str(ui_columns), *place, sys.executable, "-m", "modgate_adapter", "ui")
            yield tmux
        finally:
            tmux("kill-server", check=False)
            tmux.run = server.result()
            shutil.rmtree(codex.home / ".codex/packages", ignore_errors=True)  # The server's own 400 MB copy of Codex.
