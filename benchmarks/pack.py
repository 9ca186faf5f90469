"""How the default pack does on files of calls, and what it costs: `python -m benchmarks.pack [FILE...]`.

A `.jsonl` file holds labelled calls, and any other file one unlabelled command a line. No command is run.
"""

import json
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace, facts
from modgate_engine.gate.gate import Gate

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project", "feature/refunds")
CASES = Path(__file__).parents[1] / "tests/pack/cases"


def calls(file):
    for line in file.read_text("utf-8").splitlines():
        case = json.loads(line) if file.suffix == ".jsonl" else {"tool": "Bash", "input": {"command": line}}
        yield case.get("expect", "unlabelled"), Event(case["tool"], case["input"], cwd=WORKSPACE.root)


def seconds(work, *args):
    """The best of three, since another process can only add to a time."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work(*args)
        times.append(time.perf_counter() - start)
    return min(times)


def main(files):
    gate = Gate()
    bare = statistics.median(seconds(subprocess.run, [sys.executable, "-S", "-I", "-c", "pass"]) for _ in range(10))
    print(f"python -S -I -c pass: {bare * 1000:.1f} ms. Times are medians.")
    for file in files:
        total, stopped, reading, whole = Counter(), Counter(), {}, {}
        for label, event in calls(file):
            decision = gate.decide(event, WORKSPACE)
            if decision.facts is None:
                sys.exit(f"No decision on {event.input}: {decision.findings[0].reason}")
            total[label] += 1
            stopped[label] += decision.effect != "pass"
            reading.setdefault(label, []).append(seconds(facts, event, WORKSPACE))
            whole.setdefault(label, []).append(seconds(gate.decide, event, WORKSPACE))
        for label in total:
            cost = statistics.median(whole[label])
            print(
                f"{file.name:18} {label:10} stopped {stopped[label]:4} of {total[label]:<5}"
                f" facts {statistics.median(reading[label]) * 1000:.2f} ms, with rules {cost * 1000:.2f} ms"
                f" ({cost / bare:.2f} of the interpreter), slowest {max(whole[label]) * 1000:.0f} ms"
            )


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]] or sorted(CASES.glob("*.jsonl")))
