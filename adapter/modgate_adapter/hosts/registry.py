"""The hosts by name. The hook client imports this when the daemon is out of reach, so it needs no library."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import replace

from modgate_adapter.hosts import claude_code, codex, copilot, cursor, dsh, gemini_cli, opencode
from modgate_adapter.hosts.base import BLOCKING, Hook, Host, Moment
from modgate_adapter.hosts.payloads import Payload, parse_payload
from modgate_adapter.transport.client import Reply
from modgate_engine.errors import InputError
from modgate_engine.events import target_variables

HOSTS = {
    host.name: host
    for host in (claude_code.HOST, codex.HOST, gemini_cli.HOST, copilot.HOST, dsh.HOST, opencode.HOST, cursor.HOST)
}


def find_host(name: str) -> Host:
    if name not in HOSTS:
        raise InputError(f"there is no host {name!r}; the hosts are {', '.join(HOSTS)}")
    return HOSTS[name]


def read_hook(host_name: str, event_name: str, payload: bytes, environment: Sequence[str] = ()) -> tuple[Host, Hook]:
    """The host that really sent the payload, and its hook. Raises InputError."""
    entry = find_host(host_name)
    fields = parse_payload(payload)
    host = _sender(entry, fields)
    if host is opencode.HOST and "cwd" not in fields:
        # OpenCode itself names no folder. Our plugin adds it, and a payload given by hand means the present one.
        fields["cwd"] = next((pair[4:] for pair in environment if pair.startswith("PWD=/")), "/")
    # A misspelt or borrowed event name must not turn a tool call into an event that nothing decides.
    hook = host.decode(fields, event_name if host is entry and event_name in host.moments else "")
    if hook.moment == "before_tool" and hook.event.tool == "Bash" and (variables := target_variables(environment)):
        hook = replace(hook, event=replace(hook.event, environment=variables))
    return host, hook


def refusal(host_name: str, event_name: str, payload: bytes, cause: str) -> Reply:
    """The reply when there is no decision. Status 2 with text on standard error blocks on every host."""
    host = HOSTS.get(host_name)
    moment = host and host.moments.get(event_name)
    with contextlib.suppress(InputError):
        host = _sender(find_host(host_name), parse_payload(payload))
        moment = moment or read_hook(host_name, event_name, payload)[1].moment
    if moment and moment not in BLOCKING:
        return 0, b"{}\n", f"modgate: {cause}.\n".encode(errors="replace")
    message = f"modgate blocked this call: {cause}. If it happens again, ask the user to run `modgate doctor`."
    shown = json.dumps(host.refusal(message)) + "\n" if host and host.refusal else ""
    return 2, shown.encode(), f"{message}\n".encode(errors="replace")


def moment_of(host_name: str, event_name: str) -> Moment:
    """What an entry's own words say of its hook, before the payload is read."""
    return HOSTS[host_name].moments.get(event_name, "other") if host_name in HOSTS else "other"


def _sender(entry: Host, payload: Payload) -> Host:
    """Cursor and Copilot also run the hooks in Claude Code's settings."""
    if entry is not claude_code.HOST:
        return entry
    return cursor.HOST if cursor.sent(payload) else copilot.HOST if copilot.sent(payload) else entry
