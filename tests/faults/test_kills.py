"""Kill the daemon and its children at random moments while agents call."""

import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from modgate_adapter.client.command import fastest_client, python_client
from modgate_engine import verify_evidence
from tests.product import modgate, send, tool_call, verdict

PASS_THROUGH = "export function register(on) { on('tool.call', ($, e, next) => next(e)) }"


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


def victims(state):
    """This test's daemon, known by its state folder, and that daemon's children."""
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split(None, 2) for line in listing.splitlines()]
    daemons = {pid for pid, _, args in rows if "modgate_adapter.daemon.main" in args and f" {state} " in args}
    children = [(pid, args) for pid, parent, args in rows if parent in daemons]
    return {
        "daemon": sorted(daemons),
        "evaluator": [pid for pid, args in children if "modgate_engine.child" in args],
        "mod": [pid for pid, args in children if "deno" in args],
    }


def test_no_stop_passes_no_answer_goes_unrecorded_and_the_chain_verifies(project, home, state, soak):
    add_mod(home / "through")
    done, answers, kills = threading.Event(), [], Counter()

    def agent(client):
        for command in itertools.cycle(["cat .env", "ls"]):
            if done.wait(0.02):
                return
            call = tool_call(project, command=command)
            answers.append((command, call["tool_use_id"], *verdict(send(call, client=client))))

    chance, give_up = random.Random(8), time.monotonic() + (3600 if soak else 240)
    kinds = itertools.islice(itertools.cycle(["evaluator", "mod", "daemon"]), 1050 if soak else 12)
    with ThreadPoolExecutor(3) as pool:
        agents = [pool.submit(agent, client) for client in (fastest_client(), fastest_client(), python_client())]
        try:
            for kind in kinds:
                while not (found := victims(state)[kind]):
                    assert time.monotonic() < give_up, f"no {kind} came up"
                    time.sleep(0.05)
                time.sleep(chance.uniform(0, 0.6))
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(chance.choice(victims(state)[kind] or found)), signal.SIGKILL)
                    kills[kind] += 1
        finally:
            done.set()
        for running in agents:
            running.result()

    records = []
    verify_evidence(modgate("evidence", "export").stdout.splitlines(), modgate("key", "show").stdout, records.append)
    recorded = {(record.call_id, record.delivered) for record in records}
    ids = {record.id for record in records}
    outcomes = Counter((command, effect) for command, _, effect, _ in answers)
    print(f"kills: {dict(kills)}; answers: {dict(outcomes)}; records: {len(records)}")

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
