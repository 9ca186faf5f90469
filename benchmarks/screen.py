"""What a screen and a badly behaved mod cost a decision: `python -m benchmarks.screen`.

Each case is compared with the same mod and no screen, in rounds that take turns, so that other load falls on both.
"""

import contextlib
import json
import os
import pty
import signal
import statistics
import subprocess
import sys
import termios
import threading
import time

from benchmarks.machine import machine, p99, varied

ROUNDS, CALLS = 2, 100
PAUSE_SECONDS = 0.02
SETTLE_SECONDS = 4

CASES = {
    "a still pane": (10, False, False),
    "a still pane, the screen stopped": (10, False, True),
    "100 rows redrawn in a loop": (100, True, False),
    "9,000 rows redrawn in a loop": (9000, True, False),
}
MOD = """
export function register(on, { rows, loops }) {
  on('session.start', async ($, e, next) => (await $.ui.open({ id: 'main' }), next(e)))
  on('ui.render', { component: 'Pane' }, $ => {
    if (loops) $.ui.invalidate('ui.render')
    const row = () => h('Text', {}, String(Math.random()).slice(0, 6))
    return h('Box', { flexDirection: 'column' }, Array.from({ length: rows }, row))
  })
}
"""


@contextlib.contextmanager
def screen(box, is_stopped):
    """The real `modgate ui` on a terminal of its own, whose output is read and dropped."""
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (40, 60))
    command = [sys.executable, "-m", "modgate_adapter", "ui"]
    process = subprocess.Popen(command, stdin=inner, stdout=inner, stderr=inner, env=box.env, cwd=box.project)
    os.close(inner)
    has_drawn = threading.Event()

    def drain():
        with contextlib.suppress(OSError):
            while output := os.read(outer, 65536):
                if b"close" in output:
                    has_drawn.set()

    threading.Thread(target=drain, daemon=True).start()
    try:
        assert has_drawn.wait(60), "the pane was not drawn"
        time.sleep(SETTLE_SECONDS)
        if is_stopped:
            process.send_signal(signal.SIGSTOP)
        yield
    finally:
        process.kill()
        process.wait()
        os.close(outer)


def add_mod(box, rows, loops):
    folder = box.home / "wild"
    for name, text in {
        ".claude-plugin/plugin.json": json.dumps({"name": "wild"}),
        "hooks/hooks.json": json.dumps({"modules": ["./register.js"]}),
        "hooks/register.js": MOD,
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    options = f"[mods.options.wild]\nrows = {rows}\nloops = {json.dumps(loops)}\n"
    (box.state / "config.toml").write_text(f"[mods]\nplugin_dirs = [{json.dumps(str(folder))}]\n{options}")


def calls(box, count):
    entry, times = box.entry(), []
    for number in range(count):
        times.append(box.timed(entry, box.payload(varied(["git status", "ls src"], number)))[0])
        time.sleep(PAUSE_SECONDS)
    return times


def main():
    print("| Case | Median | p99 | Median, no screen | p99, no screen |\n|---|---|---|---|---|")
    with machine() as box:
        for name, (rows, loops, is_stopped) in CASES.items():
            add_mod(box, rows, loops)
            calls(box, 10)
            alone, watched = [], []
            for _ in range(ROUNDS):
                alone += calls(box, CALLS)
                with screen(box, is_stopped):
                    watched += calls(box, CALLS)
            figures = [measure(times) for times in (watched, alone) for measure in (statistics.median, p99)]
            print(f"| {name} | " + " | ".join(f"{figure:.1f} ms" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    main()
