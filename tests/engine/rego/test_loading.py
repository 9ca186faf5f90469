import pytest

from modgate_adapter.guard.guard import Guard
from modgate_adapter.state.home import Home
from modgate_engine import Event, Gate, Pack, PolicyError, StaticWorkspace
from modgate_engine.gate import contained
from tests.engine.gate.rules import rule


def with_package(package):
    return Pack.of({"a.rego": rule("a").replace("modgate.rules.a", package)})


@pytest.mark.parametrize("package", ["modgate.rules", "modgate.rules.a.b", 'modgate.rules["my-team"]'])
def test_a_rule_fires_in_any_package_under_the_rules(package):
    event = Event("Bash", {"command": "kubectl"}, cwd="/home/dev/project")
    decision = Gate(with_package(package)).decide(event, StaticWorkspace("/home/dev", "/home/dev/project"))
    assert [finding.id for finding in decision.findings] == ["acme.a"]


@pytest.mark.parametrize("package", ['modgate["rules"].a', 'modgate.rules["my team"]', "modgate.rules .a"])
def test_a_package_that_the_gate_would_not_find_is_refused(package):
    with pytest.raises(PolicyError, match=r"a\.rego:1: "):
        Gate(with_package(package))


def test_a_compiler_that_is_killed_once_does_not_refuse_the_pack(monkeypatch):
    started = []

    class FirstIsKilled(contained._Child):
        def __init__(self):
            super().__init__()
            started.append(self)
            if len(started) == 1:
                self._process.kill()

    monkeypatch.setattr(contained, "_Child", FirstIsKilled)
    contained.compile_apart(with_package("modgate.rules.a"))
    assert len(started) == 2


def test_a_fault_of_modgates_own_is_a_recorded_deny_that_does_not_quote_the_call(project, monkeypatch, caplog):
    def fail(policy):
        raise ValueError("hunter" + "2")

    with Guard(Home.from_environment()) as guard:
        monkeypatch.setattr(guard.gates, "get", fail)
        ruling = guard.decide(Event("Bash", {"command": "ls"}, cwd=str(project)), can_ask=True)
        record = guard.recorder.ledger.find(ruling.id)
    assert (record.delivered, record.decision.findings[0].reason) == ("deny", "The gate failed with ValueError.")
    assert "hunter2" not in caplog.text


def test_an_embedder_may_pass_arguments_that_are_not_json():
    event = Event("Upload", {"data": b"x"}, cwd="/home/dev/project")
    assert Gate(with_package("modgate.rules.a")).decide(event).effect == "pass"
