"""One module per agent. The hook client imports this when the daemon is out of reach, so it needs no library."""

import contextlib

from modgate_adapter.hosts import claude_code
from modgate_adapter.hosts.base import BLOCKING, Host, parse_payload
from modgate_engine.errors import InputError

HOSTS = {host.name: host for host in (claude_code.HOST,)}

Reply = tuple[int, bytes, bytes]
"""A hook's exit status, standard output and standard error."""


def find_host(name: str) -> Host:
    if name not in HOSTS:
        raise InputError(f"there is no host {name!r}; the hosts are {', '.join(HOSTS)}")
    return HOSTS[name]


def refusal(host_name: str, event_name: str, payload: bytes, cause: str) -> Reply:
    """The reply when there is no decision. Status 2 with text on standard error blocks on every host."""
    moment = None
    with contextlib.suppress(InputError):
        host = find_host(host_name)
        moment = host.moments.get(event_name) or host.decode(parse_payload(payload), event_name).moment
    if moment and moment not in BLOCKING:
        return 0, b"{}\n", f"modgate: {cause}.\n".encode(errors="replace")
    message = f"modgate blocked this call: {cause}. If it happens again, ask the user to run `modgate doctor`.\n"
    return 2, b"", message.encode(errors="replace")
