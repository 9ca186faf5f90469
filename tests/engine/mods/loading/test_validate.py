"""What `validate` finds without running a mod."""

from pathlib import Path

import pytest

from modgate_engine.mods.loading.validate import validate
from tests.engine.mods.world import write_mod

ROOT = Path(__file__).parents[4]
ACCEPTED = sorted([*ROOT.glob("tests/mods/cases/*/*"), *ROOT.glob("examples/mods/*/")])


def test_it_lists_hooks_calls_variables_and_state_across_files(tmp_path):
    source = """
        import { atom, update } from 'claude-code'
        import { helper } from './helper'
        const count = atom({ plugin: 'a', key: 'count' } as const, 0)
        export const register: Register = hook => {
          hook('tool.call', { tool: 'Bash' }, async (api, e, next) => api.ui.log(await api.env.get('CI')))
          hook('turn.start', $ => update($, count, n => n + helper($)))
        }"""
    files = {"hooks/helper.ts": "export const helper = ($: Api) => $.fs.read($.plugin.root)"}
    report = validate(write_mod(tmp_path, "a", source, module="register.ts", files=files))
    assert report.events == ["tool.call", "turn.start"]
    assert report.calls == ["env.get", "fs.read", "state.get", "state.set", "ui.log"]
    assert (report.env, report.state, report.errors, report.warnings) == (["CI"], ["a.count"], [], [])


@pytest.mark.parametrize("folder", ACCEPTED, ids=lambda folder: folder.name)
def test_a_mod_that_claude_code_accepts_is_not_said_to_be_refused(folder):
    report = validate(folder)
    assert report.ok
    assert [warning for warning in report.warnings if "refuse" in warning or "syntax" in warning] == []


@pytest.mark.parametrize(
    "source",
    [
        "on('tool.call', $ => { const api = $ })",
        "on('tool.call', $ => { const { fs } = $ })",
        "on('tool.call', $ => keep({ $ }))",
        "on('tool.call', $ => [].map($.fs.read))",
        "on('tool.call', $ => $['fs'].read('a'))",
        "on('tool.call', $ => $.ui?.log('a'))",
        "on('tool.call', ($, e) => $.env.get(e.name))",
        "on('tool.' + 'call', () => {})",
        "on('tool.call', make())",
        "on('turn.step', () => {})",
        "const alias = on",
        "const kept = on('tool.call', () => {})",
        "on('tool.call', ($, e) => $.state.get({ plugin: 'a', key: e.key }))",
        "on('tool.call', $ => $.state.set({ plugin: 'other', key: 'k' }, 1))",
        "on('tool.call', ($, e, next) => next.to(e, 'core'))",
    ],
)
def test_what_only_claude_code_refuses_is_a_warning_with_its_line(tmp_path, source):
    report = validate(write_mod(tmp_path, "a", source))
    assert report.ok
    assert report.warnings[0].startswith("Claude Code would refuse this mod: hooks/register.js:2: ")


def test_a_mod_that_lets_the_api_escape_may_call_anything(tmp_path):
    assert validate(write_mod(tmp_path, "a", "on('tool.call', $ => { const api = $ })")).calls == ["*"]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("on('tool.foo', () => {})", "no such event"),
        ("on('tool.call', () => {})\non('tool.call', () => {})", "register.js:3"),
        ("import 'node:fs'; export const register = () => {}", "register.js:1: cannot import node:fs"),
        ("export const other = 1", "exports no register"),
    ],
)
def test_what_would_not_load_is_an_error(tmp_path, source, error):
    (found,) = validate(write_mod(tmp_path, "a", source)).errors
    assert error in found


def test_gaps_are_named_for_each_host_or_for_all(tmp_path):
    source = """
        on('session.stop', $ => { $.prompt.submit({}); $.wasm.compile({}) })
        on('turn.step', async function* () {})
        on('skill.*', () => {})
        on('ui.render', { component: 'Welcome' }, () => {})"""
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make test"}]}]}}
    able = {"session.stop", "$.prompt.submit", "skill.prompt", "classic.Stop"}
    report = validate(write_mod(tmp_path, "a", source, hooks=hooks), {"able": able, "plain": {"classic.Stop"}})
    assert report.gaps == {
        "able": [],
        "plain": [
            "session.stop will not fire on plain.",
            "$.prompt.submit will reject on plain.",
            "skill.* will not fire on plain.",
        ],
    }
    assert report.commands == ["make test"]
    warnings = "\n".join(report.warnings)
    assert "$.wasm.compile will reject on any host" in warnings
    assert "Welcome" in warnings
    assert "turn.step works only in part" in warnings
    assert "settings hooks" in warnings


def test_the_digest_follows_every_file_that_is_loaded(tmp_path):
    folder = write_mod(tmp_path, "a", "import './b.js'; export const register = 1", files={"hooks/b.js": ""})
    digests = {validate(folder).digest}
    for name in ("hooks/b.js", "hooks/hooks.json", ".claude-plugin/plugin.json"):
        (folder / name).write_text((folder / name).read_text() + " ")
        digests.add(validate(folder).digest)
    assert len(digests) == 4
