"""How long a published rule takes to reach every device of a fleet.

Core, the database and the simulated devices all share this machine, which real devices would not. So a fleet is
timed twice: with every simulated device verifying the bundle for itself, and with that work done once for all of them.
One real daemon in the fleet does everything, and its first deny is timed too.
"""

import argparse
import asyncio
import contextlib
import itertools
import resource
import tempfile
import time
from pathlib import Path
from statistics import median

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.fleet import databases, report
from benchmarks.fleet_devices import Polling, Verifier, enrol_many
from benchmarks.machine import machine
from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.servers import CoreProcess, api, eventually
from tests.core.simulated import rule

JOINING_AT_ONCE = 100
MOST_THAT_VERIFY = 1000
"""A larger fleet whose devices each verify would only time the process that simulates them."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--replicas", type=int, default=1, help="more than one needs --only postgres")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (options.devices + 2000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for name, new_database in databases(options.only):
        report(name, publishing(new_database(), options.devices, options.replicas))


def publishing(database, count, replicas):
    """From the moment that core, having checked and tested a pack, signs it, until each device holds it."""
    with contextlib.ExitStack() as stack:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "core"
        core = stack.enter_context(Core(data, database))
        processes = [stack.enter_context(CoreProcess(data, database)) for _ in range(replicas)]
        token = core.access.create_token(CONSOLE, "admin")[1]
        admins = [stack.enter_context(api(process.url, token)) for process in processes]
        verifier, ports = Verifier(core), itertools.cycle(process.port for process in processes)
        devices = [Polling(key, verifier, next(ports)) for key in enrol_many(core, count - 1)]
        real = stack.enter_context(machine())
        real.modgate("enroll", processes[0].url, "--token", core.access.create_token(CONSOLE, "enroll")[1])
        programs = (f"tool{number}" for number in itertools.count())

        following = []

        def is_waiting():
            """In a large fleet, some devices are always between one poll and the next."""
            for task in following:
                if task.done():
                    task.result()
            return metric(admins, "modgate_long_polls") >= 0.99 * count

        def settle():
            eventually(lambda: is_waiting() or time.sleep(1), seconds=600)
            time.sleep(2)

        def publish(shared):
            settle()
            program, verifier.is_shared = next(programs), shared
            admins[0].post("/v1/groups/default/revisions", json={"source": {"files": {"a.rego": rule(program)}}})
            while b"acme.prod-cluster" not in real.timed(real.entry(), real.payload(f"{program} now"))[1]:
                time.sleep(0.25)
            enforced, revision = time.time(), core.policies.revision("default")
            eventually(lambda: all(device.serial[1] == revision.number for device in devices), seconds=600)
            signed = revision.created.timestamp()
            return max(device.swapped for device in devices) - signed, enforced - signed

        def measure():
            settle()
            for shared, rounds in [(False, 1)] * (count <= MOST_THAT_VERIFY) + [(True, 3)]:
                cores_time, own_time = metric(admins, "process_cpu_seconds_total"), time.process_time()
                last, daemon = zip(*(publish(shared) for _ in range(rounds)), strict=True)
                settle()
                spent = metric(admins, "process_cpu_seconds_total") - cores_time, time.process_time() - own_time
                by_core, by_devices = (1000 * seconds / rounds / count for seconds in spent)
                verified = "once" if shared else "by each"
                yield (
                    f"{count:,} devices on {replicas} replica(s), the bundle verified {verified}, median (worst) of "
                    f"{rounds}: the last device {spread(last)}, the real daemon's first deny {spread(daemon)}; "
                    f"processor time a device: core {by_core:.2f} ms, the device {by_devices:.2f} ms, "
                    f"ratio {by_core / by_devices:.2f}"
                )

        async def run():
            try:
                for first in range(0, len(devices), JOINING_AT_ONCE):
                    joining = devices[first : first + JOINING_AT_ONCE]
                    await asyncio.gather(*(device.join() for device in joining))
                    following.extend(asyncio.create_task(device.follow()) for device in joining)
                return await asyncio.to_thread(list, measure())
            finally:
                for task in following:
                    task.cancel()

        return asyncio.run(run())


def metric(admins, name):
    """The sum over the replicas."""
    families = (family for http in admins for family in text_string_to_metric_families(http.get("/metrics").text))
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def spread(seconds):
    return f"{median(seconds):.2f} s ({max(seconds):.2f})"


if __name__ == "__main__":
    main()
