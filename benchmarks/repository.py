"""Calls that delete and write, in a repository of 100,000 files. The commands are data: nothing here runs one.

`python -m benchmarks.repository [PYTHON]` also times the modgate that is installed for another interpreter.
"""

import contextlib
import os
import sys
import time
from statistics import median

from benchmarks.machine import machine

FOLDERS, FILES_IN_EACH, MANY = 4000, 25, 3000
ROUNDS, ROUNDS_IF_SLOW, SLOW_MILLISECONDS = 15, 5, 150
MAKEFILE = "clean:\n\trm -rf build dist *.egg-info\n\tfind . -name __pycache__ -type d -exec rm -rf {} +\n"


def source(number):
    folder, file = divmod(number, FILES_IN_EACH)
    return f"p{folder // 40}/m{folder % 40}/f{file}.py"


def script(lines):
    halves = ((f"rm -f {source(n * 40)}", f"echo {n} > p{n % 100}/new{n}.txt") for n in range(lines // 2))
    return "#!/bin/sh\n" + "".join(f"{deletion}\n{writing}\n" for deletion, writing in halves)


def fill(where):
    files = {source(number): f"value = {number % 500}\n" for number in range(FOLDERS * FILES_IN_EACH)}
    files |= {"Makefile": MAKEFILE, "churn.sh": script(2000), "small.sh": script(200)}
    write(where, files | {".gitignore": "node_modules\nbuild\ndist\n__pycache__\n"})
    git = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com", "-c", "gc.auto=0"]
    for step in (["add", "."], ["commit", "-qm", "Grow"]):
        where.run([*git, *step])
    write(where, {f"p{n}/m0/__pycache__/f{file}.pyc": "0" for n in range(100) for file in range(5)})
    write(where, {f"drafts/{number}.md": f"{number}\n" for number in range(MANY)} | {source(1): "changed\n"})


def write(where, files):
    for name, text in files.items():
        (where.project / name).parent.mkdir(parents=True, exist_ok=True)
        (where.project / name).write_text(text)


def calls(where):
    def removal(names):
        return {"command": "rm " + " ".join(names)}

    edit = {"file_path": str(where.project / source(70_000)), "old_string": "value", "new_string": "amount"}
    return {
        "A plain call": {"command": "git status --short"},
        "A program that may write anything": {"command": "pytest -q"},
        "Writing a new file": {"command": "echo 1 > p1/new.txt"},
        "Editing a committed file": edit,
        "`rm` of a committed file": removal([source(90_000)]),
        "`rm` of a changed file": removal([source(1)]),
        "`rm` of an untracked file": removal(["drafts/1.md"]),
        "`find . -name '*.pyc' -delete`": {"command": "find . -name '*.pyc' -delete"},
        "`make clean`": {"command": "make clean"},
        "A script of 200 lines": {"command": "./small.sh"},
        "A script of 2,000 lines": {"command": "./churn.sh"},
        "`rm` of 300 committed files": removal(source(number * 33) for number in range(MANY // 10)),
        "`rm` of 3,000 committed files": removal(source(number * 33) for number in range(MANY)),
        "`rm` of 3,000 untracked files, with their copies": removal(f"drafts/{number}.md" for number in range(MANY)),
    }


def timed(where, given, project):
    # Each sort of call has its own session, or the plain call would pay for looking at what the one before it left.
    session = str(hash(str(given)))
    payload = where.payload("", session) | {"tool_name": "Bash" if "command" in given else "Edit", "tool_input": given}
    return where.timed(where.entry(), payload | {"cwd": str(project)})[0]


def after_gits_index_changed(where, given, project):
    """Nothing that was read from the index before holds any longer."""
    (project / ".git/index").touch()
    time.sleep(0.05)
    return timed(where, given, project)


def main(other_python=None):
    with contextlib.ExitStack() as stack:
        large = stack.enter_context(machine())
        machines = [large, *([stack.enter_context(machine(other_python))] if other_python else [])]
        fill(large)
        rows = {label: (timed, given) for label, given in calls(large).items()}
        for label in ("`rm` of a committed file", "`make clean`"):
            rows[f"{label}, first after git's index changed"] = (after_gits_index_changed, rows[label][1])
        plain, others = rows["A plain call"][1], " Other, ms | Other, in its plain calls |" * bool(other_python)
        print(f"\nLoad average {os.getloadavg()[0]:.1f}\n\n| In 100,000 files | ms | In plain calls |{others}")
        print("|---|" + "---:|---:|" * len(machines))
        for label, (measure, given) in rows.items():
            first = max(measure(one, given, large.project) for one in machines)
            # Each round times a plain call beside the row's, so that a busy moment weighs on both.
            rounds = [
                [
                    ms
                    for one in machines
                    for ms in (measure(one, given, large.project), timed(one, plain, large.project))
                ]
                for _ in range(ROUNDS if first < SLOW_MILLISECONDS else ROUNDS_IF_SLOW)
            ]
            medians = [median(column) for column in zip(*rounds, strict=True)]
            cells = [f"{ms:.1f} | {ms / unit:.1f}" for ms, unit in zip(medians[::2], medians[1::2], strict=True)]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
