"""Core on loopback: how fast evidence comes in, and what a million records cost.

It runs on SQLite, and on PostgreSQL too if `initdb` is on PATH. A million records take about 5 GB of temporary space.
"""

import argparse
import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import sqlalchemy as sa

from benchmarks.machine import case_commands
from modgate_adapter.sync.client import DeviceClient, core_address
from modgate_adapter.sync.upload import batches
from modgate_core.core import Core
from modgate_core.portal.visits import SESSION_COOKIE
from modgate_core.protocol import Uploaded
from modgate_core.services.audit import CONSOLE
from modgate_core.store import tables
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE
from tests.core.servers import CoreProcess, api, postgres_server
from tests.core.simulated import Simulated

SMALL = 10_000
PAGES = ("", "?effect=deny", "?rule=secrets.read", "?host=codex&effect=ask", "?text=git")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    for name, new_database in databases(options.only):
        with running(new_database(), "--no-replay") as small, running(new_database(), "--no-replay") as large:
            report(name, ingest(*small))
            report(name, ingest(*large))
            report(name, growth(small, large, options.records))


def databases(only):
    if only != "postgres":
        yield "SQLite", lambda: None
    if only != "sqlite" and (initdb := shutil.which("initdb")):
        with postgres_server(initdb, fsync=True) as new_database:
            yield "PostgreSQL", new_database
    elif only != "sqlite":
        print("initdb is not on PATH, so PostgreSQL is left out")


@contextlib.contextmanager
def running(database, *options):
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "core"
        with Core(data, database) as core, CoreProcess(data, database, *options) as process:
            yield core, process


def report(database, lines):
    for line in lines:
        print(f"{database}: {line} (load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)", flush=True)


def ingest(core, process):
    """One device uploads over HTTP, one batch at a time. Bare verification of the same bytes runs in between."""
    device = Simulated(core)
    commands = case_commands("pass") * 3 + case_commands("stop")
    records = [record for host in ("claude-code", "codex") for record in device.decide(commands, host)]
    envelopes = device.sign(records[number * 7 % len(records)] for number in range(SMALL))
    client = DeviceClient(core_address(process.url), device.key, core.keys.organisation)
    public_key, bare, served = device.key.public_key(), 0, 0
    for batch in batches(envelopes):
        messages = [dsse.pae(PAYLOAD_TYPE, dsse.unverified_payload(envelope)) for envelope in batch]
        signed = [(device.key.sign(message), message) for message in messages]
        start = time.perf_counter()
        for pair in signed:
            public_key.verify(*pair)
        middle = time.perf_counter()
        assert client.ask(Uploaded, "/v1/device/evidence", "\n".join(batch).encode()).accepted == len(batch)
        bare, served = bare + middle - start, served + time.perf_counter() - middle
    yield (
        f"ingest {SMALL / served:,.0f} records/s of {sum(map(len, envelopes)) // SMALL:,} bytes; "
        f"bare Ed25519 {SMALL / bare:,.0f}/s; ratio {bare / served:.2f}"
    )


def growth(small, large, total):
    """Two cores that began alike, asked in turns."""
    copy_records(large[0], total // SMALL)
    with signed_in(*small) as few, signed_in(*large) as many:
        for page in ("/portal/", *(f"/portal/decisions{query}" for query in PAGES)):
            rounds = [(milliseconds(few, page), milliseconds(many, page)) for _ in range(41)]
            before, after = map(median, zip(*rounds, strict=True))
            yield f"{page}: {before:.1f} ms at {SMALL:,}, {after:.1f} ms at {total:,}; ratio {after / before:.2f}"
        yield f"export at {SMALL:,}: {export(few, small[1])}; at {total:,}: {export(many, large[1])}"


def signed_in(core, process):
    token = core.access.create_token(CONSOLE, "viewer")[1]
    http = api(process.url, token)
    http.cookies.set(SESSION_COOKIE, core.access.sign_in(token, "benchmark"))
    return http


def milliseconds(http, page):
    start = time.perf_counter()
    http.get(page).raise_for_status()
    return (time.perf_counter() - start) * 1000


def export(http, process):
    """The server's resident memory is sampled while it streams."""
    peak, done, size, start = [], threading.Event(), 0, time.perf_counter()

    def sample():
        while not peak or not done.wait(0.2):
            peak.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.process.pid)])))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        with http.stream("GET", "/v1/export.jsonl") as response:
            size = sum(map(len, response.iter_raw()))
    finally:
        done.set()
        sampler.join()
    return f"{size / 2**20:,.0f} MiB in {time.perf_counter() - start:.1f} s, core's peak {max(peak) / 1024:.0f} MiB"


def copy_records(core, copies):
    """Signing a million takes too long, so the first run's rows are copied, each copy an hour older."""
    (first,) = core.database.rows(tables.runs.select())
    for copy in range(1, copies):
        shifts = {"key": tables.record_key(copy, 0), "time": -copy * 3_600_000}
        with core.database.write() as connection:
            connection.execute(tables.runs.insert(), first._asdict() | {"id": first.id + copy})
            for table in tables.RECORD_TABLES:
                columns = [
                    column + sa.literal_column(str(shifts[column.name])) if column.name in shifts else column
                    for column in table.c
                ]
                originals = sa.select(*columns).where(table.c.key < tables.record_key(first.id + 1, 0))
                connection.execute(table.insert().from_select(table.c.keys(), originals))


if __name__ == "__main__":
    main()
