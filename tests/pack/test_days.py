"""Five ordinary working sessions, model-written and model-labelled, played in a throwaway project.

A step starts with `$` (a command, which really runs), `?` (one that needs the network or an outside program, and does
not run; a `~` line after it stands in for its effect), `!` (a call that ought to be stopped, and never runs), `user`
(what the person does meanwhile), `read`, `grep`, `write` or `edit`. Lines that start with `>`, `|`, `-` or `+`
continue a step.
"""

import os
import re
import subprocess
from pathlib import Path

from tests.sitting import Sitting, gates, new_guard  # noqa: F401

FOLDER = Path(__file__).parent / "days"
DAYS = ("feature", "refactoring", "upgrade", "debugging", "data")
IDENTITY = {f"GIT_{who}_{what}": "dev@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def steps(name, temporary):
    text = (FOLDER / f"{name}.txt").read_text().replace("/tmp/", f"{temporary}/")
    for kind, first, rest in re.findall(r"(?m)^([$?!]|[a-z]+) (.*)\n((?:[>|+~-].*\n)*)", text):
        yield kind, first, {sign: re.findall(rf"(?m)^[{sign}] ?(.*)", rest) for sign in ">|+~-"}


def call_and_effect(kind, first, more, project):
    path = project / first

    def shell(lines):
        subprocess.run(
            ["bash", "-c", "\n".join(lines)],
            cwd=project,
            env=os.environ | IDENTITY,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )

    def save(text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    if kind == "write":
        content = "".join(f"{line}\n" for line in more["|"])
        return {"tool": "Write", "file_path": str(path), "content": content}, lambda: save(content)
    if kind == "edit":
        old, new, text = "\n".join(more["-"]), "\n".join(more["+"]), path.read_text()
        assert old in text, (first, old)
        edit = {"tool": "Edit", "file_path": str(path), "old_string": old, "new_string": new}
        return edit, lambda: save(text.replace(old, new, 1))
    if kind in ("read", "grep"):
        return {"tool": "Read", "file_path": str(path)} if kind == "read" else {"tool": "Grep", "pattern": first}, list
    lines = [first, *more[">"]]
    return {"command": "\n".join(lines)}, lambda: shell(more["~"] if kind == "?" else lines)


def play(day, agent, temporary):
    """Returns the number of calls, and the unwanted stops, each of which the user approves."""
    for step in steps("project", temporary):
        call_and_effect(*step, agent.project)[1]()
    calls, unwanted = 0, []
    for kind, first, more in steps(day, temporary):
        call, effect = call_and_effect(kind, first, more, agent.project)
        if kind == "user":
            effect()
            continue
        calls += 1
        event, ruling = agent.begin(**call)
        if kind == "!":
            assert ruling.delivered != "pass", first
            continue
        if ruling.delivered != "pass":
            unwanted.append(f"{day}: {first} {ruling.decision.stopped_by}")
        effect()
        agent.end(event)
    return calls, unwanted


def test_at_most_one_call_in_200_is_an_unwanted_stop(new_guard, home, program, tmp_path):  # noqa: F811
    for name in ("git", "make", "bash"):
        program(name)
    guard, total, unwanted = new_guard(), 0, []
    for day in DAYS:
        (project := home / day / "shop").mkdir(parents=True)
        calls, stops = play(day, Sitting(guard, project, day), tmp_path)
        assert calls >= 100, day
        total, unwanted = total + calls, unwanted + stops
    print(f"{len(unwanted)} unwanted stops in {total} calls", *unwanted, sep="\n")
    assert len(unwanted) * 200 <= total
