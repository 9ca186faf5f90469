"""Whatever reaches the daemon's socket, its pipes or a host's decoder gets a refusal, and the daemon goes on."""

import contextlib
import json
import os
import random
import re
import socket

import pytest

from modgate_adapter.transport import client
from tests.product import decide, modgate_json, tool_call

ODD_VALUES = [None, True, -1, 1e308, 10**30, "", "\0", "\ud800", "x" * 70_000, [], [[]], {}, {"": {}}, float("nan")]


@pytest.fixture
def rounds(soak):
    return range(20_000 if soak else 300)


def mutated(chance, data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 1, 8, 500])] = chance.choice(
            [b"", chance.randbytes(3), b"9" * 9, b"\n", b"\0"]
        )
    return bytes(data)


def with_an_odd_value(chance, value):
    if not isinstance(value, dict) or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    key = chance.choice([*value, "tool_input"] if "tool_input" in value else list(value))
    return value | {key: with_an_odd_value(chance, value[key])}


@contextlib.contextmanager
def survives(project, state):
    decide("ls", project)
    pid = (state / "run/pid").read_text()
    with contextlib.chdir("/"):
        yield
    assert "secrets.read" in decide("cat .env", project)[1]
    assert (state / "run/pid").read_text() == pid
    assert (state / "daemon.log").read_text() == ""
    assert modgate_json("evidence", "verify")["ok"]


def test_hook_payloads(project, state, rounds):
    chance = random.Random(1)
    calls = [
        tool_call(project, command="cat .env"),
        tool_call(project, "Edit", file_path=".env", old_string="a", new_string="b"),
        tool_call(project, "WebFetch", url="https://example.com/a?b=c", prompt="Summarise"),
        tool_call(project, "Grep", pattern="key", path=".", glob="*.py"),
        tool_call(project, "mcp__db__query", sql="select 1", rows=3),
    ]
    with survives(project, state):
        for _ in rounds:
            call = chance.choice(calls)
            bodies = [mutated(chance, json.dumps(call).encode()), json.dumps(with_an_odd_value(chance, call)).encode()]
            for body in bodies:
                request = client.frame(b"hook", [b"claude-code", b"PreToolUse"], body)
                status, out, err = client.exchange(client.connect(str(state)), request)
                assert b"failed with" not in out + err, body[:500]
                assert (status == 2 and err) or (status == 0 and isinstance(json.loads(out), dict)), body[:500]


def answer_to(sent, state):
    """Empty if the daemon hangs up, as it does on a request that is cut short."""
    with contextlib.closing(client.connect(str(state))) as connection:
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(65536)


def test_the_socket_protocol(project, state, rounds):
    chance = random.Random(2)
    request = client.frame(
        b"hook", [b"claude-code", b"PreToolUse"], json.dumps(tool_call(project, command="ls")).encode()
    )
    header, _, rest = request.partition(b"\n")
    build, _, rest = rest.partition(b"\0")
    with survives(project, state):
        for _ in rounds:
            # Another build is no fault: it asks the daemon to make way.
            sent = chance.choice(
                [mutated(chance, header + b"\n"), b"%b\n%b\0%b" % (header, build, mutated(chance, rest))]
            )
            assert re.match(rb"\.*(?:[02] \d+ \d+\n|$)", answer_to(sent, state)), sent
        status, _, err = client.exchange(client.connect(str(state)), b"hook 1 999999999\n")
        assert (status, b"size limit" in err) == (2, True)
        status, _, err = client.exchange(client.connect(str(state)), b"hook 3 0\n" + build[:3])
        assert (status, b"names no host" in err) == (2, True)


def test_the_pipes(project, state, rounds):
    chance, written = random.Random(3), 0
    request = b"1\0/nowhere/hook.sh\0claude-code\0PreToolUse\0-\0{}\0export A='b'\n\0"
    with survives(project, state):
        while written < len(rounds):
            try:
                # Opened both ways, a pipe takes the bytes even while the daemon is closing it.
                pipe = os.open(state / f"run/slots/{chance.randrange(1, 32)}.in", os.O_RDWR | os.O_NONBLOCK)
            except FileNotFoundError:
                continue  # The slot is being made anew.
            with open(pipe, "wb", buffering=0) as file:
                written += bool(file.write(mutated(chance, request)))
