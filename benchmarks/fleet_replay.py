"""Whether core decides records again as fast as it takes them in.

Core decides equal facts once, so the answer depends on how many calls are new to it. Each row uploads records of which
a given share have facts that core has not seen. The rest repeat the pack's own test commands.
"""

import argparse
import random
import time

from benchmarks.fleet import databases, report, running
from benchmarks.machine import case_commands
from modgate_adapter.sync.client import DeviceClient, core_address
from modgate_adapter.sync.upload import batches
from modgate_core.protocol import Uploaded
from tests.core.simulated import Simulated

RECORDS = 2000
DEVICES = 10
NEW_SHARES = (0, 0.1, 0.3, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    for name, new_database in databases(parser.parse_args().only):
        with running(new_database(), "--no-replay") as (core, process):
            report(name, rows(core, process))


def rows(core, process):
    chance, devices = random.Random(18), [Simulated(core, f"device-{number}") for number in range(DEVICES)]
    commands = case_commands("pass") * 3 + case_commands("stop")
    usual = devices[0].decide(commands)
    upload(core, process, devices, usual)
    replay(core)  # The evaluators start, and see the usual calls.
    for share in NEW_SHARES:
        new = devices[0].decide(f"{chance.choice(commands)} {share}-{number}" for number in range(int(RECORDS * share)))
        records = new + chance.choices(usual, k=RECORDS - len(new))
        chance.shuffle(records)
        ingest_seconds, replay_seconds = upload(core, process, devices, records), replay(core)
        yield (
            f"{share:.0%} of the calls are new: ingest {RECORDS / ingest_seconds:,.0f} records/s, "
            f"replay {RECORDS / replay_seconds:,.0f} records/s; ratio {ingest_seconds / replay_seconds:.2f}"
        )
    assert not core.devices.alerts()


def upload(core, process, devices, records):
    """Over HTTP, one batch at a time. Returns the seconds that core took."""
    seconds = 0
    for number, device in enumerate(devices):
        client = DeviceClient(core_address(process.url), device.key, core.keys.organisation)
        for batch in batches(device.sign(records[number::DEVICES])):
            start = time.perf_counter()
            assert client.ask(Uploaded, "/v1/device/evidence", "\n".join(batch).encode()).accepted == len(batch)
            seconds += time.perf_counter() - start
    return seconds


def replay(core):
    start = time.perf_counter()
    while core.review.replay_some():
        pass
    assert not core.review.backlog()
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
