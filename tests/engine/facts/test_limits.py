"""Large, deep and odd input."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgate_engine.events import Event
from modgate_engine.facts import DiskWorkspace, facts, facts_schema
from modgate_engine.facts.programs.handlers import HANDLERS
from modgate_engine.facts.programs.table import programs
from tests.engine.facts.reading import PROJECT, bash, paths, read, workspace

VALIDATOR = jsonschema.Draft7Validator(facts_schema())
PIECES = [
    *(
        " ",
        " ",
        " ",
        "\n",
        "'",
        '"',
        "\\",
        "`",
        "$(",
        "${",
        "$((",
        "(",
        ")",
        "{",
        "}",
        "[[",
        "]]",
        "|",
        "&&",
        ";",
        "<<A",
        "A",
    ),
    *(
        "<",
        ">",
        ">&",
        "<<<",
        "*",
        "~",
        "$x",
        "x=",
        ",",
        "=",
        "-",
        "--",
        "-c",
        "-e",
        "-f",
        "-I",
        "/",
        "..",
        "@",
        ":",
        "#",
        "%s",
    ),
    *("for x in", "do", "done", "if", "case", "f()", "é", "\ud800", "\0", "²", "-exec", "open(", "os.remove(", ".sh"),
]


def strings(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    return [text for item in value for text in strings(item)] if isinstance(value, list) else [str(value)]


def assert_well_formed(result):
    VALIDATOR.validate(result.document)
    assert not any(re.search(r'["\\\x00-\x1f]', text) or len(text) > 1000 for text in strings(result.document))
    json.dumps([result.document, result.call], ensure_ascii=False).encode()


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from(sorted(programs())).map(" {} ".format), max_size=12))
def test_any_shell_text_gives_plain_facts(pieces):
    assert_well_formed(facts(bash("".join(pieces)), DiskWorkspace(PROJECT, "/home/dev")))


@settings(max_examples=200)
@given(
    st.sampled_from(["Read", "Write", "Delete", "Grep", "WebFetch", "Env", "mcp__a__delete", "Other"]),
    st.text(st.characters() | st.sampled_from('"\\\ud800\0/~*[')),
)
def test_any_text_in_any_tool_gives_plain_facts(tool, text):
    fields = dict.fromkeys(["file_path", "path", "url", "name", "content", text], text)
    assert_well_formed(facts(Event(tool, fields, cwd=f"/{text}"), DiskWorkspace(f"/{text}", "/home/dev")))


@pytest.mark.parametrize(
    "wrap", ["( {} )", "{{ {}; }}", "echo $({})", 'echo "$({})"', "if a; then {}; fi", "sudo {}", "eval {}"]
)
def test_nesting_of_32_is_read_and_far_more_is_a_fact(wrap):
    def nested(depth):
        command = "rm /a"
        for _ in range(depth):
            command = wrap.format(command)
        return read(command)

    assert paths(nested(32)) == [("delete", "/a")]
    assert "limit" in [gap["kind"] for gap in nested(500)["unresolved"]]


@pytest.mark.parametrize("command", ["a=aaaaaaaa;" + "a=$a$a;" * 60, "echo " + "{a,b}" * 60])
def test_text_that_multiplies_reaches_a_limit(command):
    assert [gap["kind"] for gap in read(command)["unresolved"]] == ["limit"]


def test_what_follows_a_large_heredoc_is_seen():
    result = facts(bash("cat > a <<EOF\n" + "it's a line of text\n" * 60_000 + "EOF\nrm /b"), workspace())
    assert paths(result.document)[-1] == ("delete", "/b")
    assert len(json.dumps([result.document, result.call])) < 3000


def test_no_command_or_argument_of_a_long_call_is_dropped():
    numbers = [str(number) for number in range(2000)]
    commands = read(" && ".join(f"a {number}" for number in numbers) + "; b " + " ".join(numbers))["commands"]
    assert (len(commands), commands[-1]["args"]) == (2001, numbers)


def test_every_row_names_a_handler_that_exists():
    assert {program.handler for program in programs().values()} == {"", *HANDLERS}


def fields(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        yield f"{prefix}{name}", field
        yield from fields(field.get("items", field), f"{prefix}{name}{'[]' if 'items' in field else ''}.")


def test_the_docs_list_every_field_as_the_schema_describes_it():
    page = (Path(__file__).parents[3] / "docs/facts.md").read_text()
    rows = dict(re.findall(r"(?m)^\| `([a-z\[\].]+)` \| (?:text|texts|boolean|number|list|object) \| (.*) \|$", page))
    described = dict(fields(facts_schema()))
    assert set(rows) == set(described)
    for name, field in described.items():
        assert rows[name].startswith(field["description"])
        assert all(f"`{choice}`" in rows[name] for choice in field.get("items", field).get("enum", ()) if choice)
