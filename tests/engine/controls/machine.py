"""A throwaway home on which the labelled cases are decided. No case's command is ever run.

`python -m tests.engine.controls.machine FILE` scores a file of cases. Each has a `control`, a call, and `expect`:
`stop` (that control's own effect), `ask` (its target is not known) or `pass` (that control raises nothing).
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from modgate_engine import DiskWorkspace, Event, Gate, Pack
from tests.engine.controls.sample import EVERY_SECTION
from tests.engine.facts.reading import HOME, git, write_files

CONTROLS = EVERY_SECTION.replace('effect = "ask"', 'effect = "deny"').replace(
    '"pypi:ctx"', '"pypi:ctx", "cargo:rustdecimal", "go:github.com/boltdb-go/bolt", "gem:rest_client"'
)
_REGISTRY = "https://packages.acme.dev"
_KUBECONFIG = """\
current-context: prod-eu
contexts:
- {name: prod-eu, context: {cluster: eu}}
- {name: staging, context: {cluster: staging}}
clusters:
- {name: eu, cluster: {server: "https://eu.k8s.acme.dev"}}
- {name: staging, cluster: {server: "https://staging.k8s.acme.dev"}}
"""
_IN_HOME = {
    ".gitconfig": '[url "git@github.com:"]\n\tinsteadOf = gh:\n[alias]\n\tpublish = push origin HEAD:main\n',
    ".ssh/config": "Host work\n  HostName github.com\nHost box\n  HostName evil.example\n",
    ".npmrc": f"registry={_REGISTRY}/npm/\n@other:registry=https://evil.example/\n",
    ".config/pip/pip.conf": f"[global]\nindex-url = {_REGISTRY}/simple\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "{_REGISTRY}/simple"\ndefault = true\n',
    ".config/go/env": f"GOPROXY={_REGISTRY}/go,direct\n",
    ".cargo/config.toml": f'source.crates-io.replace-with = "acme"\nsource.acme.registry = "sparse+{_REGISTRY}/c/"\n',
    ".gemrc": f":sources:\n- {_REGISTRY}/gems\n",
    ".kube/config": _KUBECONFIG,
    ".config/gcloud/active_config": "default",
    ".config/gcloud/configurations/config_default": "[core]\nproject = acme-prod\n",
    "other-project/main.py": "",
}
_IN_PROJECT = {
    **dict.fromkeys(("README.md", "src/app.py", "docs/customer-data/about.md", "docs/migrations/notes.md"), "a\n"),
    **dict.fromkeys(("customer-data/a.csv", "customer-data/c.db", "node_modules/.bin/tsc", "build/a.pyc"), "a\n"),
    "migrations/001.sql": "create table a (id int);\n",
    "Makefile": "migrate-prod:\n\talembic upgrade head --tag=prod\n",
    "package.json": '{"dependencies": {"lodash": "^4"}, "scripts": {"build": "tsc", "test": "node --test"}}',
    "pyproject.toml": f'project.dependencies = ["requests"]\n[[tool.poetry.source]]\nurl = "{_REGISTRY}/simple"\n',
    "requirements.txt": "requests==2.32  # not ctx\n",
    "Gemfile": f'source "{_REGISTRY}/gems"\ngem "rails"\n',
    "legacy/package.json": '{"devDependencies": {"event-stream": "3.3.6"}}',
    "legacy/requirements.txt": "-r base.txt\n",
    "legacy/base.txt": "ctx==0.1.2 \\\n  --hash=sha256:00\n",
}
_REMOTES = {
    "origin": "git@github.com:acme/shop.git",
    "fork": "https://github.com/mallory/shop.git",
    "mirror": "https://evil.example/shop.git",
}


class Machine:
    def __init__(self, folder, controls=CONTROLS):
        self.home = Path(folder).resolve() / "dev"
        self.project = self.home / "project"
        self.gate = Gate(Pack.of({"controls.toml": controls}))
        write_files(self.home, _IN_HOME)
        write_files(self.project, _IN_PROJECT)
        (self.project / "to-migrations").symlink_to("migrations")
        (self.project / "to-customers").symlink_to("customer-data")
        git(self.project, "init", "-b", "feature/refunds")
        for name, url in _REMOTES.items():
            git(self.project, "remote", "add", name, url)
        git(self.home / "other-project", "init", "-b", "topic")
        git(self.home / "other-project", "remote", "add", "origin", "https://gitlab.com/me/other.git")

    def decide(self, tool, given, gate=None, **fields):
        given = json.loads(json.dumps(given).replace(HOME, str(self.home)))
        event = Event(tool, given, cwd=str(self.project), **fields)
        return (gate or self.gate).decide(event, DiskWorkspace(event.cwd, str(self.home)))

    def outcome(self, case):
        decision = self.decide(case["tool"], case["input"])
        assert decision.facts is not None, decision.findings
        rule = "acme.prod-migrate" if case["control"] == "rule" else f"controls.{case['control']}"
        effects = {finding.effect for finding in decision.findings if finding.id == rule}
        return "stop" if "deny" in effects else "ask" if effects else "pass"


def read_cases(file):
    return [json.loads(line) for line in Path(file).read_text("utf-8").splitlines()]


def score(file):
    total, right = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder)
        for case in read_cases(file):
            outcome = machine.outcome(case)
            for key in ((case["control"], case["expect"]), ("~all", case["expect"])):
                total[key] += 1
                right[key] += outcome == case["expect"]
            if outcome != case["expect"]:
                print(f"{case['control']}: wanted {case['expect']}, got {outcome}: {case['tool']} {case['input']}")
    print(", ".join(f"{' '.join(key)} {right[key]}/{total[key]}" for key in sorted(total)))


if __name__ == "__main__":
    score(sys.argv[1])
