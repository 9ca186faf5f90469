"""What one tool call pays, beside the peers and a bare interpreter, interleaved. `--chart FILE` draws it."""

import argparse
import contextlib
import html
import http.client
import json
import os
import random
import shutil
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from benchmarks.machine import BARE, after, case_commands, machine, p99, through_shell, varied
from modgate_adapter.transport import client
from modgate_adapter.transport.command import python_client
from modgate_engine import DiskWorkspace, Event, Gate, Pack

BARE_ROW = "python -S -I -c pass"
PASS_THROUGH = "export function register(on) { on('tool.call', ($, e, next) => next(e)) }"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=260)
    parser.add_argument("--chart", type=Path, default=os.environ.get("CHART"))
    options = parser.parse_args()
    # A daemon that several ways shared would have warmer caches than the one that it is compared with.
    with machine() as plain, machine() as modded, machine() as other, machine() as peers:
        times = measure(ways(plain, modded, other, peers), options.rounds)
        times["modgate, cold start"] = [cold_start(plain) for _ in range(10)]
        plain.modgate("evidence", "verify")
    bare = median(times[BARE_ROW])
    print(f"\n{options.rounds} rounds; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| | Median, ms | 99th percentile, ms | Times the bare interpreter |\n|---|---:|---:|---:|")
    for name, values in times.items():
        print(f"| {name} | {median(values):.1f} | {p99(values):.1f} | {median(values) / bare:.2f} |")
    print()
    for hook in ("before, pass", "after"):
        added = median(times[f"modgate with a mod, {hook}"]) - median(times[f"modgate, {hook}"])
        print(f"The mod adds {added:.2f} ms to `{hook}`: {added / bare:.2f} times the bare interpreter")
    if options.chart:
        options.chart.write_text(chart({name: median(times[name]) for name in CHARTED if name in times}))


def ways(plain, modded, other, peers):
    """Each way takes a passing and a stopped command, and yields its rows' times."""
    add_pass_through_mod(modded)
    python = through_shell([*python_client(), "claude-code", "PreToolUse", other.state, other.home])
    over_http, plain_hook = http_front(other), plain.entry()

    def installed(where, label):
        before_hook, after_hook = where.entry(), where.entry("PostToolUse")

        def way(passing, stopped):
            call = where.payload(passing)
            before = where.timed(before_hook, call)[0]
            afterwards = where.timed(after_hook, after(call))[0]
            yield f"{label}, before, pass", before
            yield f"{label}, after", afterwards
            yield f"{label}, before and after", before + afterwards
            yield f"{label}, before, stop", where.timed(before_hook, where.payload(stopped))[0]

        return way

    def command(where, label, argv):
        def way(passing, stopped):
            yield f"{label}, before, pass", where.timed(argv, where.payload(passing))[0]
            yield f"{label}, before, stop", where.timed(argv, where.payload(stopped))[0]

        return way

    def in_process(label, ask):
        def way(passing, _):
            body = json.dumps(other.payload(passing)).encode()
            start = time.perf_counter()
            ask(body)
            yield label, (time.perf_counter() - start) * 1000

        return way

    found = [
        lambda *_: [(BARE_ROW, plain.timed(BARE, {})[0])],
        installed(plain, "modgate"),
        lambda *_: [("modgate, before, a repeated call", plain.timed(plain_hook, plain.payload("npm test"))[0])],
        installed(modded, "modgate with a mod"),
        command(other, "modgate's Python client", python),
        in_process("no process: the socket, as a plugin pays", lambda body: over_socket(other, body)),
        in_process("no process: HTTP on loopback", over_http),
    ]
    for name, arguments in (("cc-safety-net", ["hook", "--coding-cli"]), ("nah", ["_claude-hook"])):
        if path := shutil.which(name):
            found.append(command(peers, name, through_shell([path, *arguments])))
        else:
            print(f"{name} is not on PATH, and is left out")
    return found + ([opa_eval(peers)] if shutil.which("opa") else [])


def measure(ways, rounds):
    passing, stopped = case_commands("pass"), case_commands("stop")
    times, order = defaultdict(list), random.Random(0)
    for way in ways:  # Warms each way, and fixes the order of the rows.
        for name, _ in way("ls", "cat .env"):
            times[name] = []
    for number in range(rounds):
        for place, way in order.sample(list(enumerate(ways)), len(ways)):
            # Ways that share a daemon are far enough apart in the list that it has forgotten each command's answer.
            turn = number + place * 25
            for name, elapsed in way(varied(passing, turn), varied(stopped, turn)):
                times[name].append(elapsed)
    return times


def cold_start(where):
    where.modgate("daemon", "stop")
    return where.timed(where.entry(), where.payload("git status"))[0]


def add_pass_through_mod(where):
    files = {
        ".claude-plugin/plugin.json": '{"name": "through"}',
        "hooks/hooks.json": '{"modules": ["./register.js"]}',
        "hooks/register.js": PASS_THROUGH,
    }
    write_files(where.home / "through", files)
    where.modgate("mods", "add", where.home / "through")


def opa_eval(where):
    """The same pack on facts made beforehand: it parses no command and signs nothing."""
    gate, pack = Gate(), Pack.default()
    write_files(where.home / "pack", {**pack.modules, "data.json": json.dumps(pack.data)})
    argv = through_shell(["opa", "eval", "--stdin-input", "--bundle", where.home / "pack", "data.modgate.decision"])

    def way(passing, _):
        event = Event("Bash", {"command": passing}, cwd=str(where.project))
        facts = gate.decide(event, DiskWorkspace(event.cwd, str(where.home))).facts
        yield "opa eval on our pack", where.timed(argv, facts)[0]

    return way


def over_socket(where, body):
    with contextlib.chdir("/"):
        request = client.frame(b"hook", [b"claude-code", b"PreToolUse"], body)
        return client.exchange(client.connect(str(where.state)), request)[1]


def http_front(where):
    """What Claude Code's HTTP hook would cost. modgate does not ship it; docs/performance.md says why."""

    class Front(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = over_socket(where, self.rfile.read(int(self.headers["Content-Length"])))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(reply), reply))

    server = HTTPServer(("127.0.0.1", 0), Front)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def ask(body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as connection:
            connection.request("POST", "/", body)
            return connection.getresponse().read()

    return ask


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


CHARTED = (
    *("modgate, after", "modgate, before, pass", "modgate, before, stop", BARE_ROW),
    *("modgate's Python client, before, pass", "opa eval on our pack"),
    *("cc-safety-net, before, pass", "nah, before, pass"),
)


def chart(medians):
    scale, parts = 380 / max(medians.values()), []
    for row, (name, value) in enumerate(sorted(medians.items(), key=lambda item: item[1])):
        y, colour = 44 + row * 28, "#2563eb" if name.startswith("modgate") else "#94a3b8"
        parts += [
            f'<text x="260" y="{y + 14}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="270" y="{y}" width="{value * scale:.1f}" height="20" rx="2" fill="{colour}"/>',
            f'<text x="{276 + value * scale:.1f}" y="{y + 14}">{value:.1f}</text>',
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{56 + 28 * len(medians)}" role="img" '
        'font-family="sans-serif" font-size="13" fill="#0f172a">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        '<text x="270" y="26" font-weight="bold">Whole process, median, in milliseconds</text>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    main()
