"""Generated packs, of the kind that users write, under the gate and under real OPA."""

import json
import os
import random

import pytest

from modgate_engine import Gate, Pack
from modgate_engine.rego.checks import problems
from tests.engine.facts.reading import bash, workspace
from tests.engine.rego.oracle import differences
from tests.pack.labelled import commands

SEEDS = range(int(os.environ.get("MODGATE_GENERATED_PACKS", "8")))
RULES, CALLS = 30, 60
WORDS = ["git", "rm", "push", "-rf", "--force", "main", ".env", "/", "curl", "e", "-", "src", "é", "a b", "delete"]
DATA = {"team": {"names": ["rm", "git", "curl"], "flags": {"rm": ["-rf"], "git": ["--force", "push"]}, "most": 2}}
HELPERS = """
names contains c.name if some c in input.commands
by_name[c.name] contains arg if { some c in input.commands; some arg in c.args }
default busy := false
busy if count(input.commands) > 1
is_flag(arg) if startswith(arg, "-")
tagged(tag, words) := [concat(":", [tag, word]) | some word in words]
kind(text) := "flag" if { is_flag(text) } else := "path" if { contains(text, "/") } else := "word"
either(text) if text == "git"
either(text) if endswith(text, "m")
"""


class Writer:
    """Writes one rule. `{t}`, `{l}`, `{n}` and `{w}` in a form stand for a text, a list, a number and a literal."""

    LOOPS = (
        ("some c in input.commands", ["c.name", "c.folder", "c.place"], ["c.args", "c.flags", "c.operands", "c.via"]),
        ("some p in input.paths", ["p.path", "p.name", "p.access", "p.zone", "p.short"], ["p.to", "p.holds"]),
        ("some u in input.urls", ["u.host", "u.path", "u.method"], ["u.to"]),
        ("some i, d in input.commands; i < 2; some a in d.args", ["a", "d.name"], ["d.flags"]),
        ("some name, flags in data.team.flags", ["name"], ["flags"]),
    )
    FORMS = {  # noqa: RUF012
        "t": (
            *("lower({t})", 'concat("-", [{t}, {t}])', 'concat(" ", {l})', "trim_prefix({t}, {w})", "kind({t})"),
            *('sprintf("%s:%d", [{t}, {n}])', "replace({t}, {w}, {w})", "{l}[0]", "trim_suffix({t}, {w})"),
            *('object.get(input.mcp.args, "path", {t})', 'split({t}, "/")[0]', "upper({t})"),
        ),
        "l": (
            *(
                "array.slice({l}, 0, {n})",
                "array.concat({l}, {l})",
                "split({t}, {w})",
                "[{t}, {w}]",
                "tagged({t}, {l})",
            ),
            *("[{v} | some {v} in {l}; is_flag({v})]", "[{t} | some _ in {l}]", "array.reverse({l})"),
            "object.get(data.team.flags, {t}, [])",
        ),
        "n": ("count({l})", "count({{{v} | some {v} in {l}}})", "({n} + {n})", "data.team.most", "count(names)"),
        "c": (
            *("{t} == {w}", "{t} != {t}", "{t} in {l}", "not {w} in {l}", "{t} in {{{w}, {w}}}", "{n} > {n}"),
            *("startswith({t}, {w})", "not endswith({t}, {w})", "contains({t}, {w})", "{n} <= {n}", "either({t})"),
            *("regex.match(`^-[a-z]+$|env`, {t})", 'glob.match("*/*", ["/"], {t})', "not is_flag({t})", "busy"),
            *("every {v} in {l} {{ {v} != {t} }}", "strings.any_prefix_match({l}, [{w}, {w}])", "not busy"),
            *("[{v}, _] := {l}; {v} != {t}", "some [{v}, _] in [{l}, {l}]; either({v})", "{v} = {t}; {v} != {t}"),
            *("{t} in names", "{w} in by_name[{t}]", "{t} in data.team.names", "not data.team.flags[{t}]"),
            *("some {v} in {l}; {v} != {t}", "{v} := {t}; {v} != {w}", "count(names & {{{t}, {w}}}) > 0", "{l} == {l}"),
        ),
    }

    def __init__(self, chance):
        self._chance, self._variables = chance, 0
        self._plain = {"t": ["input.tool", "input.branch"], "l": ["data.team.names"], "n": ["0", "1", "3"]}

    def rule(self, rule_id):
        body = []
        for loop, texts, lists in self._chance.sample(self.LOOPS, self._chance.choice([1, 1, 2])):
            body.append(loop)
            self._plain["t"] += texts * 2
            self._plain["l"] += lists * 2
        body += [self._written("c", 0) for _ in range(self._chance.randint(1, 2))]
        finding = f'{{"id": "{rule_id}", "reason": {self._written("t", 1)}}}'
        return (
            f"{self._chance.choice(['deny', 'ask', 'warn'])} contains {finding} if {{\n\t" + "\n\t".join(body) + "\n}\n"
        )

    def _written(self, kind, depth):
        if kind == "w":
            return json.dumps(self._chance.choice(WORDS), ensure_ascii=False)
        if kind != "c" and self._chance.random() < depth * 0.35:
            return self._chance.choice(self._plain[kind])
        self._variables += 1
        form = self._chance.choice(self.FORMS[kind]).replace("{v}", f"v{self._variables}")
        return form.format_map(_Holes(lambda hole: self._written(hole, depth + 1)))


class _Holes:
    def __init__(self, fill):
        self._fill = fill

    def __getitem__(self, hole):
        return self._fill(hole)


def pack_of(rules):
    source = f"package modgate.rules.team\n{HELPERS}\n{''.join(rules)}"
    return Pack.of({"team.rego": source, "data.json": json.dumps(DATA)})


def taken_rules(chance):
    """Rules that `policy check` takes. What it refuses never reaches the gate."""
    written = [Writer(chance).rule(f"team.r{number}") for number in range(RULES * 2)]
    pack = pack_of(written)
    lines = pack.files["team.rego"].split("\n")
    starts = [
        max(n for n in range(problem.line) if '"id"' in lines[n]) for problem in problems(pack) if problem.refused
    ]
    return [rule for rule in written if not any(rule.startswith(lines[start]) for start in starts)][:RULES]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gate_and_opa_agree_on_a_generated_pack(seed, program, tmp_path):
    chance = random.Random(seed)
    pack = pack_of(taken_rules(chance))
    gate = Gate(pack)
    calls = chance.sample(commands("stop") + commands("pass"), CALLS)
    decisions = [gate.decide(bash(command), workspace()) for command in calls]
    assert differences(program("opa"), pack, decisions, tmp_path) == []
    assert len({finding.id for decision in decisions for finding in decision.findings}) >= RULES // 4
