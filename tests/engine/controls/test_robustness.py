"""Whatever a reader of targets is given, the call is decided."""

import random
import shlex

import pytest

from modgate_engine.facts.targets.programs import _READERS
from tests.engine.controls.machine import Machine
from tests.engine.controls.test_cases import CASES
from tests.engine.facts.reading import write_files

ODD = ["", "-", "--", "=", ":", "@", "/", ".", "[", "]", "*", "\\", "é", "://", "a:", "@a/", "npm:", "~/", "%00", "\0"]
SETTINGS = [
    *(".gitconfig", ".ssh/config", ".npmrc", ".config/pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml"),
    *(".kube/config", ".azure/azureProfile.json", "project/package.json", "project/pyproject.toml"),
    *("project/Cargo.toml", "project/requirements.txt", "project/.git/config"),
]
DAMAGED = [
    *("[", "[1]", "- a\n- b", '{"dependencies": [1], "subscriptions": [1], "contexts": [[]], "current-context": []}'),
    *("project = 1\nindex = [1]\ndependencies = 1\nsource = 1", "-r requirements.txt\n-e\n-i '", "a: &a [*a]"),
    '[include]\npath = config\n[remote "origin"]\nurl = [\n[alias]\npublish = !\nHost\nInclude config',
]
COMMANDS = [case["input"]["command"] for case in CASES if case["tool"] == "Bash"]


def test_any_words_are_decided(machine):
    chance = random.Random(3)
    known = [command.split() for command in COMMANDS]
    for _ in range(600):
        words = list(chance.choice(known))
        words[0] = chance.choice(list(_READERS)) if chance.random() < 0.4 else words[0]
        for _ in range(chance.randint(1, 3)):
            place = chance.randint(1, len(words))
            odd = shlex.quote("".join(chance.choices(ODD, k=chance.randint(1, 2))))
            words[place : place + chance.randrange(3)] = chance.choice([[odd], ["$X"], [], chance.choice(known)[-1:]])
        assert machine.decide("Bash", {"command": " ".join(words)}).facts is not None


@pytest.mark.parametrize("text", DAMAGED)
def test_damaged_settings_are_passed_over(tmp_path, text):
    machine = Machine(tmp_path)
    write_files(machine.home, dict.fromkeys(SETTINGS, text))
    command = "git publish; git push; ssh box; npm ci; pip install -r requirements.txt .; uv sync; poetry install"
    decision = machine.decide("Bash", {"command": f"{command}; cargo fetch; kubectl apply; az vm stop; curl b.dev"})
    assert "b.dev" in [endpoint["host"] for endpoint in decision.facts["endpoints"]]


def test_a_host_is_not_judged_by_its_start(machine):
    long_user, long_name = f"https://github.com:{'a' * 5000}@evil.example", f"https://{'a' * 291}.acme.dev.evil.example"
    effects = [machine.decide("Bash", {"command": f"fetcher {url}"}).effect for url in (long_user, long_name)]
    assert effects == ["deny", "ask"]
