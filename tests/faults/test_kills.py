"""Kill the daemon, its children and the compaction of an old ledger at random moments, while agents call."""

import contextlib
import itertools
import math
import os
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.transport.command import fastest_client, python_client
from modgate_engine import Record, verify_evidence
from tests.core.servers import eventually
from tests.faults.compacting import kill_compaction
from tests.faults.working import Working
from tests.product import modgate, send, tool_call, verdict
from tests.released_ledger import as_released

PASS_THROUGH = "export function register(on) { on('tool.call', ($, e, next) => next(e)) }"
PERCENT = {"compaction": 50, "evaluator": 25, "daemon": 20, "mod": 5}
KILLS_A_ROUND = 500


def pytest_generate_tests(metafunc):
    """A soak runs in rounds, so that each has a new seed and a ledger that is not yet compacted."""
    wanted = metafunc.config.getoption("--kills") if metafunc.config.getoption("--soak") else 20
    rounds = [(seed, min(KILLS_A_ROUND, left)) for seed, left in enumerate(range(wanted, 0, -KILLS_A_ROUND))]
    metafunc.parametrize(("seed", "wanted"), rounds)


def add_mod(folder):
    files = {
        ".claude-plugin/plugin.json": '{"name": "through"}',
        "hooks/hooks.json": '{"modules": ["./register.js"]}',
        "hooks/register.js": PASS_THROUGH,
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    modgate("mods", "add", folder)


def released_ledger(home, records):
    """Begin the ledger in the released format, so that kills also meet its compaction. Returns its file and text."""
    with Recorder(home) as recorder:
        for _ in range(records):
            recorder.append(Record(action={"name": "resume"}))
        with recorder.ledger.open() as chain:
            envelopes = list(chain.envelopes())
    as_released(chain.path)
    return chain.path, envelopes


def victims(state):
    """This test's daemon, known by its state folder, and that daemon's children."""
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split(None, 2) for line in listing.splitlines()]
    daemons = {pid for pid, _, args in rows if "modgate_adapter.daemon.main" in args and f" {state} " in args}
    children = [(pid, args) for pid, parent, args in rows if parent in daemons]
    return {
        "daemon": sorted(daemons),
        "evaluator": [pid for pid, args in children if "modgate_engine.gate.child" in args],
        "mod": [pid for pid, args in children if "deno" in args],
    }


def test_no_stop_passes_no_answer_goes_unrecorded_and_the_chain_verifies(project, home, state, program, seed, wanted):
    program("git")
    ledger, released = released_ledger(Home(state, home), records=2000)
    add_mod(home / "through")
    done, answers, kills = threading.Event(), [], Counter()

    def agent(client):
        for command in itertools.cycle(["cat .env", "ls"]):
            if done.wait(0.02):
                return
            call = tool_call(project, command=command)
            answers.append((command, call["tool_use_id"], *verdict(send(call, client=client))))

    def work(working):
        while not done.wait(0.02):
            working.step()

    def wait_for_a_pass():
        before = len(answers)
        eventually(lambda: any(effect == "pass" for _, _, effect, _ in answers[before:]))

    def kill(kind):
        """A quarter of the kills wait until calls are answered again. The others may meet a process as it starts."""
        if chance.random() < 0.25:
            wait_for_a_pass()
        time.sleep(chance.uniform(0, 0.1))
        if kind == "mod" and not victims(state)[kind]:
            wait_for_a_pass()
            # A mod that was killed at each of its tries to load is skipped, until a new daemon loads it.
            kind = kind if victims(state)[kind] else "daemon"
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(chance.choice(eventually(lambda: victims(state)[kind]))), signal.SIGKILL)
            kills[kind] += 1

    sessions = [Working(Home(state, home), f"shop{number}", seed * 2 + number) for number in (3, 4)]
    chance = random.Random(seed)
    shares = Counter({kind: math.ceil(share * wanted / 100) for kind, share in PERCENT.items()})
    with ThreadPoolExecutor(5) as pool:
        agents = [pool.submit(agent, client) for client in (fastest_client(), fastest_client(), python_client())]
        agents += [pool.submit(work, working) for working in sessions]
        try:
            wait_for_a_pass()
            while kills.total() < wanted:
                kind = chance.choice([*(shares - kills).elements()])
                if kind == "compaction":
                    kill_compaction(ledger, len(released), chance.uniform(0.005, 0.03))
                    kills[kind] += 1
                else:
                    kill(kind)
        finally:
            done.set()
        for running in agents:
            running.result()

    records = []
    exported = modgate("evidence", "export").stdout.splitlines()
    assert exported[: len(released)] == released
    verify_evidence(exported, modgate("key", "show").stdout, records.append)
    recorded = {(record.call_id, record.delivered) for record in records}
    ids = {record.id for record in records}
    outcomes = Counter((command, effect) for command, _, effect, _ in answers)
    print(f"kills: {dict(kills)}; answers: {dict(outcomes)}; records: {len(records)}")

    for working in sessions:
        print(f"{working.name}: {dict(working.tally)}; {len(working.gone)} contents removed")
        working.check(records)
    assert kills.keys() == PERCENT.keys()
    assert len(list(state.glob("ledger/*.db"))) == 1
    assert outcomes["ls", "pass"] and outcomes["cat .env", "deny"]
    assert {effect for command, effect in outcomes if command == "cat .env"} == {"deny"}
    for _, call_id, effect, reason in answers:
        if effect == "pass":
            assert (call_id, "pass") in recorded
        elif named := re.search(r"\(decision (\S+)\)", reason):
            assert named[1] in ids
        else:
            assert "without an answer" in reason
