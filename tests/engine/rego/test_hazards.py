"""Each construct that the check refuses on regopy's account does go wrong there, and those it takes do not."""

import pytest

from modgate_engine import PolicyError
from modgate_engine.errors import EvaluationError
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.rego.checks import check
from modgate_engine.rego.checks.builtins import SIGNATURES
from modgate_engine.rego.evaluator import regopy
from tests.engine.rego.packs import BODY_LINE, document, pack_of, rule

CALL = document(command="rm -rf build 10; git; ls É")

# A condition, and words of the advice given for it.
HAZARDS = [
    (r'"\u00e9" == "é"', 'write "é"'),
    (r'input.cwd == "\/home\/dev\/project"', 'write "/home/dev/project"'),
    (r'count("a\"b") == 3', "holds escaped"),
    (r'not contains("a\nb", "n")', "holds escaped"),
    ("regex.match(`(?i)bash`, input.tool)", "lower("),
    ("regex.match(`(?P<x>B)`, input.tool)", "named groups"),
    (r"regex.match(`\p{L}`, input.tool)", "list the letters"),
    (r"regex.match(`[\w-.]`, input.tool)", "last"),
    (r"regex.match(`\ABash`, input.tool)", "write `^`"),
    (r"regex.match(`Bash\z`, input.tool)", "write `$`"),
    ("regex.match(`[^]]`, input.tool)", r"write `\]`"),
    ("regex.match(`B(?=a)`, input.tool)", "look-ahead"),
    ('regex.match(`a{`, "a{")', r"write `\{`"),
    ('regex.match(`^[é]$`, "é")', "bytes"),
    (r'not regex.match(`^(\w+\s?)*$`, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!")', "repeat inside a repeat"),
    ('some pattern in data.team.expressions; regex.match(pattern, "rm")', "lower("),
    ('regex.replace("b", `(b)`, "${1}") == "b"', "write `$1`"),
    ('regex.split("x*", "ab")', "hangs"),
    ('net.cidr_contains("10.0.0.0/8", "10.0.0.1")', "regopy has no"),
    ("rego.metadata.chain()", "regopy has no"),
    ("sort([10, 9]) == [9, 10]", "as text"),
    ("max({50, 100}) == 100", "as text"),
    ("min([n | some c in input.commands; n := count(c.args) * 5; n > 0]) == 5", "as text"),
    ('not startswith(input.mcp.args.path, "/")', "may be undefined"),
    ('not input.mcp.args.path in {"a"}', "may be undefined"),
    ("not count(input.mcp.args.path) > 0", "may be undefined"),
    ('some c in input.commands; c.name == "git"; not is_flag(c.args[0])', "may be undefined"),
    ('some c in input.commands; c.name == "git"; not "-f" in data.team.by_name[c.name]', "may be undefined"),
    ('some row in data.team.rows; row.name == "rm"; not "status" in row.unless', "may be undefined"),
    ('some c in input.commands; not flag_value(c, "-n") == "dev"', "may be undefined"),
    ('object.union({"a": {"b": 1}}, {"a": {"c": 1}}).a.b', "merge"),
    ('concat(",", names) == "git,ls,rm"', "write `sort(names)`"),
    ('some c in input.commands; lower(c.args[0]) == "é"', "ASCII"),
    ('sprintf("%s", [input.mod]) != ""', "write `%v`"),
    ('sprintf("%q", ["a"]) != "%q"', "write `%s`"),
    ('sprintf("%3s", ["a"]) == "  a"', "write `%s`"),
    ('sprintf("%s %s", ["a"])', "make them agree"),
    ("input.tool > 1", "to_number"),
    ('glob.match("/home/**/dev", ["/"], "/home/dev")', "startswith"),
    ('replace("ab", "", "-")', "hangs"),
    ('replace("ab", input.mod.name, "-")', '!= ""'),
    ('is_busy with input as {"commands": [1]}', "with input.FIELD"),
    ("input.commands[_].name == data.team.names[_]", "some x in"),
    ("input.commands[i].name == data.team.names[j]", "some x in"),
    ('startswith(input.commands[i].name, "g")', "some x in"),
    ('input.commands[_].name in {"git"}', "some x in"),
    ("count([i | some i, c in input.commands; c.name]) > 0", "c := input.commands[i]"),
    ('every c in input.commands { not c.name == "rm" }', "to a function"),
    ("every c in input.commands { count([a | some a in c.args]) < 2 }", "to a function"),
    ('every c in input.commands { every name in {"cp"} { c.name != name } }', "to a function"),
    ("every c in input.commands { true }", "never used"),
    ('x := "rm" == data.team.names[_]; x', "some x in"),
    ('data.team.by_name[$"{input.commands[0].name}"]', "template string"),
    ('some name in names; name = "cp"', "write `==`"),
    ('some name in names; not lower(name) = "rm"', "write `==`"),
    ('data.team.names[i]; i == 1; count([1 | "rm" == data.team.names[i]]) > 0', "some i, x in"),
    ("x := 1; x := 2", "new name"),
    ('not input.commands[_].name == "a"', "unsafe"),
]

SOUND = r"""
some c in input.commands; c.name == "rm"; "-rf" in c.args
input.commands[_].name == "git"
input.commands[_].args[_] == "build"
some i; input.commands[i].name == "rm"; startswith(input.commands[i].args[0], "-")
some c in input.commands; c.args[i + 1] == "build"; c.args[i] == "-rf"
c := input.commands[_]; c.name == data.team.names[_]
startswith(tool, "B"); tool = input.tool
{"name": name, "call": _} := input.mod; name == ""
some c in input.commands; [key, _] := split(c.args[0], "r"); key == "-"
some c in input.commands; not c.args[0] == "-rf"
some c in input.commands; not "-rf" in c.args; not startswith(c.name, "g")
some c in input.commands; count(c.args) > 0; not is_flag(c.args[0])
some c in input.commands; c.args[1] == "build"; not c.args[0] in {"-i"}
some c in input.commands; some i, arg in c.args; not is_flag(c.args[i]); arg != ""
some c in input.commands; every arg in c.args { is_flag(arg) }
every c in input.commands { some arg in c.args; arg != ""; not input.mcp.args.force }
every c in input.commands { every arg in c.args { arg != "/" } }
some c in input.commands; flag_value(c, "-rf") == "build"
some c in input.commands; not flag_value(c, "-n")
some c in input.commands; not data.team.by_name[c.name]
some c in input.commands; some row in data.team.rows; c.name == row.name; not row.unless
some row in data.team.rows; not "status" in object.get(row, "unless", [])
some row in data.team.none; row.anything
not data.team.switched_off
not input.mcp.args.confirm
input.mcp != null; input.mcp.args.limit > 100
some c in input.commands; c.args[0] == "-rf"; not is_flag(c.args[count(c.args) - 1])
input.mcp.args["table"] == "users"
input.mcp.args.table; not startswith(input.mcp.args.table, "tmp_")
not startswith(object.get(input.mcp.args, "table", ""), "tmp_")
some value in input.mcp.args; is_string(value); contains(value, "user")
some p in input.paths; p.access in {"write", "delete"}; not startswith(p.path, concat("", [input.project, "/src"]))
some p in input.paths; replace(p.path, input.project, ".") == "./build"
some p in input.paths; glob.match("**/{build,dist}", ["/"], p.path)
some p in input.paths; parts := split(p.path, "/"); parts[count(parts) - 1] == "build"
some u in input.urls; regex.match(`^([a-z0-9-]+\.)*example\.com$`, u.host)
some c in input.commands; some arg in c.args; regex.match("^-[a-z]*r[a-z]*$", arg)
some c in input.commands; regex.match(`\b(rm|ls)\s+[^"\s]+`, concat(" ", array.concat([c.name], c.args)))
count({c.name | some c in input.commands} & {"rm", "ls"}) == 2
count(names - {"git"}) > 1
concat(", ", sort(names)) == "git, ls, rm"
sum([count(c.args) | some c in input.commands]) >= 3
{c.name: count(c.args) | some c in input.commands}.rm == 3
object.union({"a": 1}, {"b": {"c": 2}}).b.c == 2
sprintf("%s \"%v\" %d%%\n", [input.tool, input.commands, 3]) != ""
sprintf("<%s %v>", [concat(" ", input.commands[0].args), lower(input.tool)]) == "<-rf build 10 bash>"
$"{input.tool} on {input.branch}" == "Bash on main"
strings.any_prefix_match(input.cwd, ["/home", "/Users"])
lower(input.tool) == "bash"; count := 1; count == 1
walk(input.mcp, [_, value]); value == "users"
names == set() with input.commands as []
"force" in input.matches
[input.tool, input.kind == "mod"] == ["Bash", false]
{"mod": input.kind == "mod"} == {"mod": false}
is_boolean(input.kind == "mod")
false == (input.kind == "mod")
[(c.name == "x") | some c in input.commands] == [false, false, false]
""".strip().splitlines()


def regopy_raised(pack, documents, deadline=10.0):
    """As `opa_raised`, for each document, with the check left out. None if regopy fails."""
    try:
        with ContainedGate(pack, deadline=deadline, check=False) as gate:
            decisions = [gate.decide_facts(each, {"base": each["matches"]}) for each in documents]
    except (PolicyError, EvaluationError):
        return [None]
    return [{(f.id, f.reason) for f in decision.findings} if decision.layers else None for decision in decisions]


@pytest.mark.parametrize(("body", "advice"), HAZARDS)
def test_a_hazard_is_refused_with_its_line_and_advice(body, advice):
    with pytest.raises(PolicyError, match=f"^team.rego:{BODY_LINE}: ") as refusal:
        check(pack_of(rule(body)))
    assert advice in str(refusal.value)


@pytest.mark.parametrize("body", [body for body, _ in HAZARDS])
def test_regopy_does_differ_from_opa_on_a_hazard(body, opa_raised):
    pack = pack_of(rule(body))
    assert [opa_raised(pack, CALL)] != regopy_raised(pack, [CALL], deadline=1.0)


@pytest.mark.parametrize("body", SOUND)
def test_sound_rego_is_taken(body):
    assert check(pack_of(rule(body))) is None


def test_regopy_agrees_with_opa_on_what_is_taken(opa_raised):
    pack = pack_of("".join(rule(body, f"team.{number}") for number, body in enumerate(SOUND)))
    documents = [
        CALL,
        document(command="curl --force https://a.b.example.com") | {"matches": ["force"]},
        document("mcp__db__query", table="users", limit=500),
    ]
    expected = [opa_raised(pack, each) for each in documents]
    assert regopy_raised(pack, documents) == expected
    assert len(set().union(*expected)) == len(SOUND) - 1, "all fire for some call, but the one on an empty table"


@pytest.mark.parametrize(
    "body",
    [
        'some c in input.commands; tagged := [c.name | some _ in c.args]; tagged == ["rm", "rm", "rm"]',
        'some c in input.commands; {k: [c.name | some _ in [1]] | some k in ["a"]} == {"a": ["git"]}',
        '[first, _, _] := input.commands; first.name == "rm"',
        'some [name, {"n": 2}] in [["a", {"n": 1}], ["b", {"n": 2}], ["c"]]; name == "b"',
        'tool = input.tool; tool == "Bash"; [first, _, _] = input.commands; first.name == "rm"',
        "some c in input.commands\n\t(count(c.args) + 1) > 3",
    ],
)
def test_what_regopy_would_get_wrong_is_repaired(body, opa_raised):
    pack = pack_of(rule(body))
    assert regopy_raised(pack, [CALL]) == [opa_raised(pack, CALL)] == [{("team.rule", "No.")}]


def test_the_table_of_built_ins_holds_only_what_regopy_has():
    interpreter = regopy.Interpreter()
    assert [name for name in SIGNATURES if not interpreter.is_builtin(name)] == []
