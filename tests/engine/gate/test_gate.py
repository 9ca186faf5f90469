import json
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import modgate_engine
from modgate_engine import Event, Gate, Pack, PolicyError, StaticWorkspace
from modgate_engine.gate import contained
from modgate_engine.gate.child import CALLS_BEFORE_WARMING
from modgate_engine.gate.contained import ContainedGate, compile_apart
from tests.engine.gate.rules import SPINNING_RULE, rule

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project")


def decide(gate, command):
    return gate.decide(Event("Bash", {"command": command}, cwd=WORKSPACE.root), WORKSPACE)


def pack(data=None, **modules):
    return Pack.of({f"{name}.rego": text for name, text in modules.items()} | {"data.json": json.dumps(data or {})})


def test_every_public_name_is_there():
    assert all(getattr(modgate_engine, name).__name__ == name for name in modgate_engine.__all__)


def test_the_strictest_finding_of_any_layer_wins():
    gate = Gate(pack(a=rule("a", "warn")), pack(b=rule("b", "ask")), pack(c=rule("c.nested", "deny")))
    decision = decide(gate, "sudo kubectl get pods")
    assert [finding.id for finding in decision.findings] == ["acme.c.nested", "acme.b", "acme.a"]
    assert (decision.effect, decide(gate, "ls").effect) == ("deny", "pass")


def test_a_later_layer_cannot_loosen_an_earlier_one():
    loosening = pack({"modes": {"acme.*": "off"}}, a=rule("a", "warn"))
    assert decide(Gate(pack(a=rule("a")), loosening, loosening), "kubectl").effect == "deny"


def test_each_layer_sees_only_its_own_patterns():
    module = 'package modgate.rules.p\n\nask contains {"id": "p.hit", "reason": "Hit."} if "hit" in input.matches\n'
    layers = [pack({"patterns": {"hit": {"on": "command", "regex": regex}}}, p=module) for regex in ("(?i)ONE", "two")]
    assert [layer.matches for layer in decide(Gate(*layers), "echo one").layers] == [("hit",), ()]


@pytest.mark.parametrize(
    ("data", "effect", "shown"),
    [
        ({}, "deny", ["deny"]),
        ({"modes": {"acme.a": "ask"}}, "ask", ["ask"]),
        ({"modes": {"acme.*": "warn"}}, "pass", ["warn"]),
        ({"modes": {"acme.*": "off", "acme.a": "enforce"}}, "deny", ["deny"]),
        ({"modes": {"acme.a": "approve"}}, "ask", ["ask"]),
        ({"modes": {"acme.a": "shadow"}}, "pass", []),
        ({"profiles": {"relaxed": {"acme.a": "off"}}, "profile": "relaxed"}, "pass", []),
        ({"profiles": {"default": {"acme.a": "off"}}, "modes": {"acme.*": "ask"}}, "ask", ["ask"]),
    ],
)
def test_modes_give_the_same_decision_here_and_in_stock_opa(data, effect, shown, tmp_path, program):
    base = pack(data, a=rule("a"))
    decision = decide(Gate(base), "kubectl")
    assert (decision.effect, [finding.effect for finding in decision.findings]) == (effect, shown)
    assert [finding.effect for finding in decision.layers[0].findings] == ["deny"]

    for name, text in {**base.modules, "data.json": json.dumps(base.data)}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [program("opa"), "eval", "--stdin-input", "--format=raw", "--bundle", tmp_path, "data.modgate.decision"]
    theirs = json.loads(subprocess.check_output(command, input=json.dumps(decision.facts), text=True))
    assert (theirs["effect"], [finding["effect"] for finding in theirs["findings"]]) == (effect, shown)


def test_a_mistake_is_reported_with_file_and_line():
    with pytest.raises(PolicyError, match=r"acme\.rego:5"):
        compile_apart(pack(acme=rule("a").replace('== "kubectl"', '== = "kubectl"')))


def test_an_unknown_profile_is_refused():
    with pytest.raises(PolicyError, match="no profile 'lax'"):
        Gate(profile="lax")


def test_a_rule_that_fails_at_run_time_denies():
    module = rule("a").replace('c.name == "kubectl"', "to_number(c.name) > 1")
    decision = decide(Gate(pack(a=module)), "ls")
    assert (decision.effect, decision.findings[0].id) == ("deny", "gate.failure")


def test_a_wrongly_typed_call_is_denied_with_its_cause():
    decision = decide(Gate(), ["ls"])
    assert decision.effect == "deny"
    assert "command" in decision.findings[0].reason


def test_files_as_people_save_them_make_the_same_pack(tmp_path):
    (tmp_path / "a.rego").write_bytes(b"\xef\xbb\xbf" + rule("a").replace("\n", "\r\n").encode())
    (tmp_path / ".a.rego.swp").write_bytes(b"\xff")
    assert Pack.load(tmp_path).digest == pack(a=rule("a")).digest
    (tmp_path / "a.rego").rename(tmp_path / "A.REGO")
    assert decide(Gate(Pack.load(tmp_path)), "kubectl").effect == "deny"


def test_threads_get_their_own_decisions():
    gate, commands = Gate(pack(a=rule("a"))), ["kubectl", "ls"] * 500
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda command: decide(gate, command).effect, commands)) == ["deny", "pass"] * 500


def test_a_hang_is_denied_at_its_deadline_and_other_calls_are_decided_meanwhile():
    with ContainedGate(pack(slow=SPINNING_RULE), deadline=5) as gate:
        slow = []
        thread = threading.Thread(target=lambda: slow.append(decide(gate, "spin")))
        thread.start()
        others = []
        while thread.is_alive():
            others.append(decide(gate, "ls").effect)
            thread.join(0.05)
        assert "took more than 5 s" in slow[0].findings[0].reason
        assert set(others) == {"pass"}
        assert len(others) > 2


def test_the_embedding_example_runs_cleanly():
    done = subprocess.run(
        [sys.executable, Path(__file__).parents[3] / "examples/embed.py"], capture_output=True, text=True
    )
    assert (done.stdout.splitlines(), done.stderr) == (["pass", "deny secrets.read", "deny acme.prod-cluster"], "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_an_evaluator_does_not_grow_with_its_decisions():
    with ContainedGate(Pack.default()) as gate:
        memory = Path(f"/proc/{gate._idle[0]._process.pid}/statm")

        def megabytes_after(calls):
            assert {decide(gate, "cat .env").effect for _ in range(calls)} == {"deny"}
            return int(memory.read_text().split()[1]) * resource.getpagesize() / 2**20

        warm = megabytes_after(CALLS_BEFORE_WARMING + 50)
        assert megabytes_after(300) - warm < 5


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("first", ["pass", "import re2"])
def test_an_embedded_gate_does_not_grow_with_its_decisions(first):
    script = f"""
{first}
import pathlib, resource
from modgate_engine import Event, Gate, StaticWorkspace

gate, workspace = Gate(), StaticWorkspace("/home/dev", "/home/dev/project")
for calls in (50, 300):
    for _ in range(calls):
        assert gate.decide(Event("Bash", dict(command="cat .env"), cwd=workspace.root), workspace).effect == "deny"
    print(int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20)
"""
    warm, later = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert later - warm < 2


def test_the_public_contained_gate_refuses_a_pack_that_would_go_wrong():
    unsafe = Pack.of({"bad.rego": rule("bad").replace('c.name == "kubectl"', 'net.cidr_contains("::/0", c.name)')})
    with pytest.raises(PolicyError, match=r"bad\.rego:5"):
        modgate_engine.ContainedGate(user=unsafe)


def test_a_crowd_of_quick_calls_starts_no_more_evaluators_than_there_are_cores(monkeypatch):
    monkeypatch.setattr(contained, "_CORES", 2)
    monkeypatch.setattr(contained, "SLOW_SECONDS", 0.0001)
    monkeypatch.setattr(contained, "STUCK_SECONDS", 600)
    with ContainedGate(pack(a=rule("a")), check=False) as gate, ThreadPoolExecutor(16) as pool:

        def call_until_a_spare_is_up(_):
            while decide(gate, "kubectl").effect == "deny" and (gate._starting or gate._children < 2):
                pass
            return {decide(gate, "kubectl").effect for _ in range(20)}

        assert list(pool.map(call_until_a_spare_is_up, range(16))) == [{"deny"}] * 16
        assert gate._children == 2


def test_an_evaluator_that_has_ended_is_replaced_before_a_call_needs_it():
    with ContainedGate(pack(a=rule("a")), check=False) as gate:
        gate._idle[0].kill()
        gate.trim()
        with gate._changed:
            assert gate._changed.wait_for(lambda: gate._idle, 60)
        assert [child.is_alive() for child in gate._idle] == [True]


def test_a_waiting_call_waits_for_one_step_of_warming_up_only():
    script = """
from modgate_engine.gate import child

service, turns = child._Service(), 0
while not service.is_warm("decide"):
    service.warm_up("decide", is_called=lambda: True)
    turns += 1
print(turns == len(child._FIRST_OF_THEIR_KIND))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"True\n"


def test_warming_up_leaves_no_parser_for_a_call_to_load():
    script = """
import sys
from modgate_engine.gate import child

child._Service().warm_up("decide", is_called=lambda: False)
loaded = set(sys.modules)
for command in ("mysql -e 'update a set b = 1'", "helm uninstall a", "python3 -c 'import os'", "node -p 1"):
    child._read(command)
print(sorted(set(sys.modules) - loaded), {"sqlglot", "yaml", "tree_sitter_python"} <= loaded)
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[] True\n"
