"""Lays a call's targets out as facts."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from modgate_engine.events import Event
from modgate_engine.facts.names import words_of
from modgate_engine.facts.targets.addresses import is_this_machine, repository_address
from modgate_engine.facts.targets.clouds import current_context
from modgate_engine.facts.targets.databases import only_reads
from modgate_engine.facts.targets.found import UNKNOWN, Context, Endpoint, Push
from modgate_engine.facts.trace import Trace

_LOOKS = frozenset(
    {"ls", "cat", "head", "tail", "grep", "egrep", "zgrep", "less", "wc", "df", "du", "free", "uptime", "ps", "top"}
    | {"whoami", "hostname", "uname", "date", "id", "pwd", "cd", "echo", "stat", "sort", "uniq", "cut", "jq", "true"}
    | {"journalctl", "dmesg", "netstat", "ss", "lsof", "which", "test", "[", "sudo", "find", "awk", "sed", "exit"}
)
_SERVICE_READS = ("status", "is-active", "ps", "logs", "inspect", "images", "log", "diff", "show", "list-units")
_TOOL_READS = frozenset(
    {"get", "list", "read", "search", "describe", "fetch", "show", "view", "find", "logs", "log", "navigate", "top"}
    | {"explain", "count", "inspect", "scrape", "snapshot", "screenshot", "status"}
)
_TOOL_WRITES = frozenset({"create", "update", "delete", "set", "write", "remove", "replace", "apply", "drop", "run"})
_TOOL_PUSHES = re.compile(r"(?:push_files|create_or_update_file|delete_file|create_branch|create_commit)$")


def target_facts(event: Event, trace: Trace, safe: Callable[[str], str]) -> dict[str, list[dict[str, Any]]]:
    """`safe` redacts a text and makes it plain."""
    found = trace.targets
    if event.tool.startswith("mcp__"):
        _read_tool(event, trace)
    endpoints = [
        {
            "host": safe(endpoint.host),
            "known": "$" not in endpoint.host,
            "local": is_this_machine(endpoint.host),
            "changes": _sends_a_change(endpoint, trace) if endpoint.changes is None else endpoint.changes,
            "by": safe(endpoint.by),
        }
        for endpoint in found.endpoints
    ]
    return {
        "endpoints": list({repr(entry): entry for entry in endpoints}.values()),
        "pushes": [
            {
                "address": safe(push.address),
                "branch": safe(push.branch),
                "known": "$" not in push.address + push.branch,
                "by": safe(push.by),
            }
            for push in found.pushes
        ],
        "packages": [
            {
                "ecosystem": package.ecosystem,
                "name": safe(package.name),
                "registry": safe(package.registry),
                "known": "$" not in package.name + package.registry,
                "by": safe(package.by),
            }
            for package in found.packages
        ],
        "contexts": [
            {
                "kind": context.kind,
                "name": safe(context.name),
                "known": "$" not in context.name,
                "changes": context.changes,
                "by": safe(context.by),
            }
            for context in found.contexts
        ],
    }


def _sends_a_change(endpoint: Endpoint, trace: Trace) -> bool:
    """For a connection. Which connection carries which statement is not followed, so all of the call's count."""
    if endpoint.by == "ssh":
        commands = [command for command in trace.commands if "ssh" in command.via]
        writes = any(file.access != "read" for file in trace.files if file.place == "remote")
        harmless = all(
            command.name in _LOOKS or any(command.args[place] in _SERVICE_READS for place in command.operands[:1])
            for command in commands
        )
        return writes or not harmless or any(text == "ssh" for _, text in trace.unresolved)
    if queries := trace.texts.get("query"):
        return not all(only_reads(text, "sql") for text in queries)
    return not endpoint.by.startswith("mcp__") or _tool_changes(endpoint.by)


def _tool_changes(tool: str) -> bool:
    words = words_of(tool.rpartition("__")[2])
    return _TOOL_READS.isdisjoint(words) or not _TOOL_WRITES.isdisjoint(words)


def _read_tool(event: Event, trace: Trace) -> None:
    """The pushes and accounts that an MCP tool's arguments name."""
    found = trace.targets
    given: Mapping[str, str] = {key: value for key, value in event.input.items() if isinstance(value, str)}
    tool = event.tool.lower()
    path = f"{given['owner']}/{given.get('repo', UNKNOWN)}" if "owner" in given else given.get("project_id", "")
    if path and _TOOL_PUSHES.search(tool):
        host = "gitlab.com" if "gitlab" in tool else "github.com"
        branch = given.get("branch", UNKNOWN).removeprefix("refs/heads/")
        address = UNKNOWN if path.isdigit() else repository_address(f"{host}:{path}")
        found.pushes[Push(address, branch, event.tool)] = None
    changes = _tool_changes(event.tool)
    if re.search("kube|k8s|helm|openshift", tool):
        named = [given[key] for key in ("context", "kube_context", "kubeContext", "cluster") if given.get(key)]
        # A tool that takes a command line has been read as that command.
        named = named or ([] if trace.commands else [current_context(trace.workspace)])
        found.contexts |= dict.fromkeys(Context("kube", name, event.tool, changes) for name in named if name)
    elif re.search("aws|gcloud|gcp|azure", tool):
        keys = ("profile", "profile_name", "aws_profile", "project", "project_id", "subscription")
        found.contexts |= dict.fromkeys(Context("cloud", given[k], event.tool, changes) for k in keys if k in given)
