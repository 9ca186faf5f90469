"""The default pack on the cases in staged/, which come through a host's codec and meet a real repository."""

from pathlib import Path

import pytest

from tests.pack.labelled import FILES
from tests.pack.stage import Stage, is_right, read_cases

FOLDER = Path(__file__).parent / "staged"
CASES = [
    pytest.param(case, id=f"{case['kind']}-{case['id']}")
    for file in sorted(FOLDER.glob("*.jsonl"))
    for case in read_cases(file)
]


@pytest.fixture(scope="module")
def stage(gate, program, tmp_path_factory):
    program("git")
    return Stage(tmp_path_factory.mktemp("stage"), gate)


@pytest.mark.parametrize("case", CASES)
def test_the_label_holds(stage, case):
    decision = stage.decide(case)
    assert is_right(case, decision), decision.findings


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_the_labels_in_cases_hold_there_too_with_env_files_ignored(gate, program, tmp_path, file):
    program("git")
    stage = Stage(tmp_path, gate, ignore_env=True)
    assert [case["input"] for case in read_cases(file) if not is_right(case, stage.decide(case))] == []
