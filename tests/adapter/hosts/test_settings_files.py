"""People's settings survive install and uninstall."""

import json
import tomllib
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import Item, SharedFile, setting, without_comments
from modgate_adapter.install import plans
from modgate_adapter.install.changes import installing, removing
from modgate_adapter.install.plans import carry_out, plan_install, plan_uninstall
from modgate_engine.errors import ModgateError

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo 'é // not a comment'"}]}
JSON = json.dumps({"model": "x", "hooks": {"PreToolUse": [THEIRS], "Stop": []}}, indent=4, ensure_ascii=False) + "\n"
COMMENTED = '// Mine.\n{\n\t"theme": "dark", /* or light */\n\t"hooks": {\n\t\t// None yet.\n\t} // End.\n}\n'
TOML = '# Mine.\nmodel = "x" # Good.\n\n[mcp_servers.other]\ncommand = "y"\n# End.\n'
YAML = "# Mine.\n- insert:\n    - id: other # Good.\n      name: ./other.mjs\n      config: !!js a.b\n# End.\n"
SAMPLES = [
    ("claude-code", ".claude/settings.json", JSON),
    ("claude-code", ".claude/settings.json", json.dumps(json.loads(JSON)) + "\n"),
    ("claude-code", ".claude/settings.json", "{ }\n"),
    ("claude-code", ".claude/settings.json", "\n"),
    ("claude-code", ".claude.json", '{\n  "mcpServers": {}\n}\n'),
    ("codex", ".codex/hooks.json", JSON),
    ("codex", ".codex/config.toml", TOML),
    ("codex", ".codex/config.toml", "\n"),
    ("gemini-cli", ".gemini/settings.json", COMMENTED),
    ("cursor", ".cursor/hooks.json", '{\n  "hooks": {\n    "stop": [{"command": "x"}]\n  }\n}\n'),
    ("cursor", ".cursor/hooks.json", '{\n  "version": 1\n}\n'),
    ("cursor", ".cursor/hooks.json", "{}\n"),
    ("dsh", ".dsh/cordis.patch.yml", YAML),
    ("dsh", ".dsh/cordis.patch.yml", "# Nothing yet.\n"),
    ("dsh", ".dsh/cordis.patch.yml", "# Nothing yet.\n[]\n"),
    ("dsh", ".dsh/cordis.patch.yml", "---\n  - id: a\n    disabled: true\n...\n"),
    ("dsh", ".dsh/cordis.patch.yml", "- id: a\n  config:\n    text: |\n      one\n"),
    ("dsh", ".dsh/cordis.patch.yml", '[\n {"insert": [{"id": "x", "name": "y"}]}\n]\n'),
]
FORMS = {
    "plain": str,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "blank lines": lambda text: f"\n{text}\n\n",
}


def install(host, site):
    carry_out(plan_install(HOSTS[host], site))


def uninstall(host, site):
    carry_out(plan_uninstall(HOSTS[host], site))


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def tree(folder):
    paths = [path for path in folder.rglob("*") if ".modgate-state" not in path.parts]
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def with_mods(state):
    (state / "config.toml").write_text('[mods]\nplugin_dirs = ["mod"]\n')


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("host", "name", "text"), SAMPLES, ids=[name for _, name, _ in SAMPLES])
def test_uninstall_gives_back_the_same_bytes(host, name, text, form, site, home, with_mods):
    text = FORMS[form](text)
    path = put(home / name, text)
    before = tree(home)
    install(host, site)
    installed = path.read_bytes().decode()
    assert "modgate" in installed
    assert all(comment in installed for comment in ("Mine.", "Good.", "End.", "or light", "é") if comment in text)
    assert form != "crlf" or "\n" not in installed.replace("\r\n", "")
    assert yaml.compose(installed).value if host == "dsh" else setting(path)
    assert not plan_install(HOSTS[host], site).changed
    uninstall(host, site)
    assert tree(home) == before


@pytest.mark.parametrize(("host", "scope"), [(name, scope) for name in HOSTS for scope in HOSTS[name].setup.scopes])
def test_uninstall_removes_the_files_and_folders_that_install_made(host, scope, site, home, with_mods, monkeypatch):
    monkeypatch.setattr(plans, "require_root_owned", lambda *_: None)
    site = replace(site, scope=scope)
    before = tree(home)
    install(host, site)
    made = [path for path, content in (tree(home) | tree(site.root)).items() if content]
    folder = {"user": home, "project": site.project, "managed": site.root}[scope]
    assert made and all(path.is_relative_to(folder) for path in made)
    if scope == "managed":
        assert not any(str(home).encode() in path.read_bytes() for path in made)
        assert all(path.stat().st_mode & 0o004 for path in made)
    uninstall(host, site)
    assert tree(home) == before
    assert not any(tree(site.root).values())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("text", [TOML, "[features] # Mine.\nother = true\n", "[features]\nhooks = true\n"])
def test_a_managed_install_pins_codexs_hooks_on(text, form, site, monkeypatch):
    monkeypatch.setattr(plans, "require_root_owned", lambda *_: None)
    site = replace(site, scope="managed")
    path = put(site.root / "etc/codex/requirements.toml", text := FORMS[form](text))
    install("codex", site)
    assert setting(path, "features", "hooks") is True
    assert setting(path, "hooks", "PreToolUse")[0]["hooks"][0]["command"].endswith(" codex PreToolUse - -")
    uninstall("codex", site)
    assert path.read_bytes().decode() == text


def test_other_hooks_keep_their_places(site, home):
    path = put(home / ".claude/settings.json", JSON)
    install("claude-code", site)
    theirs, ours = setting(path, "hooks", "PreToolUse")
    assert theirs == THEIRS and ours["hooks"][0]["onFailure"] == "block"
    settings = json.loads(path.read_text())
    settings["hooks"]["PreToolUse"].append(THEIRS)
    path.write_text(json.dumps(settings))
    install("claude-code", replace(site, python="/moved/python"))
    first, ours, last = setting(path, "hooks", "PreToolUse")
    assert first == last == THEIRS and "/moved/python" in ours["hooks"][0]["command"]


def test_what_was_added_after_install_stays(site, home, with_mods):
    install("claude-code", site)
    install("codex", site)
    path = home / ".claude/settings.json"
    settings = json.loads(path.read_text()) | {"model": "x"}
    settings["hooks"]["Stop"][0]["hooks"].append(THEIRS["hooks"][0])
    path.write_text(json.dumps(settings, indent=2))
    config = home / ".codex/config.toml"
    config.write_text(f'model = "x"\n{config.read_text()}\n# Mine.\n[projects."/a b"]\ntrust_level = "trusted"\n')
    uninstall("claude-code", site)
    uninstall("codex", site)
    assert json.loads(path.read_text()) == {"hooks": {"Stop": [{"hooks": THEIRS["hooks"]}]}, "model": "x"}
    assert tomllib.loads(config.read_text()) == {"model": "x", "projects": {"/a b": {"trust_level": "trusted"}}}
    assert "# Mine." in config.read_text()


def test_a_server_that_codex_has_rewritten_is_still_ours(site, home):
    server = '[mcp_servers.modgate]\ncommand = "python"\nargs = [\n  "-m",\n  "modgate_adapter",\n  "mcp",\n]\n'
    path = put(home / ".codex/config.toml", f'a = 1\n\n{server}\n[mcp_servers.modgate.env]\nHOME = "/h"\n\n[b]\n')
    uninstall("codex", site)
    assert path.read_text() == "a = 1\n\n[b]\n"


def test_uninstall_needs_no_receipt(site, home, state):
    path = put(home / ".claude/settings.json", '{\n  "model": "x"\n}\n')
    install("claude-code", site)
    (state / "installs.json").unlink()
    uninstall("claude-code", site)
    assert path.read_text() == '{\n  "model": "x"\n}\n'


def test_a_bridge_users_row_is_kept_and_not_doubled(site, home):
    ours = f"    - id: mods\n      name: {home}/.dsh/modgate.mjs\n      config:\n        pluginDirs: [./a]\n"
    path = put(home / ".dsh/cordis.patch.yml", text := YAML.replace("# End.", f"{ours}# End."))
    install("dsh", site)
    assert path.read_text() == text
    uninstall("dsh", site)
    assert path.read_text() == YAML


@pytest.mark.parametrize("exists", [True, False])
def test_a_link_stays_a_link(site, home, exists):
    target = home / "dotfiles/claude.json"
    target.parent.mkdir()
    if exists:
        put(target, JSON).chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to("../dotfiles/claude.json")
    before = tree(home)
    install("claude-code", site)
    assert link.is_symlink() and "modgate" in target.read_text()
    assert target.stat().st_mode & 0o777 == (0o640 if exists else 0o600)
    uninstall("claude-code", site)
    assert link.is_symlink() and tree(home) == before


def test_a_bom_is_left_out_only_where_the_host_cannot_read_it(site, home):
    paths = [put(home / name, "\ufeff" + JSON) for name in (".claude/settings.json", ".codex/hooks.json")]
    install("claude-code", site)
    install("codex", site)
    assert [path.read_text()[0] for path in paths] == ["\ufeff", "{"]


@pytest.mark.parametrize(
    ("host", "name", "content", "cause"),
    [
        ("claude-code", ".claude/settings.json", b'{\n"a": 1,\n}', "not valid JSON at line"),
        ("claude-code", ".claude/settings.json", COMMENTED.encode(), "line 1 has a comment"),
        ("claude-code", ".claude/settings.json", b"[]", "must hold a JSON object"),
        ("claude-code", ".claude/settings.json", b'{"hooks": []}', "`hooks` must be an object"),
        ("claude-code", ".claude/settings.json", b'{"hooks": {"Stop": {}}}', "`hooks.Stop` must be an array"),
        ("claude-code", ".claude/settings.json", b'{"hooks": {}, "hooks": {}}', "`hooks` twice"),
        ("claude-code", ".claude/settings.json", "{}".encode("utf-16"), "not UTF-8"),
        ("claude-code", ".claude/settings.json", b'{"a":' * 100_000, "nested too deeply"),
        ("claude-code", ".claude.json", b'{"mcpServers": {"modgate": {}}}', "taken by something other"),
        ("gemini-cli", ".gemini/settings.json", b"{} /* never closed", "not valid JSON"),
        ("codex", ".codex/config.toml", b"model =", "not valid TOML"),
        ("codex", ".codex/config.toml", b"mcp_servers = {}", "cannot be added to"),
        ("dsh", ".dsh/cordis.patch.yml", b"a: b", "must hold a YAML list"),
        ("dsh", ".dsh/cordis.patch.yml", b"- [", "not valid YAML"),
        ("opencode", ".config/opencode/plugins/modgate.js", b"mine()", "not written by modgate"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_used_is_named_and_nothing_is_written(host, name, content, cause, site, home, with_mods):
    put(home / name, "").write_bytes(content)
    before = tree(home)
    with pytest.raises(ModgateError, match=f"{name}.*{cause}"):
        install(host, site)
    assert tree(home) == before


def test_a_write_that_fails_undoes_the_others(site, home, with_mods):
    plan = plan_install(HOSTS["claude-code"], site)
    put(home / ".claude.json", "{}")
    with pytest.raises(ModgateError, match="changed while"):
        carry_out(plan)
    assert not (home / ".claude/settings.json").exists()


def test_managed_scope_refuses_an_interpreter_that_a_user_can_change(site, home):
    python = put(home / "python", "")
    python.chmod(0o777)
    with pytest.raises(ModgateError, match=f"others can change {python}"):
        install("claude-code", replace(site, scope="managed", python=str(python)))


GAP = st.sampled_from(["", " ", "\n", "\r\n\t", "\n\n  ", " // a, } \n", "/* ] */", ' /* "\n */ '])


@st.composite
def spaced(draw, value):
    """The value as JSON, with any white space and comments between its tokens."""
    if not isinstance(value, dict | list):
        return json.dumps(value)
    pairs = value.items() if isinstance(value, dict) else ((None, item) for item in value)
    parts = [
        draw(GAP) + ("" if key is None else f'"{key}"{draw(GAP)}:{draw(GAP)}') + draw(spaced(item)) + draw(GAP)
        for key, item in pairs
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return opening + (",".join(parts) or draw(GAP)) + closing


HOOKS = st.dictionaries(st.sampled_from(["Stop", "Start", "Other"]), st.lists(st.just({"command": "a"}), max_size=2))
SETTINGS = st.fixed_dictionaries({}, optional={"a": st.text(max_size=4), "hooks": HOOKS, "z": st.just([])})


@given(SETTINGS.flatmap(spaced))
def test_any_layout_of_json_comes_back(home, text):
    ours = {"command": "modgate_adapter/hook.py"}
    items = tuple(Item(("hooks", event), ours) for event in ("Stop", "Start"))
    file = SharedFile(put(home / "settings.json", text), items, comments=True)
    change = installing(file, None)
    expected = json.loads(without_comments(text))
    for event in ("Stop", "Start"):
        expected.setdefault("hooks", {}).setdefault(event, []).append(ours)
    assert json.loads(without_comments(change.new)) == expected
    put(file.path, change.new)
    assert removing(file, change.before).new == text
