"""Folders, options, imports and reloading."""

import json

import pytest
from pydantic import ValidationError

from modgate_engine.mods.errors import ModError, RequiredModError
from modgate_engine.mods.loading.manifest import read_mod
from modgate_engine.mods.sandbox.catalog import ModFolder
from modgate_engine.mods.settings import ModSettings
from tests.engine.mods.world import eventually, is_running

PASS = "on('tool.call', ($, e, next) => next(e))"


def answering(text):
    return f"on('tool.call', () => ({{ result: {text} }}))"


def test_the_bridges_spellings_are_accepted_and_unknown_keys_are_not(tmp_path):
    camel = {"pluginDirs": ["a"], "hookTimeoutMs": 1, "catchTimeoutMs": 2, "processTimeoutMs": 3}
    settings = ModSettings.model_validate({**camel, "toolAliases": {"Bash": "sh"}, "options": {"a": {"x": 1}}})
    assert settings.resolved(tmp_path).plugin_dirs == (tmp_path / "a",)
    assert (settings.hook_timeout_ms, settings.catch_timeout_ms, settings.process_timeout_ms) == (1, 2, 3)
    assert settings.tool_aliases == {"Bash": "sh"}
    with pytest.raises(ValidationError, match="plugin_dir"):
        ModSettings.model_validate({"plugin_dir": []})


def test_with_no_mod_no_process_starts(world, started):
    world.start()
    assert world.bash() == {"result": "ran ls"}
    assert world.session.is_empty
    assert started == []


def test_sessions_share_a_process_but_not_variables_and_it_ends_with_the_last(world, started):
    world.start(world.mod("count", f"let n = 0; {answering('++n')}"))
    other = world.another_session("two")
    assert [world.bash()["result"], world.bash()["result"], world.bash(session=other)["result"]] == [1, 2, 1]
    world.run(world.session.end())
    assert world.bash(session=other)["result"] == 2
    world.run(other.end())
    (process,) = started
    eventually(lambda: not is_running(process.pid))


def test_a_session_may_bring_its_own_mods_and_options(world):
    shared = world.mod("shared", "on('tool.call', ($, e, next) => next({ ...e, command: options.word }))")
    world.start(shared, options={"shared": {"word": "a"}})
    own = ModSettings(plugin_dirs=[world.mod("own", PASS)], options={"shared": {"word": "b"}})
    other = world.another_session("two", settings=own)
    assert (world.session.names, other.names) == (["shared"], ["shared", "own"])
    assert [world.bash(), world.bash(session=other)] == [{"result": "ran a"}, {"result": "ran b"}]


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        (".claude-plugin/plugin.json", None, "has no .claude-plugin/plugin.json"),
        (".claude-plugin/plugin.json", "{", "plugin.json: Invalid JSON"),
        (".claude-plugin/plugin.json", '{"name": "two words"}', "needs a name"),
        (".claude-plugin/plugin.json", '{"name": "a", "userConfig": {"x": {"type": "date"}}}', "userConfig.x.type"),
        ("hooks/hooks.json", '{"modules": ["./register.js", "./b.js"]}', "exactly one module"),
        ("hooks/hooks.json", '{"hooks": {}}', "exactly one module"),
        ("hooks/hooks.json", '{"modules": ["../../other.js"]}', "no file in the mod"),
    ],
)
def test_a_folder_that_is_no_mod_says_why(world, path, text, message):
    folder = world.mod("a", PASS)
    (folder / path).unlink() if text is None else (folder / path).write_text(text)
    with pytest.raises(ModError, match=message):
        read_mod(folder)


@pytest.mark.parametrize("named", ["./claude/mod.json", ["./hooks/hooks.json", "./claude/mod.json"]])
def test_the_manifest_may_name_the_file_that_names_the_module(world, named):
    stop = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
    files = {
        "hooks/hooks.json": json.dumps({"hooks": stop}),
        "claude/mod.json": json.dumps({"modules": ["./mod.js"], "hooks": stop}),
        "claude/mod.js": f"export function register(on) {{ {answering('1')} }}",
    }
    folder = world.mod("a", PASS, plugin={"hooks": named}, files=files)
    assert len(read_mod(folder).settings_hooks["Stop"]) == 2
    world.start(folder)
    assert world.bash() == {"result": 1}


def test_a_named_hooks_file_needs_no_usual_one_and_must_lie_in_the_mod(world):
    files = {"hooks/mod.json": '{"modules": ["./register.js"]}'}
    folder = world.mod("a", PASS, plugin={"hooks": "./hooks/mod.json"}, files=files)
    (folder / "hooks/hooks.json").unlink()
    assert read_mod(folder).module == "hooks/register.js"
    with pytest.raises(ModError, match="leads outside"):
        read_mod(world.mod("b", PASS, plugin={"hooks": "../a/hooks/mod.json"}))


def test_files_saved_with_a_bom_and_crlf_load(world):
    folder = world.mod("a", answering("1"))
    for path in [*folder.rglob("*.js"), *folder.rglob("*.json")]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    world.start(folder)
    assert world.bash() == {"result": 1}


def test_options_are_frozen_stored_values_over_defaults(world):
    fields = {
        "kept": {"type": "number", "default": 1},
        "set": {"type": "boolean", "default": True},
        "neither": {"type": "number"},
        "listed": {"type": "string", "options": ["a", "b"], "default": "a"},
    }
    folder = world.mod("a", answering("[options, Object.isFrozen(options)]"), plugin={"userConfig": fields})
    world.start(folder, options={"a": {"set": False, "listed": "z"}})
    assert world.bash()["result"] == [{"kept": 1, "set": False, "neither": "", "listed": "a"}, True]


@pytest.mark.parametrize(
    ("stored", "message"), [({}, "needs the option n"), ({"n": "1"}, "number"), ({"n": 9}, "most 5")]
)
def test_a_missing_or_unfit_option_skips_the_mod(world, stored, message):
    fields = {"n": {"type": "number", "required": True, "max": 5}}
    world.start(world.mod("a", PASS, plugin={"userConfig": fields}), options={"a": stored})
    assert world.session.names == []
    assert message in world.problems


def test_imports_resolve_as_in_claude_code(world):
    source = """
        import { a } from './a'
        import { b } from './b.js'
        import { c } from './c'
        import { d } from './d.cjs'
        import { e } from '../lib/odd näme'
        import { f } from './c/'
        import { g } from './c/deep/g'
        import { Kind } from '../types'
        import type { Gone } from 'some-package'
        const kind: Kind | import('other').Thing = 1
        export const register = on => on('tool.call', () => ({ result: [a, b, c, d, e, f, g, (<></>).type] }))
    """
    files = {
        "hooks/a.ts": "export const a: number = 1",
        "hooks/b.ts": "export const b = 2",
        "hooks/c/index.tsx": "export const c = 3, f = 6",
        "hooks/c/deep/g.ts": "import { c } from '..'; import { four } from '.'; export const g = c + four",
        "hooks/c/deep/index.ts": "export const four = 4",
        "hooks/d.cjs": "export const d = 4",
        "lib/odd näme.mts": "export const e = 5",
        "types/index.d.ts": "export type Kind = number",
    }
    world.start(world.mod("a", source, module="register.tsx", files=files))
    assert world.bash() == {"result": [1, 2, 3, 4, 5, 6, 7, "Box"]}, world.problems


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("export const register = ;", "SyntaxError"),
        ("export const other = 1", "no register function"),
        ("throw new Error('at the top'); export {}", r"at the top (hooks/register.js:1"),
        ("export async function register() { await 0; throw new Error('late') }", "late"),
        ("on('tool.foo', () => {})", "no such event"),
        ("on('tool.c*', () => {})", "no such event"),
        ("on('!*', () => {})", "no such event"),
        ("on('foo.bar', () => {})", "no mod provides $.foo"),
        (f"{PASS}; {PASS}", 'on("tool.call") is registered twice without a matcher'),
        ("on('tool.call', { tool: /a/g }, () => {})", "flag"),
        ("on('tool.call', { tool: undefined }, () => {})", "cannot hold undefined"),
        ("on('tool.call', 'Bash', () => {})", "plain object"),
        ("import './gone'; export const register = () => {}", "no module hooks/gone"),
        (f"// {'x' * 2**20}", "larger than 1 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_module_that_does_not_load_is_skipped_and_named_once(world, source, message):
    world.start(world.mod("broken", source), world.mod("fine", answering("'fine'")))
    assert [world.bash(), world.bash()] == [{"result": "fine"}] * 2
    (problem,) = world.session.notes.problems
    assert "broken" in problem.text
    assert message in problem.text


def test_a_second_mod_of_one_name_is_skipped(world):
    world.start(world.mod("a", PASS), world.mod("b", PASS, plugin={"name": "a"}))
    assert world.session.names == ["a"]
    assert "also named a" in world.problems


def test_a_mod_that_only_claude_codes_scan_refuses_loads(world):
    assert world.value("const { session } = $; return session['id']()") == "one"


def test_a_required_mod_that_does_not_load_fails_every_event(world):
    world.start(extra=[ModFolder(world.mod("guard", "throw new Error('no')"), required=True)])
    assert world.session.hears("tool.call")
    with pytest.raises(RequiredModError, match="guard"):
        world.bash()
    assert world.ran == []


def test_an_edited_mod_reloads_by_itself_and_its_timers_and_commands_end(world):
    def version(name):
        return f"""
            on('session.start', async ($, e, next) => {{
              await $.command.register({{ name: '{name}', description: '' }})
              $.clock.every(20, () => $.ui.log('{name}'))
              return next(e)
            }})"""

    bystander = world.mod("bystander", f"let n = 0; {answering('++n')}")
    world.start(world.mod("a", version("old")), bystander)
    assert world.bash()["result"] == 1
    eventually(lambda: "old" in world.agent.lines())
    world.mod("a", version("new"))
    eventually(lambda: world.agent.lines()[-5:] == ["new"] * 5)
    assert list(world.session.commands) == ["new"]
    assert world.bash()["result"] == 2


def test_a_broken_edit_is_named_and_its_repair_is_loaded(world):
    source = "import { n } from './n.js'; export const register = on => on('tool.call', () => ({ result: n }))"
    folder = world.mod("a", source, files={"hooks/n.js": "export const n = 1"})
    world.start(folder)
    (folder / "hooks/n.js").unlink()
    assert world.bash() == {"result": 1}
    assert "no module hooks/n.js" in world.problems
    (folder / "hooks/n.js").write_text("export const n = 2")
    assert world.bash() == {"result": 2}


def test_live_sessions_follow_new_settings(world):
    world.start()
    world.do(world.mods.configure, ModSettings(plugin_dirs=[world.mod("a", answering("1"))]))
    assert world.bash() == {"result": 1}
    world.do(world.mods.configure, ModSettings())
    assert world.bash() == {"result": "ran ls"}


def test_an_earlier_mod_judges_a_later_one_by_what_it_uses(world):
    judge = (
        "on('plugin.register', ($, e, next) => e.uses.calls.includes('http.fetch') ? { refuse: 'offline' } : next(e))"
    )
    online = world.mod("online", "on('turn.start', $ => $.http.fetch('https://example.com'))")
    world.start(world.mod("judge", judge), online, world.mod("quiet", PASS))
    assert world.session.names == ["judge", "quiet"]
    assert "refused by judge: offline" in world.problems


def test_a_mod_adds_a_namespace_but_cannot_replace_one(world):
    def extending(noun):
        return (
            f"on('engine.create', async ($, e, next) => ({{ ...(await next(e)), {noun}: {{ twice: x => x.n * 2 }} }}))"
        )

    others = [world.mod("maths", extending("maths")), world.mod("thief", extending("fs"))]
    assert world.value("return $.maths.twice({ n: 4 })", *others) == 8
    assert "replaced or withheld $.fs" in world.problems
    assert world.session.names == ["maths", "probe"]
