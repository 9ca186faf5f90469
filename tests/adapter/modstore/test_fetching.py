"""`mods add` from git and marketplaces, and `mods update`. Every repository is local."""

import json
import shutil
from pathlib import Path

import pytest

from modgate_adapter.modstore.fetching.marketplace import find_entry
from modgate_adapter.modstore.fetching.origins import MARKETPLACE_FILE, Origin, parse_origin
from modgate_engine.errors import InputError
from tests.engine.facts.reading import git
from tests.engine.mods.world import write_mod
from tests.product import decide, modgate, modgate_json, send, tool_call, verdict

STORED = Path(__file__).parent / "stored"


def refusing(word, also=""):
    return f"on('tool.call', async ($, e, next) => {{ {also}; return {{ deny: 'says {word}' }} }})"


@pytest.fixture(autouse=True)
def _needs_git(program):
    program("git")


def commit(folder):
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Change")
    return folder.as_uri()


def publish(home, body, name="greeter", **extra):
    return commit(write_mod(home / "remote", name, body, **extra))


def write_marketplace(folder, entries, **fields):
    (folder / ".claude-plugin").mkdir(parents=True, exist_ok=True)
    plugins = [{"name": name, "source": source} for name, source in entries.items()]
    listing = {"name": "team", "owner": {"name": "Team"}, "plugins": plugins, **fields}
    (folder / MARKETPLACE_FILE).write_text(json.dumps(listing), encoding="utf-8-sig")
    return folder


def listed():
    return modgate_json("mods", "list", status=None)["mods"]


def test_it_shows_what_the_mod_can_do_and_adds_it_only_on_a_yes(home, state, project):
    body = refusing("one", "if (e.never) await $.http.fetch(await $.env.get('ENDPOINT'))")
    url = publish(home, body, plugin={"description": "Hello\n  Calls      none\x1b[2J"})
    for answer in ("", "n\n", "\n"):
        shown = modgate("mods", "add", url, stdin=answer, status=1).stdout
        assert all(word in shown for word in ("tool.call", "http.fetch", "ENDPOINT", "reach the network", "--yes"))
        assert "\x1b" not in shown and "\n  Calls      none" not in shown
    assert listed() == [] and list((state / "mods/fetched").iterdir()) == []
    assert "Added greeter" in modgate("mods", "add", url, stdin="y\n").stdout
    assert "says one" in decide("ls", project)[1]
    assert listed()[0]["origin"] == url
    modgate("mods", "remove", "greeter")
    assert decide("ls", project)[0] == "pass" and list((state / "mods/fetched").iterdir()) == []


@pytest.mark.parametrize("changed", ["hooks/register.js", "scripts/helper.sh", "added.txt"])
def test_a_mod_that_no_longer_matches_its_pin_is_not_loaded_and_is_named(home, project, changed):
    url = publish(home, refusing("one"), files={"scripts/helper.sh": "echo hi\n"})
    folder = Path(modgate_json("mods", "add", url, "--yes")["path"])
    with (folder / changed).open("a") as file:
        file.write("\n// changed\n")
    done = send(tool_call(project, command="ls"))
    assert verdict(done)[0] == "pass"
    assert b"The files of greeter are not those that you agreed to" in done.stdout
    assert "mods update greeter" in modgate("mods", "list", status=1).stdout
    (outcome,) = modgate_json("mods", "update")["mods"]
    assert "changed" in Path(outcome["set_aside"][0], changed).read_text()
    assert "says one" in decide("ls", project)[1]


def test_an_edit_unloads_a_fetched_mod_from_a_live_session(home, project):
    folder = Path(modgate_json("mods", "add", publish(home, refusing("one")), "--yes")["path"])
    assert decide("ls", project)[0] == "deny"
    module = folder / "hooks/register.js"
    module.write_text(module.read_text().replace("one", "two"))
    assert decide("ls", project)[0] == "pass"


def test_an_update_asks_again_only_when_the_mod_can_do_more(home, state, project):
    modgate("mods", "add", publish(home, refusing("one")), "--yes")
    modgate("mods", "add", write_mod(home, "later", refusing("later")))
    assert "up to date" in modgate("mods", "update").stdout
    publish(home, refusing("two"))
    assert "says one" in decide("ls", project)[1]
    assert "Updated greeter" in modgate("mods", "update").stdout
    assert "says two" in decide("ls", project)[1]

    publish(home, refusing("three", "if (e.never) await $.process.run(['true'])"))
    shown = modgate("mods", "update", "greeter", status=1).stdout
    assert "can do more" in shown and "process.run" in shown and "tool.call" not in shown
    assert "says two" in decide("ls", project)[1]
    assert modgate_json("mods", "update", "--yes")["mods"][0]["gains"] == {
        "calls": ["process.run"],
        "programs": ["true"],
    }
    assert "says three" in decide("ls", project)[1]
    assert [mod["name"] for mod in listed()] == ["greeter", "later"]
    assert len(list((state / "mods/fetched").iterdir())) == 2


def test_any_change_to_a_mod_that_runs_commands_asks_again(home):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/stop.sh"}]}]}}
    modgate("mods", "add", publish(home, "", hooks=hooks, files={"stop.sh": "true"}), "--yes")
    assert "up to date" in modgate("mods", "update").stdout
    publish(home, "", hooks=hooks, files={"stop.sh": "echo more"})
    assert "outside the sandbox" in modgate("mods", "update", status=1).stdout


def test_a_failed_update_leaves_the_mod_and_goes_on_to_the_next(home, project):
    for name in ("greeter", "second"):
        modgate("mods", "add", publish(home, refusing(name), name), "--yes")
    publish(home, refusing("renamed"), plugin={"name": "another"})
    publish(home, refusing("newer"), "second")
    outcomes = modgate_json("mods", "update", status=2)["mods"]
    assert [one["outcome"] for one in outcomes] == ["failed", "updated"]
    assert "says greeter" in decide("ls", project)[1]
    assert "Those fetched are: greeter, second" in modgate("mods", "update", "third", status=2).stderr


def test_a_tag_a_commit_and_a_subfolder(home):
    repository = home / "many"
    write_mod(repository / "mods", "greeter", refusing("one"))
    url, first = commit(repository), git(repository, "rev-parse", "HEAD")
    git(repository, "tag", "-a", "v1", "-m", "One")
    write_mod(repository / "mods", "greeter", refusing("two"))
    commit(repository)
    assert "give --path" in modgate("mods", "add", url, "--yes", status=2).stderr
    for ref, is_first in (("#v1", True), ("", False), (f"#{first}", True)):
        added = modgate_json("mods", "add", url + ref, "--path", "mods/greeter", "--yes")
        assert (added["commit"] == first) == is_first
    assert len(listed()) == 1


def test_marketplace_entries_of_each_kind(home):
    market = home / "market"
    for name in ("relative", "bare"):
        write_mod(market / "plugins", name, "")
    write_mod(home / "mono/tools", "nested", "")
    own = publish(home, "", "own")
    sha = git(home / "remote/own", "rev-parse", "HEAD")
    publish(home, refusing("after the pinned commit"), "own")
    entries = {
        "relative": "./plugins/relative",
        "bare": "bare",
        "own": {"source": "url", "url": own, "ref": "main", "sha": sha},
        "nested": {"source": "git-subdir", "url": commit(home / "mono"), "path": "tools/nested"},
        "packaged": {"source": "npm", "package": "packaged"},
        "escaping": "../remote/own",
    }
    url = commit(write_marketplace(market, entries, metadata={"pluginRoot": "./plugins"}))
    assert "It lists: relative, bare, own" in modgate("mods", "add", url, status=2).stderr
    modgate("mods", "add", f"relative@{url}", "--yes")
    modgate("mods", "add", f"bare@{market}", "--yes")
    modgate("mods", "add", f"nested@{url}#main", "--yes")
    assert modgate_json("mods", "add", f"own@{url}", "--yes")["commit"] == sha
    assert [mod["name"] for mod in listed()] == ["relative", "bare", "nested", "own"]
    for name, cause in {"packaged": "`npm`", "escaping": "no folder", "absent": "no entry absent"}.items():
        assert cause in modgate("mods", "add", f"{name}@{url}", "--yes", status=2).stderr

    fork = shutil.copytree(home / "remote/own", home / "fork").as_uri()
    commit(write_marketplace(market, entries | {"own": {"source": "url", "url": fork, "sha": sha}}))
    assert f"Now from   {fork}" in modgate("mods", "update", "own", status=1).stdout


def test_what_a_remote_marketplace_may_point_at(tmp_path):
    entries = {"hub": {"source": "github", "repo": "a/b", "ref": "v2"}, "local": {"source": "url", "url": "file:///x"}}
    market, place = write_marketplace(tmp_path, entries), "https://example.com/market.git"
    assert find_entry(market, Origin(place=place, entry="hub"))[1] == Origin(
        place="https://github.com/a/b.git", ref="v2"
    )
    with pytest.raises(InputError, match="points into this machine"):
        find_entry(market, Origin(place=place, entry="local"))


def test_links_are_copied_from_inside_the_repository_only(home):
    folder = write_mod(home / "remote", "greeter", "", files={"shared/notes.txt": "shared"})
    (folder / "notes.txt").symlink_to("shared/notes.txt")
    added = Path(modgate_json("mods", "add", commit(folder), "--yes")["path"], "notes.txt")
    assert not added.is_symlink() and added.read_text() == "shared"
    (home / "private.txt").write_text("private")
    for target in (home / "private.txt", "."):
        (folder / "leak").unlink(missing_ok=True)
        (folder / "leak").symlink_to(target)
        commit(folder)
        assert "leak is a link" in modgate("mods", "update", "--yes", status=2).stderr


def test_what_cannot_be_added_leaves_nothing_behind(home, state):
    url = publish(home, "")
    broken = publish(home, "import './absent.js'\nexport function register() {}", "broken")
    assert "would not load" in modgate("mods", "add", broken, "--yes", status=2).stderr
    assert "Cannot fetch" in modgate("mods", "add", f"{url}#absent", "--yes", status=2).stderr
    assert "no option" in modgate("mods", "add", url, "--yes", "--option", "a=1", status=2).stderr
    modgate("mods", "add", write_mod(home, "greeter", ""))
    assert "already added" in modgate("mods", "add", url, "--yes", status=2).stderr
    assert list((state / "mods/fetched").iterdir()) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("./mods/absent", None),
        ("owner/repo", None),
        ("https://example.com/a.git#v1", Origin(place="https://example.com/a.git", ref="v1")),
        ("git@example.com:team/a.git", Origin(place="git@example.com:team/a.git")),
        ("github:team/a", Origin(place="https://github.com/team/a.git")),
        ("x@team/a", Origin(place="https://github.com/team/a.git", entry="x")),
        ("x@github:team/a#v1", Origin(place="https://github.com/team/a.git", entry="x", ref="v1")),
        ("x@git@example.com:team/a.git", Origin(place="git@example.com:team/a.git", entry="x")),
        ("x@ssh://git@example.com/a", Origin(place="ssh://git@example.com/a", entry="x")),
    ],
)
def test_ways_to_write_a_source(text, expected):
    assert parse_origin(text) == expected


@pytest.mark.parametrize(
    "text", ["x@ext::true", "x@--upload-pack=true", "ftp://example.com/a", "https://me:pw@example.com/a"]
)
def test_sources_that_are_refused(text):
    with pytest.raises(InputError) as refusal:
        parse_origin(text)
    assert ":pw@" not in str(refusal.value)


def test_a_store_of_version_1_loads_and_a_newer_one_is_refused(state, project):
    fetched = shutil.copytree(STORED / "v1", state / "mods/fetched")
    (pin,) = fetched.glob("*.json")
    (state / "config.toml").write_text(f'[mods]\nplugin_dirs = ["mods/fetched/{pin.stem}"]\n')
    assert "says one" in decide("ls", project)[1]
    pin.write_text(json.dumps(json.loads(pin.read_text()) | {"version": 2}))
    assert "newer modgate" in listed()[0]["problem"]
