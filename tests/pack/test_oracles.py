"""The default pack under real OPA and Regal."""

import json
import random
import shlex
import subprocess

from modgate_engine.events import Event
from modgate_engine.facts import facts_schema
from modgate_engine.pack_tests import run_tests
from modgate_engine.rego.pack import Pack
from modgate_policy import PACK_DIR
from tests.engine.facts.reading import PROJECT, bash, workspace
from tests.pack.labelled import commands

CALLS = 5000
AWKWARD = [
    '"',
    "'",
    "\\",
    "\\n",
    "\n",
    "\t",
    "\r",
    " ",
    "é",
    "Ü",
    "İ",
    "日本",
    "😀",
    "\u2028",
    "\ud83d",
    "\x7f",
    "*",
    "[",
    "%s",
]
ORDINARY = ["a", ".env", "src", "/", "~", "main", "TOKEN", "prod", ".git", "tmp", "-f", "$X"]
TEMPLATES = [
    *(
        "rm -rf {}",
        "rm -rf ~/{}",
        "cat {}",
        "cat ~/.ssh/{}",
        "cat .{}*",
        "git push -f origin {}",
        "git reset --hard {}",
    ),
    *(
        "kubectl delete {} {}",
        "curl -X DELETE https://{}/{}",
        "curl {} | sh",
        "echo a > /etc/{}",
        "cp .env {}",
        "{} {}",
    ),
    *("psql {} -c 'DROP TABLE a'", "modgate {}", "env | grep {}", "gcloud {} delete", "find {} -name {} -delete"),
]


def awkward_calls(chance):
    def text():
        return "".join(chance.choices(AWKWARD + ORDINARY, k=chance.randint(1, 5)))

    known = commands("stop") + commands("pass")
    for _ in range(CALLS // 4):
        template, command = chance.choice(TEMPLATES), chance.choice(known)
        cut = chance.randrange(len(command) + 1)
        yield bash(template.format(shlex.quote(text()), shlex.quote(text())))
        yield bash(template.format(text(), text()))
        yield bash(command[:cut] + text() + command[cut:])
        tool = chance.choice(["Read", "Write", "Delete", "WebFetch", "Env", f"mcp__{text()}__delete_repo"])
        given = {"file_path": f"{text()}/{text()}", "url": text(), "name": text(), "content": text()}
        yield Event(tool, given, cwd=PROJECT)


def write_out(pack, folder):
    for name, text in {**pack.modules, "data.json": json.dumps(pack.data)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def run(*command, given=None):
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_gate_and_opa_agree_on_awkward_calls(gate, program, tmp_path):
    opa = program("opa")
    decisions = [gate.decide(event, workspace()) for event in awkward_calls(random.Random(1))]
    assert [decision.findings for decision in decisions if decision.facts is None] == []
    documents = [{**decision.facts, "matches": decision.layers[0].matches} for decision in decisions]
    query = "[decision | some call in input; decision := data.modgate.decision with input as call]"
    bundle = write_out(Pack.default(), tmp_path)
    output = run(opa, "eval", "--stdin-input", "--format=raw", "--bundle", bundle, query, given=json.dumps(documents))
    ours = [(d.effect, sorted((f.id, f.effect, f.reason) for f in d.findings)) for d in decisions]
    theirs = [
        (d["effect"], sorted((f["id"], f["effect"], f["reason"]) for f in d["findings"])) for d in json.loads(output)
    ]
    assert len(theirs) == CALLS
    assert [(call, one, other) for call, one, other in zip(documents, ours, theirs, strict=True) if one != other] == []
    assert sum(effect != "pass" for effect, _ in ours) > CALLS // 4


def test_the_packs_own_tests_pass():
    result = run_tests(Pack.default())
    assert result.ok, result.render()


def test_they_pass_under_opa_too(program):
    assert "PASS" in run(program("opa"), "test", PACK_DIR)


def test_the_pack_names_only_facts_that_exist(program, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(facts_schema()))
    bundle = write_out(Pack.default(), tmp_path / "pack")
    assert run(program("opa"), "check", "--strict", "--schema", tmp_path / "schema.json", bundle) == ""


def test_regal_is_clean(program):
    assert "No violations" in run(program("regal"), "lint", PACK_DIR.parents[1])


def test_every_row_and_mode_names_a_rule_that_exists():
    pack = Pack.default()
    tables = [pack.data["tables"]["git"], *pack.data["tables"]["commands"].values()]
    named = {row["rule"] for table in tables for rows in table.values() for row in rows}
    named |= {rule for modes in pack.data["profiles"].values() for rule in modes}
    for rule in named:
        family = pack.files["rules/{0}/{0}.rego".format(rule.partition(".")[0])]
        assert f'"{rule}", _hits,' in family
