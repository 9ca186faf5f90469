"""`run_tests`, beside `opa test`."""

import json
import subprocess
from pathlib import Path

import pytest

from modgate_engine import Pack, PolicyError
from modgate_engine.pack_tests import run_tests
from modgate_engine.rego.scaffold import scaffold
from tests.engine.rego.packs import pack_of, rule

EXAMPLE = Path(__file__).parents[3] / "examples/policy"
RULE = rule('some c in input.commands; startswith(c.name, "rm")')
UNIT_TESTS = """package modgate.rules.team_test
import data.modgate.rules.team
call(name) := {"commands": [{"name": name}]}
test_holds if count(team.deny) == 1 with input as call("rm")
test_fails if count(team.deny) == 1 with input as call("ls")
test_twice if true
test_twice if false
test_one_field if count(team.deny) == 1 with input.commands as [{"name": "rm"}]
test_two_withs if data.modgate.decision.effect == "ask" with input as call("rm") with data.modes as {"team.*": "ask"}
test_has_no_input if not input
test_the_word_is_text if { {"input": 1}.input == count(["input"]) }
test_cases_hold[name] if {
	some name in ["rm", "rmdir"]
	count(team.deny) == 1 with input as call(name)
}
test_a_case_fails[name] if {
	some name in ["rm", "ls"]
	count(team.deny) == 1 with input as call(name)
}
todo_test_later if false
"""


def with_files(pack, **files):
    return Pack.of({**pack.files, **{name.replace("__", "."): text for name, text in files.items()}})


@pytest.mark.parametrize(
    "load",
    [
        Pack.default,
        lambda: Pack.load(EXAMPLE),
        lambda: Pack.of(scaffold("acme.new-rule", "ask")),
        lambda: with_files(pack_of(RULE), team_test__rego=UNIT_TESTS),
    ],
    ids=["default", "example", "scaffold", "mixed"],
)
def test_each_test_ends_as_it_does_under_opa(load, program, tmp_path):
    pack = load()
    for name, text in {**pack.files, **pack.modules}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([program("opa"), "test", "--bundle", ".", "--format=json"], cwd=tmp_path, capture_output=True)
    expected = {
        (result["location"]["file"], result["location"]["row"]): not (result.get("fail") or result.get("error"))
        for result in json.loads(done.stdout) or ()
        if not result.get("skip")
    }
    run = run_tests(pack)
    assert expected
    assert {(r.file, r.line): r.passed for r in run.results if r.file.endswith(".rego")} == expected
    assert run.failed == (3 if "team_test.rego" in pack.files else 0), run.render()


def test_a_test_that_breaks_regopy_fails_alone():
    tests = 'package t\ntest_before if true\ntest_errs if to_number("x")\ntest_after if true\n'
    run = run_tests(with_files(pack_of(RULE), t_test__rego=tests))
    assert [result.passed for result in run.results] == [True, False, True]


def test_a_test_file_that_does_not_compile_is_named_with_its_line():
    tests = 'package t\n\ntest_a if startswith(input.commands[_].name, "a")\n'
    with pytest.raises(PolicyError, match=r"^t_test.rego:3: regopy cannot loop"):
        run_tests(with_files(pack_of(RULE), t_test__rego=tests))


def test_a_table_names_each_case_that_fails():
    table = '[[case]]\ncommand = "sudo rm x"\nexpect = "stop"\n\n[[case]]\ncommand = "rm x"\nexpect = "pass"\n'
    table += '[[case]]\ncommand = "rm x"\nexpect = "deny"\nrule = "team.other"\n'
    pack = pack_of(RULE, {"modes": {"team.rule": "shadow"}})
    assert run_tests(with_files(pack, team_test__toml=table)).render().splitlines() == [
        "team_test.toml:5: rm x: expected pass, got deny by team.rule",
        "team_test.toml:8: rm x: expected deny by team.other, got deny by team.rule",
        "1 passed, 2 failed",
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('\n[[case]]\ncommand = "ls"\nexpect = "pass"\nrules = "a"\n', ":2: unknown key `rules`"),
        ('[[case]]\ncommand = "ls"\nexpect = "allow"\n', ":1: `expect`: "),
        ('[[case]]\nexpect = "pass"\n', ":1: give one of `command`"),
        ("[[case]]\ncommand = ls\n", ":2: is not TOML"),
        ("version = 2\n", ":1: `version` must be 1"),
    ],
)
def test_a_malformed_table_is_refused(table, message):
    with pytest.raises(PolicyError) as refusal:
        run_tests(with_files(pack_of(RULE), a_test__toml=table))
    assert str(refusal.value).startswith(f"a_test.toml{message}")
