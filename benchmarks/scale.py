"""How cost grows: with rules, with the size of a call, with the ledger, with callers, and with time."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from benchmarks.hook import over_socket, write_files
from benchmarks.machine import case_commands, machine, p99, varied
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder

PASSING = case_commands("pass")
RULE = """
deny contains {{"id": "acme.rule{0}", "reason": "Use the pipeline."}} if {{
	some c in input.commands
	c.name == "tool{0}"
	"--context=prod" in c.args
}}
"""
SLOW_RULE = """package modgate.rules.slow

deny contains {"id": "acme.slow", "reason": "Never reached."} if {
	some command in input.commands
	command.name == "slow"
	some a in numbers.range(1, 1000)
	some b in numbers.range(1, 1000)
	a + b < 0
}
"""
SLOW_MOD = {
    ".claude-plugin/plugin.json": '{"name": "slow"}',
    "hooks/hooks.json": '{"modules": ["./register.js"]}',
    "hooks/register.js": """export function register(on) {
  on('tool.call', { command: 'slow' }, ($, e, next) => {
    for (const end = Date.now() + 2000; Date.now() < end; );
    return next(e)
  })
}""",
}


def interleaved(calls, rounds):
    """The median of each call, after one to warm it."""
    times = [[call(number) for call in calls] for number in range(rounds + 1)][1:]
    return [median(column) for column in zip(*times, strict=True)]


def hook_on(where, command=None):
    entry = where.entry()
    return lambda number: where.timed(entry, where.payload(command or varied(PASSING, number)))[0]


def compare(label, small, large):
    print(f"| {label} | {small:.1f} | {large:.1f} | {large / small:.2f} |", flush=True)


def more_rules():
    with machine() as plain, machine() as ruled:
        rules = "package modgate.rules.acme\n" + "".join(RULE.format(number) for number in range(400))
        write_files(ruled.state / "policy", {"acme.rego": rules})
        assert b"acme.rule399" in ruled.timed(ruled.entry(), ruled.payload("tool399 --context=prod"))[1]
        compare("400 more rules, ms", *interleaved([hook_on(plain), hook_on(ruled)], 130))


def larger_calls():
    shapes = {
        "100, then 1,000 arguments": lambda n: "rm -f " + " ".join(f"build/{i}.o" for i in range(100 * n)),
        "100, then 1,000 commands": lambda n: "; ".join(f"wc -l src/module{i}.py" for i in range(100 * n)),
        "100 KB, then 1 MB of heredoc": lambda n: "cat > notes.txt <<'EOF'\n" + "some notes\n" * 9091 * n + "EOF",
    }
    with machine() as where:
        for label, shape in shapes.items():
            assert where.timed(where.entry(), where.payload(shape(10)))[1] == b"{}\n", label
            compare(f"{label}, ms", *interleaved([hook_on(where, shape(1)), hook_on(where, shape(10))], 9))


def long_ledger(records=1_000_000):
    def log_on(where, *filters):
        return lambda _: where.timed([sys.executable, "-m", "modgate_adapter", "log", *filters], {})[0]

    with machine() as short, machine() as long:
        fill(short, 1000)
        fill(long, records)
        label = f"1,000, then {records:,} records"
        compare(f"{label}: a decision, ms", *interleaved([hook_on(short), hook_on(long)], 130))
        compare(f"{label}: `log`, ms", *interleaved([log_on(short), log_on(long)], 9))
        rare = ("--effect", "deny", "--rule", "secrets.read")
        compare(f"{label}: `log` of one early deny, ms", *interleaved([log_on(short, *rare), log_on(long, *rare)], 9))
        compare(f"{label}: `evidence verify`, peak MB", verify_megabytes(short), verify_megabytes(long))


def fill(where, records):
    """Real, signed records: copies of one pass, after one deny."""
    for command in ("cat .env", "git status --short"):
        where.timed(where.entry(), where.payload(command))
    with Recorder(Home(where.state, where.home)) as recorder:
        with recorder.ledger.open() as chain:
            record = next(chain.newest())
        for _ in range(records - 2):
            recorder.append(record)


def verify_megabytes(where):
    """Read from a fresh parent, since a child's peak starts from its parent's."""
    probe = "import resource as r, subprocess as s, sys; s.check_output(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    argv = [sys.executable, "-c", probe, sys.executable, "-m", "modgate_adapter", "evidence", "verify"]
    return int(subprocess.check_output(argv, env=where.env)) / (2**20 if sys.platform == "darwin" else 1024)


def sixteen_agents():
    with machine() as by_rule, machine() as by_mod:
        write_files(by_rule.state / "policy", {"slow.rego": SLOW_RULE})
        write_files(by_mod.home / "slow", SLOW_MOD)
        by_mod.modgate("mods", "add", by_mod.home / "slow")
        for label, where in (("call", by_rule), ("mod", by_mod)):
            crowd(where, "ls")
            (calm, _), (beside, slow) = crowd(where, "ls"), crowd(where, "slow")
            name = f"15 agents, then beside a slow {label} ({slow / 1000:.0f} s)"
            compare(f"{name}: median, ms", median(calm), median(beside))
            compare(f"{name}: 99th percentile, ms", p99(calm), p99(beside))
            compare(f"{name}: worst, ms", max(calm), max(beside))


def crowd(where, sixteenth):
    """The times of 15 agents that each call four times a second, while another repeats `sixteenth`; and its worst."""
    entry, done = where.entry(), threading.Event()

    def agent(number):
        times = []
        time.sleep(number / 60)
        for call in range(40):
            times.append(where.timed(entry, where.payload(varied(PASSING, number * 40 + call), f"agent{number}"))[0])
            time.sleep(0.25)
        return times

    def other():
        worst = 0
        while not done.wait(0.25):
            start = time.perf_counter()
            where.run(entry, json.dumps(where.payload(sixteenth, "other")).encode())
            worst = max(worst, (time.perf_counter() - start) * 1000)
        return worst

    with ThreadPoolExecutor(16) as pool:
        slow = pool.submit(other)
        try:
            times = [elapsed for times in pool.map(agent, range(15)) for elapsed in times]
        finally:
            done.set()
        return times, slow.result()


def many_calls(calls=100_000):
    commands = PASSING + case_commands("stop")

    def megabytes_after(where, count):
        for number in range(count):
            over_socket(where, json.dumps(where.payload(varied(commands, number))).encode())
        time.sleep(35)  # Spare evaluators end after 30 idle seconds.
        return where.daemon_megabytes()

    with machine() as where:
        hook_on(where)(0)
        warm = megabytes_after(where, 2000)
        compare(
            f"Idle daemon and evaluator after 2,000, then {calls:,} more calls, MB", warm, megabytes_after(where, calls)
        )


if __name__ == "__main__":
    print(f"\nLoad average {os.getloadavg()[0]:.1f}\n\n| | First | Second | Ratio |\n|---|---:|---:|---:|")
    for benchmark in (more_rules, larger_calls, sixteen_agents, long_ledger, many_calls):
        if benchmark.__name__ in sys.argv or not sys.argv[1:]:
            benchmark()
