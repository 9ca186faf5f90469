"""How long the everyday commands take, against `--help` of a typer program with one command."""

import sys
import time
from pathlib import Path

from benchmarks.machine import machine
from benchmarks.scale import interleaved

ONE_COMMAND = """import typer

app = typer.Typer()


@app.command()
def greet(name: str = "world"):
    print(name)


app()
"""
COMMANDS = (["--help"], ["log"], ["status"], ["check", "git status"])


def timer(where, argv):
    def milliseconds(_):
        start = time.perf_counter()
        done = where.run(argv)
        assert done.returncode == 0, done.stdout + done.stderr
        return (time.perf_counter() - start) * 1000

    return milliseconds


if __name__ == "__main__":
    with machine() as where:
        for number in range(60):
            where.timed(where.entry(), where.payload(f"wc -l src/module{number}.py"))
        (where.home / "one.py").write_text(ONE_COMMAND)
        modgate = Path(sys.executable).with_name("modgate")
        programs = [[sys.executable, where.home / "one.py", "--help"], *([modgate, *words] for words in COMMANDS)]
        baseline, *times = interleaved([timer(where, argv) for argv in programs], 11)
    print(f"\n| Command | ms | Against one typer command's `--help` ({baseline:.0f} ms) |\n|---|---:|---:|")
    for words, taken in zip(COMMANDS, times, strict=True):
        print(f"| `modgate {words[0]}` | {taken:.0f} | {taken / baseline:.2f} |")
