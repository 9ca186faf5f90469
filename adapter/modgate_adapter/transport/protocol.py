"""The daemon's side of the socket protocol, which `modgate_adapter.transport.client` describes."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from modgate_adapter.transport.client import MAX_PAYLOAD_BYTES, Reply
from modgate_engine.errors import InputError

MAX_FIELD_BYTES = 8 * 2**20
HEARTBEAT = b"."

_HEADER = re.compile(rb"([a-z]{1,16}) (\d{1,9}) (\d{1,9})\n")


@dataclass(frozen=True)
class Request:
    verb: str
    build: bytes
    fields: list[str]
    body: bytes
    environment: Sequence[str] | None = None
    """The caller's, where its fields do not hold it."""
    is_waiting: Callable[[], bool] = lambda: True
    """Tells the client that we are still at work, and finds out whether it is still there."""


def rank(build: bytes) -> tuple[int, ...]:
    """Orders the installs that share a state folder, so that they do not keep replacing each other's daemon.

    One that root owns comes first, since managed hooks rely on it. Then comes the later release, then the one
    installed last. The first release's build has two parts, and ranks lowest.
    """
    found = re.fullmatch(rb"\d+\.([01])\.(\d{1,9})\.(\d{1,20})", build)
    return tuple(map(int, found.groups())) if found else ()


async def read_request(reader: asyncio.StreamReader) -> Request:
    """Raises InputError, or EOFError if the client hangs up."""
    try:
        header = _HEADER.fullmatch(await reader.readuntil(b"\n"))
    except asyncio.LimitOverrunError:
        header = None
    if header is None:
        raise InputError("the request does not start with `VERB FIELDS_LENGTH BODY_LENGTH`")
    fields_length, body_length = int(header[2]), int(header[3])
    if fields_length > MAX_FIELD_BYTES or body_length > MAX_PAYLOAD_BYTES:
        raise InputError("the request is past the size limit")
    build, _, fields = (await reader.readexactly(fields_length)).partition(b"\0")
    return Request(header[1].decode(), build, os.fsdecode(fields).split("\0"), await reader.readexactly(body_length))


def encode_reply(reply: Reply) -> bytes:
    status, out, err = reply
    return b"%d %d %d\n%b%b" % (status, len(out), len(err), out, err)
