"""What a record takes on the device's disk, indexes included, beside the envelope that is exported."""

import json
import uuid

from benchmarks.hook import over_socket
from benchmarks.machine import case_commands, machine, varied
from modgate_engine.evidence.ledger import Ledger


def sizes(commands):
    """Bytes on disk for each record, and bytes exported for each."""
    with machine() as where:
        ledger, session = Ledger(where.state / "ledger"), str(uuid.uuid4())

        def run(some):
            where.timed(where.entry(), where.payload("true"))
            for command in some:
                over_socket(where, json.dumps(where.payload(command, session)).encode())
            where.modgate("daemon", "stop")
            with ledger.open() as chain:
                chain.checkpoint()
                return chain.count(), chain.path.stat().st_size, sum(map(len, chain.envelopes()))

        empty, full = run([]), run(commands)
        records, stored, exported = (late - early for early, late in zip(empty, full, strict=True))
        return stored / (records - 1), exported / (records - 1)


def many_paths(number):
    return "rm -f " + " ".join(f"build/{uuid.uuid4().hex[:8]}/part{number}_{index}.o" for index in range(1000))


if __name__ == "__main__":
    commands = case_commands("pass") * 9 + case_commands("stop")
    usual = [varied(commands, number) for number in range(len(commands))]
    print("\n| Record | Exported, bytes | On disk, bytes | Ratio |\n|---|---:|---:|---:|")
    for label, measured in (
        ("A call; one in ten is stopped", sizes(usual)),
        ("A call with 1,000 paths", sizes([many_paths(number) for number in range(20)])),
    ):
        print(f"| {label} | {measured[1]:,.0f} | {measured[0]:,.0f} | {measured[0] / measured[1]:.2f} |")
