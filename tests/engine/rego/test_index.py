import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_engine import Pack
from modgate_engine.rego.evaluator import Evaluator
from modgate_engine.rego.index import index_rules
from modgate_engine.rego.layer import Layer

WORDS = ["a", "b", "c", "A", "é"]
CONDITIONS = [
    'c.name == "{}"',
    '"{}" == c.name',
    '"{}" in c.args',
    'c.name in {{"{}", "b"}}',
    'c.name in ["{}", input.tool]',
    'c.name != "{}"',
    'not c.name == "{}"',
    'lower(c.name) == "{}"',
    'name := concat("", [c.name, "x"])\n\tname == "{}x"',
    'first := c.args[0]\n\tfirst == "{}"',
    'some word in ["{0}"]\n\tword == "{0}"',
    'count([1 | c.name == "{}"]) == 0',
    'is_first(c)\n\tinput.tool == "{}"',
]
RULES = "package modgate.rules.acme\n\nis_first(c) if c == input.commands[0]\n" + "".join(
    f'\n{effect} contains {{"id": "acme.r{number}", "reason": "{word}"}} if {{\n'
    f"\tsome c in input.commands\n\t{condition.format(word)}\n}}\n"
    for number, condition in enumerate(CONDITIONS)
    for word, effect in zip(WORDS, ["deny", "ask", "warn", "deny", "deny"], strict=True)
)
COMMAND = st.fixed_dictionaries({"name": st.sampled_from(WORDS), "args": st.lists(st.sampled_from(WORDS), max_size=2)})


@functools.cache
def both_ways():
    pack = Pack.of({"acme.rego": RULES})
    assert set(index_rules(pack.modules).entrypoints) == set(WORDS)
    return Layer(pack), Evaluator(pack.modules, {}, ["modgate/raised"])


@given(st.sampled_from(WORDS), st.lists(COMMAND, max_size=3))
def test_indexed_rules_raise_what_the_pack_as_written_raises(tool, commands):
    indexed, as_written = both_ways()
    document = {"tool": tool, "commands": commands}
    sets = as_written.evaluate("modgate/raised", document)
    expected = sorted((effect, found["id"], found["reason"]) for effect in sets for found in sets[effect])
    assert sorted((found.effect, found.id, found.reason) for found in indexed.raised(document, [])) == expected


@pytest.mark.parametrize("reference", ["deny", "data.modgate.rules.acme.deny", 'data.modgate.rules["acme"]', "data"])
def test_a_pack_that_reads_its_own_findings_is_left_as_it_is(reference):
    pack = Pack.of({"acme.rego": f"{RULES}\nquiet if count({reference}) == 0\n"})
    assert index_rules(pack.modules).modules == pack.modules


@pytest.mark.parametrize(
    ("condition", "read", "is_pure"),
    [
        ('input.tool == "a"', {"tool"}, True),
        ('input["mcp"].tool == input.commands[_].name', {"mcp", "commands"}, True),
        ('object.get(input, "tool", "") == "a"', None, True),
        ('input[lower("TOOL")] == "a"', None, True),
        ("time.now_ns() > input.session.calls", {"session"}, False),
    ],
)
def test_only_the_facts_that_are_read_are_handed_over_and_a_clock_is_never_remembered(condition, read, is_pure):
    rule = f'package modgate.rules.acme\n\ndeny contains {{"id": "acme.a", "reason": "No."}} if {condition}\n'
    index = index_rules(Pack.of({"acme.rego": rule}).modules)
    assert (index.facts_read, index.is_pure) == (read, is_pure)
