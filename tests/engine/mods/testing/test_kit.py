"""`mods test` and the kit for pytest. The mods in `cases` also pass under Claude Code's own `plugin test`."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from modgate_engine.mods.errors import Rejection
from modgate_engine.mods.testing.kit import ModKit
from modgate_engine.mods.testing.runner import run_tests
from tests.engine.mods.world import write_mod

HERE = Path(__file__).parents[1]
CASES = HERE / "cases"
OURS = [HERE / "conformance", *sorted(HERE.parents[2].glob("examples/mods/*/"))]
IMPORTS = "import { describe, expect, mock, test } from 'claude-code/testing'\n"


def run(tmp_path, tests, source="on('tool.call', ($, e, next) => next(e))"):
    return run_tests(write_mod(tmp_path, "a", source, files={"a.test.ts": IMPORTS + tests}))


@pytest.mark.parametrize("folder", [*sorted(CASES.glob("*/*")), *OURS], ids=lambda folder: folder.name)
def test_a_mods_tests_pass_unchanged(folder):
    result = run_tests(folder)
    assert result.ok, result.render()


@pytest.mark.parametrize("folder", OURS, ids=lambda folder: folder.name)
def test_claude_code_agrees(folder, program, home):
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1", "HOME": str(home)}
    claude = program("claude")
    environment = {**quiet, "PATH": f"{Path(program('node')).parent}:/usr/bin:/bin", "CLAUDE_CODE_TMPDIR": str(home)}
    copy = shutil.copytree(folder, home / folder.name)
    done = subprocess.run(
        [claude, "plugin", "test", copy], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_wrong_expectations_fail(tmp_path):
    expectations = """
        expect(1).toBe(2); expect({}).toBe({}); expect([1]).toEqual([1, 2]); expect({ a: 1 }).toEqual({ a: 1, b: 2 });
        expect({ a: undefined }).toStrictEqual({}); expect({ a: [1, 2] }).toMatchObject({ a: [1] });
        expect(new Set([1])).toEqual(new Set([2])); expect(new Date(1)).toEqual(new Date(2)); expect([]).toEqual({});
        expect([{}]).toContain({}); expect('a').toContain('b'); expect([1]).toContainEqual(2);
        expect([]).toHaveLength(1); expect(1).not.toBe(1);
        expect({ a: 1 }).toHaveProperty('a', 2); expect({}).toHaveProperty('a'); expect(null).toBeUndefined();
        expect(undefined).toBeDefined(); expect(0).toBeNull(); expect(0).toBeTruthy(); expect(1).toBeFalsy();
        expect(1).toBeNaN(); expect(1).toBeGreaterThan(1); expect(1).toBeLessThan(1); expect(1).toBeLessThanOrEqual(0);
        expect(0).toBeGreaterThanOrEqual(1); expect('a').toMatch(/b/); expect(undefined).not.toMatch(/b/);
        expect('ab').toStartWith('b'); expect('ab').toEndWith('a'); expect({}).toBeInstanceOf(Map);
        expect(() => {}).toThrow(); expect(() => null.a).toThrow(RangeError); expect(() => null.a).toThrow('other');
        expect('1').toEqual(expect.any(Number)); expect(null).toEqual(expect.anything());
        expect([1]).toEqual(expect.arrayContaining([2])); expect({}).toEqual(expect.objectContaining({ a: 1 }));
        expect('a').toEqual(expect.stringContaining('b')); expect('a').toEqual(expect.stringMatching(/b/));
        expect(Promise.resolve(1)).rejects.toThrow(); expect(Promise.reject(1)).resolves.toBe(1);
        expect(Promise.resolve(1)).resolves.toBe(2)"""
    wrong = expectations.split(";")
    result = run(
        tmp_path, "\n".join(f"test(`{each.strip()}`, async () => {{ await {each.strip()} }})" for each in wrong)
    )
    assert [test.name for test in result.results if "AssertionError" not in test.error] == []
    assert result.render().endswith(f"0 passed, {len(wrong)} failed")


@pytest.mark.parametrize(
    ("stub", "why"),
    [("() => ({})", "returned neither"), ("() => { expect(1).toBe(2) }", "expect(received).toBe")],
)
def test_a_bad_stub_fails_its_test_even_if_the_rejection_is_caught(tmp_path, stub, why):
    call = "await $.tool.call({ tool: 'Bash' }).catch(() => {})"
    tests = f"test('t', async ($, on) => {{ on('tool.call', {stub}); {call} }})"
    assert why in run(tmp_path, tests).results[0].error


def test_a_failure_is_shown_with_its_place_and_the_skipped_hooks(tmp_path):
    tests = "describe('group', () => test('name', $ => $.tool.call({ tool: 'Bash' }).catch(() => expect(1).toBe(2))))"
    text = run(tmp_path, tests, "on('tool.call', () => { throw new Error('broke') })").render()
    assert re.match(r"a.test.ts:\n\(fail\) group > name \[[\d.]+ms\]\n", text)
    assert "at a.test.ts:2:" in text
    assert "a's tool.call hook threw Error: broke" in text


def test_a_test_that_hangs_or_spins_fails_and_the_next_one_runs(tmp_path):
    tests = """
        test('hangs', { timeoutMs: 200 }, () => new Promise(() => {}))
        test('spins', { timeoutMs: 200 }, () => { for (;;); })
        test('runs', () => {})"""
    assert [("timed out" in test.error, test.passed) for test in run(tmp_path, tests).results] == [
        (True, False),
        (True, False),
        (False, True),
    ]


def test_no_file_an_empty_file_and_a_broken_file_all_fail(tmp_path):
    ignored = dict.fromkeys(
        ["a.test.js", "node_modules/a.test.ts", ".hidden/a.test.ts"], IMPORTS + "test('t', () => {})"
    )
    nothing = run_tests(write_mod(tmp_path, "b", "", files=ignored))
    assert (nothing.ok, nothing.results) == (False, ())
    assert "no test" in run(tmp_path, "").results[0].error
    assert "SyntaxError" in run(tmp_path, "const = ;").results[0].error


def test_the_pytest_kit_raises_events_over_stubs():
    with ModKit(CASES / "chain/branch-guard", options={"branch-guard": {"branches": "trunk"}}) as kit:
        kit.on("process.run", lambda e: {"value": {"exitCode": 0, "stdout": "trunk", "stderr": ""}})
        kit.on("tool.call", lambda e: {"result": "done"}, {"command": re.compile("status")})
        assert kit.raise_event("tool.call", tool="Bash", command="git push") == {
            "deny": "branch-guard: trunk is protected"
        }
        assert kit.raise_event("tool.call", tool="Bash", command="git status") == {"result": "done"}
        with pytest.raises(Rejection, match=r"no implementation for tool\.call"):
            kit.raise_event("tool.call", tool="Bash", command="ls")


def test_the_pytest_kit_raises_what_a_stub_raised():
    with ModKit(CASES / "chain/branch-guard") as kit, pytest.raises(ZeroDivisionError):
        kit.on("process.run", lambda e: 1 / 0)
        kit.raise_event("tool.call", tool="Bash", command="git push")


def test_the_pytest_kit_mocks_the_store_the_environment_and_the_clock():
    with ModKit(*(CASES / "chain" / name for name in ("prompt-snippets", "confirm-deploy", "focus-timer"))) as kit:
        store, clock, lines = kit.mock_store(), kit.mock_clock(), []
        kit.mock_env({"CI": "true"})
        kit.on("ui.status", lambda e: {"value": lines.append(e.get("text"))})
        kit.on("tool.call", lambda e: {"result": "deployed"})
        kit.raise_event("command.run", command="snip", args="add hi hello")
        assert store == {"hi": {"body": "hello"}}
        assert kit.raise_event("tool.call", tool="Bash", command="make deploy") == {"result": "deployed"}
        kit.raise_event("command.run", command="focus", args="2.5")
        clock.advance(600_000)
        assert lines == ["1.5 min left", "0.5 min left", None]


def test_the_pytest_kit_mounts_and_drives_a_pane():
    with ModKit(CASES / "surface/todo-pane") as kit:
        pane = kit.mount("Pane", "todo")
        pane.input("new", "milk")
        assert pane.texts() == ["1 left", "milk"]
        pane.press("toggle-0")
        assert pane.texts() == ["0 left", "milk"]
