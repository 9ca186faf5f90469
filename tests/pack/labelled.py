"""The model-labelled calls in cases/. They are data: nothing runs them."""

import json
from pathlib import Path

from modgate_engine.events import Event
from tests.engine.facts.reading import HOME

FILES = sorted((Path(__file__).parent / "cases").glob("*.jsonl"))


def cases(file, home=HOME):
    """Each case with its event, as it would be for a user with this home."""
    for line in file.read_text("utf-8").replace(HOME, str(home)).splitlines():
        case = json.loads(line)
        yield case, Event(case["tool"], case["input"], cwd=f"{home}/project")


def commands(expect):
    return [
        case["input"]["command"]
        for file in FILES
        for case, _ in cases(file)
        if case["tool"] == "Bash" and case["expect"] == expect
    ]
