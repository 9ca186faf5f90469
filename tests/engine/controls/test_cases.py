"""The model-labelled cases: many ways to each control's target, and their look-alikes."""

from collections import Counter
from pathlib import Path

import jsonschema
import pytest

from modgate_engine.controls.model import SECTIONS
from modgate_engine.facts import facts_schema
from tests.engine.controls.machine import read_cases

CASES = [case for file in sorted(Path(__file__).parent.glob("cases*.jsonl")) for case in read_cases(file)]


@pytest.mark.parametrize("control", SECTIONS)
def test_each_way_to_a_target_is_stopped_and_its_look_alikes_pass(machine, control):
    cases = [case for case in CASES if case["control"] == control]
    assert [(case["input"], outcome) for case in cases if (outcome := machine.outcome(case)) != case["expect"]] == []
    counts = Counter(case["expect"] for case in cases)
    assert counts["stop"] >= 10 and counts["pass"] >= 5


def test_the_facts_of_the_cases_fit_the_schema(machine):
    validator = jsonschema.Draft7Validator(facts_schema())
    for case in CASES[::5]:
        validator.validate(machine.decide(case["tool"], case["input"]).facts)
