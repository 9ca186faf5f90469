"""A new version of the facts only adds fields."""

import jsonschema
import pytest

from modgate_engine import Gate, Pack
from modgate_engine.facts import facts_schema, versions
from modgate_engine.rego import checks
from tests.engine.facts.reading import bash, read, workspace

COMMAND = "curl -X DELETE https://api.example.com/a > out.txt; psql shop -c 'DROP TABLE a'; echo $HOME_PAGE"
RELEASED_FINGERPRINT = "555f766485f5a3d56082a5e3fef010ff26af8459873ddab7569b3a64e9e3c0d8"


def as_released(document):
    return {name: versions.first_version(document, name) for name in versions._VERSION_1[""].split()}


@pytest.fixture
def newer_schema(monkeypatch):
    """The schema with one more top fact, and one more field of a command."""

    def schema():
        whole = facts_schema()
        whole["properties"]["mood"] = {"type": "string"}
        whole["properties"]["commands"]["items"]["properties"]["own"] = {"type": "boolean"}
        return whole

    for module in (versions, checks):
        monkeypatch.setattr(module, "facts_schema", schema)
    versions._newer_fields.cache_clear()
    yield
    versions._newer_fields.cache_clear()


def pack_with(condition):
    return Pack.of(
        {"a.rego": f'package modgate.rules.a\nask contains {{"id": "a.b", "reason": "c"}} if {{\n{condition}\n}}'}
    )


def test_released_facts_are_completed_to_todays_schema_and_still_decided():
    old = as_released(read(COMMAND))
    jsonschema.validate(versions.upgraded(old), facts_schema())
    assert "database.drop" in [finding.id for finding in Gate().decide_facts(old).findings]


def test_todays_facts_are_left_as_they_are():
    assert versions.upgraded(read(COMMAND)) == read(COMMAND)


def test_a_calls_fingerprint_is_the_one_that_the_release_gave():
    assert Gate(pack_with("false")).decide(bash(COMMAND), workspace()).fingerprint == RELEASED_FINGERPRINT


def test_a_rule_sees_a_neutral_value_in_a_field_that_old_facts_lack(newer_schema):
    gate = Gate(pack_with('input.mood == ""\nsome c in input.commands\nc.own == false'))
    assert gate.decide_facts(as_released(read("ls"))).effect == "ask"


@pytest.mark.parametrize(
    ("condition", "version"),
    [
        ("some query in input.queries\nquery.own", 1),
        ('input.mcp.args.mood == "a"', 1),
        ("some command in input.commands\ncommand.own", 2),
        ('input["mood"] == "a"', 2),
        ('object.union(input, {}).mood == "a"', 2),
    ],
)
def test_a_pack_needs_the_lowest_version_that_has_its_fields(newer_schema, condition, version):
    assert checks.facts_needed(pack_with(condition)) == version
