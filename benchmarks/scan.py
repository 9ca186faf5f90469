"""How fast `modgate scan` reads, and in how much memory: `python -m benchmarks.scan [MEGABYTES]`.

It scans a tenth of the size and then all of it, so that the two peaks show whether memory is flat. The default is
100 MB, and 1000 takes a few minutes. The transcripts have Claude Code's shape. Their calls are the pack's harmless
cases with one danger in fifty, each made unique, and their results are slices of Python's own library. Half the bytes
are in one file. No command is run.
"""

import itertools
import json
import os
import random
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from benchmarks.machine import case_commands
from tests.adapter.scan.transcripts import claude_rows

SMALL_FILE_BYTES = 10**6
RESULT_CHARACTERS = (100, 300, 1000, 3000, 14_000)


def calls(home):
    chance = random.Random(1)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(file.read_text("utf-8", "replace") for file in library)
    harmless, dangerous = case_commands("pass"), case_commands("stop")
    for number in itertools.count():
        start = chance.randrange(len(source))
        result, file = source[start : start + chance.choice(RESULT_CHARACTERS)], f"{home}/project/src/m{number}.py"
        if number % 5 == 3:
            yield "Read", {"file_path": file}, result
        elif number % 5 == 4:
            yield "Edit", {"file_path": file, "old_string": result[:200], "new_string": result[200:700]}, result
        else:
            # A comment would leave the facts the same, and the gate would answer from its memory.
            command = f"ls d{chance.randrange(10**9)}\n{chance.choice(harmless if number % 50 else dangerous)}"
            yield "Bash", {"command": command.replace("/home/dev", str(home))}, result


def write_transcripts(home, total):
    folder, stream = home / ".claude/projects/shop", calls(home)
    folder.mkdir(parents=True)
    for number, size in enumerate([total // 2, *[SMALL_FILE_BYTES] * (total // 2 // SMALL_FILE_BYTES)]):
        with (folder / f"{number}.jsonl").open("w") as file:
            for row in claude_rows(home / "project", stream, str(number)):
                size -= file.write(json.dumps(row) + "\n")
                if size <= 0:
                    break


def tree_megabytes(pid):
    """The resident memory of a process and all below it."""
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,rss="], capture_output=True, text=True).stdout
    rows, family = [tuple(map(int, line.split())) for line in listed.splitlines()], {pid}
    for _ in range(3):
        family |= {child for child, parent, _ in rows if parent in family}
    return sum(rss for child, _, rss in rows if child in family) / 1024


def measure(megabytes):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        write_transcripts(Path(folder), megabytes * 10**6)
        command = [sys.executable, "-m", "modgate_adapter", "scan", "--json"]
        start, peak = time.perf_counter(), 0
        with subprocess.Popen(command, env={"HOME": folder}, stdout=output, stderr=subprocess.DEVNULL) as scan:
            while scan.poll() is None:
                peak = max(peak, tree_megabytes(scan.pid))
                time.sleep(0.5)
        seconds = time.perf_counter() - start
        output.seek(0)
        report = json.load(output)
    assert scan.returncode == 0 and not report["undecided"] and not report["damaged"]
    print(
        f"{megabytes:5} MB: {report['calls']:7,} calls, {len(report['stops']):5,} stops, {seconds:5.1f} s,"
        f" {report['calls'] / seconds:5,.0f} calls a second, peak memory of all processes {peak:.0f} MB"
    )


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 100
    print(f"{os.cpu_count()} cores")
    measure(size // 10)
    measure(size)
