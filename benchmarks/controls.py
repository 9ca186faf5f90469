"""What long lists in controls.toml cost a decision: `python -m benchmarks.controls`. No command is run."""

import json
import statistics
import time

from modgate_engine import Event, Gate, Pack, StaticWorkspace

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project", "feature/refunds")
ROUNDS = 200
CALLS = {
    "names no target": "git status && pytest -q tests",
    "allowed host": "curl -sS https://api.team7.acme.dev/v1/health",
    "allowed packages": "npm install lodash react",
    "stopped host": "curl -sS https://evil.example/v1/health",
    "denied package": "npm install lodash bad-package-6",
}


def controls(size):
    """Half of the hosts and a tenth of the packages have a wildcard."""
    hosts = [f"*.team{n}.acme.dev" if n % 2 else f"host{n}.example.com" for n in range(size - 1)]
    packages = [f"npm:bad-package-{n}" if n % 10 else f"npm:@bad-scope-{n}/*" for n in range(size)]
    allowed = json.dumps([*hosts, "registry.npmjs.org"])
    return f"[network]\nallow = {allowed}\n[packages]\ndeny = {json.dumps(packages)}\n"


def cpu_seconds(work, *args):
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def main():
    gates = {"none": Gate()}
    for size in (10, 10_000):
        start = time.process_time()
        gates[size] = Gate(Pack.of({"controls.toml": controls(size)}).with_default())
        print(f"Lists of {size} hosts and {size} packages load in {time.process_time() - start:.2f} s.")
    print(f"Median CPU time of {ROUNDS} decisions with the default pack, taken in turns.")
    for name, command in CALLS.items():
        # No two calls have the same facts, or the gate would answer from its memory.
        events = [Event("Bash", {"command": f"{command} && ls d{n}"}, cwd=WORKSPACE.root) for n in range(ROUNDS)]
        rounds = [[cpu_seconds(gate.decide, event, WORKSPACE) for gate in gates.values()] for event in events]
        none, short, long = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
        print(
            f"{name:17} {gates[10_000].decide(events[0], WORKSPACE).effect:5} no controls {none:.2f} ms,"
            f" 10 entries {short:.2f} ms, 10,000 entries {long:.2f} ms:"
            f" {long / short:.2f} of short lists, {long / none:.2f} of none"
        )


if __name__ == "__main__":
    main()
