"""Stock OPA, with the whole of the data, decides as the gate does with its part of it."""

import json
import random
import shlex

import pytest

from modgate_engine import Gate, Pack
from modgate_engine.controls.commands import CommandPattern
from modgate_engine.controls.file import write_controls
from modgate_engine.controls.model import SECTIONS, Controls
from modgate_engine.facts import facts_schema
from tests.engine.controls.sample import EVERY_SECTION
from tests.engine.controls.test_cases import CASES
from tests.engine.controls.test_commands import DOES_NOT_FIT, FITS
from tests.engine.rego.oracle import differences
from tests.pack.test_oracles import AWKWARD, run, write_out

HOSTS = ["github.com", "*.acme.dev", "*.prod.*", "evil.*", "*", "10.0.0.0/15", "pypi.org", "db.*.acme.dev", "::1"]
REPOSITORIES = ["github.com/acme/*", "github.com/mallory", "*/shop", "*.example/*", "gitlab.com", "/tmp/*", "é.dev/é"]
NAMES = ["main", "release/*", "feature/*", "prod-*", "*", "acme-*", "staging", "default", "a^b", "é*", "(a)+[b]{c}|$"]
PATHS = [
    *("migrations/**", "customer-data", "*.csv", "!*/a.csv", "/docs/", "~/.kube/**", "src/**/*.py", "**/00?.sql"),
    *("[a-m]*.md", "!README.md", "é/", "a b", "/etc/**", "[!a]*/"),
]
CHOICES = {
    "mcp.allow": ["github.*", "linear.get_*", "*.get_*", "slack", "mcp__evil__*", "é.*"],
    "network.allow": HOSTS,
    "git.push_to": REPOSITORIES,
    "git.protected": NAMES,
    "packages.deny": ["npm:event-stream", "pypi:CTX*", "*:*dec*", "go:github.com/boltdb/bolt", "npm:@*", "gem:rails"],
    "packages.registries": HOSTS,
    "paths.read_only": PATHS,
    "paths.private": PATHS,
    "production.kube_contexts": NAMES,
    "production.cloud_profiles": NAMES,
    "production.hosts": HOSTS,
}
PATTERNS = sorted({pattern for pattern, _ in FITS + DOES_NOT_FIT} | {"* install", "curl *é*", "cat", "git * -u"})
PACKS, CALLS = 8, 120


def generated_controls(chance):
    def common():
        limited = {"repositories": chance.sample(REPOSITORIES, 2)} if chance.random() < 0.2 else {}
        reason = "".join(chance.choices([text for text in AWKWARD if text != "\ud83d"], k=chance.randrange(4)))
        return {"effect": chance.choice(["deny", "ask", "warn"]), "reason": reason, **limited}

    fields = {
        "rule": [{"id": f"a.r{n}", "command": text, **common()} for n, text in enumerate(chance.sample(PATTERNS, 8))]
    }
    for key, choices in CHOICES.items():
        if chance.random() < 0.8:
            section, _, name = key.partition(".")
            fields.setdefault(section, common())[name] = chance.sample(choices, chance.randrange(4))
    return write_controls(Controls.model_validate(fields))


def generated_call(chance):
    case = chance.choice(CASES)
    if chance.random() < 0.2:
        case = {"tool": "Bash", "input": {"command": chance.choice(FITS + DOES_NOT_FIT)[1]}}
    if case["tool"] != "Bash" or chance.random() < 0.5:
        return case["tool"], case["input"]
    command, noise = case["input"]["command"], "".join(chance.choices(AWKWARD, k=2))
    cut = chance.randrange(len(command) + 1)
    return "Bash", {"command": command[:cut] + chance.choice([noise, shlex.quote(noise)]) + command[cut:]}


def test_the_gate_and_opa_agree_on_generated_controls_and_calls(machine, program, tmp_path):
    chance, raised = random.Random(16), set()
    for number in range(PACKS):
        files = {"controls.toml": generated_controls(chance), "under/controls.toml": generated_controls(chance)}
        pack = Pack.of(dict(list(files.items())[: 1 + number % 2]))
        gate = Gate(pack)
        decisions = [machine.decide(*generated_call(chance), gate) for _ in range(CALLS)]
        assert differences(program("opa"), pack, decisions, tmp_path / str(number)) == []
        raised |= {finding.id for decision in decisions for finding in decision.findings}
    assert raised >= {"a.r0", *(f"controls.{name}" for name in SECTIONS if name != "rule")}


@pytest.mark.parametrize("pattern", sorted({pattern for pattern, _ in FITS + DOES_NOT_FIT}))
def test_a_rule_and_an_exception_read_a_command_pattern_alike(machine, pattern):
    gate = Gate(Pack.of({"controls.toml": f'[[rule]]\nid = "a.b"\ncommand = {json.dumps(pattern)}'}))
    for command in (command for written, command in FITS + DOES_NOT_FIT if written == pattern):
        decision = machine.decide("Bash", {"command": command}, gate)
        assert any(map(CommandPattern.parse(pattern).matches, decision.facts["commands"])) == bool(decision.findings)


def test_the_rules_name_only_facts_that_exist(program, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps(facts_schema()))
    bundle = write_out(Pack.of({"controls.toml": EVERY_SECTION}), tmp_path / "pack")
    assert run(program("opa"), "check", "--strict", "--schema", tmp_path / "schema.json", bundle) == ""
