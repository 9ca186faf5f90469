"""Rules that would never fire, and the data that the gate reads."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_engine import Gate, Pack, PolicyError
from modgate_engine.rego.checks import check, problems
from modgate_engine.rego.syntax.tokens import tokenise
from tests.engine.rego.packs import BODY_LINE, pack_of, rule
from tests.engine.rego.test_hazards import SOUND

FINDING = '{"id": "team.rule", "reason": "No."}'


def refusal(pack):
    with pytest.raises(PolicyError) as raised:
        check(pack)
    return str(raised.value)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ('input.command == "ls"', "no fact `input.command`; write `commands`"),
        ('input["tool_name"] == "Bash"', "no fact `input.tool_name`"),
        ('some c in input.commands; d := c; "x" in d.arg', "no fact `input.commands[_].arg`; write `args`"),
        ('some c in [c | some c in input.commands]; c.nmae == "x"', "write `name`"),
        ('some {"acess": _} in input.paths', "write `access`"),
        ('some {"name": name} in input.commands; name', "all its keys"),
        ("every u in input.urls { u.hots }", "write `host`"),
        ('object.get(input, ["mcp", "sever"], "")', "write `server`"),
        ('input.commands.name == "rm"', "is an array"),
        ('some c in input.commands; c.args == "-rf"', "never equal"),
        ('some c in input.commands; "r" in c.name', "looks into a string"),
        ('some c in input.commands; contains(c.args, "-rf")', "takes type string"),
        ('some c in input.commands; c.args[-1] == "x"', "count(x) - 1"),
        ('"rm" in input.commands', "never holds"),
        ('some p in input.paths; p.access == "writes"', "write `write`"),
        ('some p in input.paths; p.access in {"read", "remove"}', "write one of"),
        ('"forced" in input.matches', "write `force`"),
        (r'input.cwd == "C:\\work"', "no fact equals"),
        (r'some part in split(input.cwd, "\n")', "holds escaped"),
        ('regex.match(`p="[^"]+"`, input.cwd)', "no fact can match"),
        ('regex.match(input.cwd, "^/home")', "order of its arguments"),
        (r'regex.match("a\.b", input.cwd)', "backticks"),
        ('some v in input.mcp.args; contains(v, "x")', "is_string(v)"),
        ('starts_with(input.cwd, "/")', "write `startswith`"),
        ('re_match("a", input.cwd)', "write `regex.match`"),
        ("startswith(input.cwd)", "takes 2 arguments, not 1"),
        ('startswith(input.cwd, "/a", "/b")', "takes 2 arguments, not 3"),
        ("flag_value(input.commands[0])", "takes 2 arguments, not 1"),
        ("is_flag", "is a function"),
        ('some command in input.commands; comand.name == "x"', "write `command`"),
        ("input.tool == Bash", "unsafe"),
        ("count(deny) > 0", "depends on itself"),
        ("input.tool in data.team.name", "write `names`"),
        ("input.tool in data.tables.tools", "each layer sees only its own"),
        ("some row in data.team.rows; row.nam", "write `name`"),
        ("time.now_ns() > 0", "replayed"),
        ("input.tool == 'Bash'", "double quotes"),
        ('input.tool == "Bash" && input.host == ""', "line of its own"),
        ('input.tool == "Bash" or input.host == ""', "each alternative"),
        ('input.tool not in {"Bash"}', "`not` first"),
    ],
)
def test_a_condition_that_cannot_work_is_refused(body, advice):
    message = refusal(pack_of(rule(body)))
    assert message.startswith(f"team.rego:{BODY_LINE}: ")
    assert advice in message


@pytest.mark.parametrize(
    ("rules", "advice"),
    [
        ('deny[msg] { msg := "no" }', "Rego v0; write `deny contains"),
        ('deny if input.tool == "Bash"', "set of findings"),
        (f"deny[found] if found := {FINDING}", "set of findings"),
        (f"deny := {FINDING}", "set of findings"),
        ('deny contains "no" if input.tool == "Bash"', "not a string"),
        ('deny contains found if found := {"id": "a.b", "msg": "No."}', 'no "reason"'),
        ('ask contains {"reason": "No."}', 'no "id"'),
        ('warn contains {"id": 1, "reason": "No."}', "write a string"),
        ('deny contains {"id": "a.b", "reason": "No.", "advise": "Do."}', 'write "advice"'),
        (f"denny contains {FINDING}", "nothing reads `denny`"),
        ('allow if input.tool == "Read"', "no rule can lift another"),
        ("import lib.helpers", "import data.lib.helpers"),
        ("a if names with input.tool as 1 with input.cwd as 2", "braces"),
        ("a := " + "[" * 2000 + "]" * 2000, "nested too deeply"),
    ],
)
def test_a_rule_that_the_gate_would_not_hear_is_refused(rules, advice):
    message = refusal(pack_of(rules))
    assert message.startswith("team.rego:2: ")
    assert advice in message


def test_facts_are_followed_through_imports_rules_and_functions():
    library = 'package lib\nimport input.commands as run\nall contains c if some c in run\nis(c) if c.nmae == "x"\n'
    team = "package modgate.rules.team\nimport data.lib\n" + rule("some c in lib.all; lib.is(c)")
    assert refusal(Pack.of({"lib.rego": library, "team.rego": team})).startswith("lib.rego:4: there is no fact")


def test_a_function_may_serve_two_kinds_of_fact():
    label = "label(x) := x.host\nlabel(x) := x.access\n"
    assert check(pack_of(label + rule("label(input.urls[0]) == label(input.paths[0])"))) is None


def test_findings_outside_the_rule_packages_are_refused_unless_a_rule_passes_them_on():
    files = {"acme.rego": "package acme\n" + rule("true")}
    assert "write `package modgate.rules.acme`" in refusal(Pack.of(files))
    files["use.rego"] = "package modgate.rules.use\ndeny contains found if some found in data.acme.deny\n"
    assert Gate(Pack.of(files)).decide_facts({}).effect == "deny"


@pytest.mark.parametrize(
    ("files", "start"),
    [
        ({"a.rego": "package modgate\ndecision := 1\n"}, "a.rego:1: this package is modgate's own"),
        ({"a.rego": "# only a comment\n"}, "a.rego:1: the file names no package"),
        ({"load_test.rego": "package modgate.rules.a\n" + rule("true")}, "load_test.rego:2: rules in"),
        ({"patterns.json": "{}"}, "patterns.json:1: only files named data.json"),
        ({"a.rego": "package a\nx := 1\n", "b.rego": "package a\nx contains 1\n"}, "b.rego:2: `x` is a set here"),
        ({"a.rego": "package a\nx := 1\n", "a/data.json": '{"x": 2}'}, "a.rego:2: `data.a.x` is both"),
    ],
)
def test_files_that_would_be_lost_or_clash_are_refused(files, start):
    assert refusal(Pack.of(files)).startswith(start)


@pytest.mark.parametrize(
    ("data", "line", "advice"),
    [
        ({"patterns": {"a": "x"}}, 3, "is malformed"),
        ({"patterns": {"a": {"on": "comand", "regex": "x"}}}, 3, "write `command`"),
        ({"patterns": {"a": {"on": "command", "regex": "(?=x)"}}}, 3, "is not RE2"),
        ({"patterns": {"a": {"on": "command", "regex": "\bx"}}}, 3, "backspace"),
        ({"patterns": {"a": {"on": "command", "regex": "x", "flags": "i"}}}, 3, "unknown key `flags`"),
        ({"patterns": []}, 2, "must be an object"),
        ({"modes": {"team.*": "off", "team.rule": "shadwo"}}, 4, "write `shadow`"),
        ({"modes": {"team.rules": "off"}}, 3, "write `team.rule`"),
        ({"profiles": {"strict": {"git.*": "off"}}}, 4, "config.toml"),
        ({"profile": "strict"}, 2, "no profile `strict`"),
        ({"limit": float("nan")}, 1, "NaN"),
    ],
)
def test_bad_settings_are_refused_with_their_line(data, line, advice):
    files = {"a.rego": "package modgate.rules.a\n" + rule("true"), "data.json": json.dumps(data, indent=2)}
    message = refusal(Pack.of(files))
    assert message.startswith(f"data.json:{line}: ")
    assert advice in message


def test_a_slow_rule_is_warned_of_and_not_refused():
    pack = pack_of(rule('some c in input.commands; some a in c.args; is_flag(a); some b in c.args; b == "/"'))
    assert [(problem.line, problem.refused) for problem in problems(pack)] == [(BODY_LINE, False)]


def test_the_default_pack_has_no_fault():
    assert [problem for problem in problems(Pack.default()) if problem.refused] == []


WORDS = sorted({token.text for body in SOUND for token in tokenise(body)})


@given(st.sampled_from(SOUND), st.integers(0, 40), st.sampled_from(WORDS))
def test_a_mangled_rule_is_taken_or_refused_with_a_line(body, place, word):
    tokens = tokenise(body)
    token = tokens[place % len(tokens)]
    for problem in problems(pack_of(rule(body[: token.start] + word + body[token.end :]))):
        assert problem.file == "team.rego"
        assert problem.line > 1
