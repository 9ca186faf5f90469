"""Tools other than the shell, bad input, and what is kept for the record."""

import json

import pytest

from modgate_engine.errors import InputError
from modgate_engine.events import Event, ModCall
from modgate_engine.facts import facts
from tests.engine.facts.reading import HOME, PROJECT, bash, paths, workspace


def found(tool, given, **fields):
    return facts(Event(tool, given, cwd=PROJECT, **fields), workspace())


@pytest.mark.parametrize(
    ("tool", "given", "expected"),
    [
        ("Read", {"file_path": "~/a"}, ("read", f"{HOME}/a")),
        ("Write", {"file_path": "a", "content": ""}, ("write", f"{PROJECT}/a")),
        ("MultiEdit", {"file_path": "/a", "edits": [{"new_string": "b"}]}, ("write", "/a")),
        ("NotebookEdit", {"notebook_path": "/a.ipynb"}, ("write", "/a.ipynb")),
        ("Delete", {"file_path": "../a"}, ("delete", f"{HOME}/a")),
        ("Grep", {"pattern": "a"}, ("read", PROJECT)),
        ("Grep", {"pattern": "a", "path": "/b", "glob": "**/.env"}, ("read", "/b/**/.env")),
        ("LS", {"path": "/a"}, ("read", "/a")),
        ("WebFetch", {"url": "file:///a%20b"}, ("read", "/a b")),
        ("mcp__files__write_file", {"path": "/a", "content": "b"}, ("write", "/a")),
        ("mcp__files__read_multiple_files", {"paths": ["/a"]}, ("read", "/a")),
        ("mcp__shell__run", {"command": "rm /a"}, ("delete", "/a")),
        ("Bash", {"command": "rm a", "workdir": "web"}, ("delete", f"{PROJECT}/web/a")),
    ],
)
def test_each_tool_gives_its_paths(tool, given, expected):
    assert paths(found(tool, given).document) == [expected]


def test_a_patch_gives_the_paths_that_its_host_found():
    document = found("Edit", {"content": "patch"}, paths=(("a", "write"), ("/b", "delete"))).document
    assert paths(document) == [("write", f"{PROJECT}/a"), ("delete", "/b")]


@pytest.mark.parametrize(
    "given", [{"url": "HTTPS://a.com:x@Example.NET.:8443/p?q"}, {"prompt": "Read https://example.net/p please"}]
)
def test_an_address_gives_its_real_host(given):
    (url,) = found("WebFetch", given).document["urls"]
    assert (url["host"], url["path"]) == ("example.net", "/p")


def test_an_mcp_call_gives_its_scalar_arguments():
    document = found("mcp__db__run_sql", {"sql": "DROP TABLE a", "n": 2, "on": True, "f": 0.5, "o": {}}).document
    assert document["mcp"] == {
        "server": "db",
        "tool": "run_sql",
        "args": {"sql": "DROP TABLE a", "n": 2, "on": True, "f": "0.5"},
    }
    assert [query["verb"] for query in document["queries"]] == ["drop"]


def test_a_mods_effect_names_the_mod():
    document = found("Env", {"name": "A", "access": "read"}, kind="mod", mod=ModCall("m", "env.get")).document
    assert document["mod"] == {"name": "m", "call": "env.get"}
    assert document["env"] == [{"name": "A", "access": "read", "secret": False, "to": ["output"], "copy": ""}]


@pytest.mark.parametrize(
    ("tool", "given", "cause"),
    [
        ("Bash", {}, "`command` as text, but it is missing"),
        ("Bash", {"command": ["ls"]}, "it is a list"),
        ("Read", {"file_path": 3}, "it is a number"),
        ("Write", {"file_path": "a", "content": {}}, "`content`"),
        ("WebFetch", {}, "`url`"),
        ("Bash", "ls", "must be an object"),
    ],
)
def test_a_wrongly_typed_input_names_the_cause(tool, given, cause):
    with pytest.raises(InputError, match=cause):
        found(tool, given)


@pytest.mark.parametrize(
    "command",
    [
        "mysql -phunter2secret shop",
        "sudo -u db mysql --password=hunter2secret",
        "bash -c 'mysql -phunter2secret'",
        "PGPASSWORD=hunter2secret psql -c 'select 1'",
        "export API_TOKEN=hunter2secret; tool $API_TOKEN a/$API_TOKEN; cat /x/$API_TOKEN",
        "psql postgres://app:hunter2secret@db/shop -c 'select 1'",
        "curl -u app:hunter2secret -H 'Authorization: Bearer hunter2secret' https://example.net",
        "echo root:hunter2secret | chpasswd",
        "echo hunter2secret | docker login --password-stdin",
        "sshpass -p hunter2secret ssh host",
        "cat > notes <<EOF\nhunter2secret\nEOF",
        'cat > notes <<< "password=hunter2secret"',
    ],
)
def test_a_secret_reaches_neither_the_facts_nor_the_record(command):
    result = facts(bash(command), workspace())
    assert "hunter2secret" not in json.dumps([result.document, result.call])


def test_a_password_that_is_also_a_plain_word_blinds_no_rule():
    document = facts(bash("PGPASSWORD=production kubectl --context=production get pods"), workspace()).document
    assert "--context=production" in document["commands"][0]["args"]


def test_contents_and_prompts_are_kept_as_length_and_digest():
    written = found("Write", {"file_path": "a", "content": "hello"})
    prompt = facts(Event(input={"prompt": "hello"}, kind="prompt", cwd=PROJECT), workspace())
    assert written.call["content"] == prompt.call["prompt"]
    assert set(written.call["content"]) == {"length", "sha256"}
    assert written.texts["content"] == prompt.texts["prompt"] == ["hello"]


def test_a_heredoc_that_is_run_stays_in_the_record():
    command = "cat > a <<A\ndata\nA\nsh <<B\nls\nB"
    recorded = facts(bash(command), workspace()).call["command"]
    assert recorded.startswith("cat > a <<A\n[5 characters, sha256 ")
    assert recorded.endswith("]\nA\nsh <<B\nls\nB")


@pytest.mark.parametrize(
    "arguments",
    [
        {"edits": [{"oldText": "private words", "newText": "private words"}]},
        {"content": [{"type": "text", "text": "private words"}]},
        {"new_str": "private words", "fileContent": "private words", "patch": "private words"},
    ],
)
def test_file_contents_stay_out_of_the_record_under_any_usual_name_or_shape(arguments):
    edit = found("mcp__files__edit_file", {"path": "/a", **arguments})
    assert "private words" not in repr([edit.call, edit.document])
    assert edit.call["path"] == "/a"
