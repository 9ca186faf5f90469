"""Every command: the job that it belongs to, the module that holds it, and examples.

`modgate --help` is printed from this table alone, and a command's module is imported only when it runs.
"""

from typing import NamedTuple


class Command(NamedTuple):
    name: str
    module: str
    summary: str
    examples: tuple[str, ...]
    """Each is what follows `modgate NAME`. The first is shown in the list, and every subcommand needs one."""


def _command(name: str, module: str, summary: str, *examples: str) -> Command:
    return Command(name, module, summary, examples)


SECTIONS = {
    "Get started": (
        _command("demo", "demo", "See a pass, an ask and a deny, with no agent.", ""),
        _command("scan", "scan", "See what would have been stopped in past sessions.", "", "--suggest"),
        _command("install", "install", "Guard the agents on this machine.", "claude-code codex", "--observe"),
        _command("doctor", "doctor", "Prove that each agent's hook fires and holds.", ""),
        _command("status", "status", "Show what is in force on this machine.", "", "--json"),
        _command("uninstall", "install", "Take modgate out of the agents' settings.", "codex"),
    ),
    "See what happened": (
        _command("log", "history", "List the latest decisions.", "--effect deny --since 2h", "--path src/app.py"),
        _command("explain", "history", "Show why a decision fell as it did.", "60670daa-3"),
        _command("sessions", "sessions", "List the agents' sessions, or tell what one did.", "", "31ca3d7f"),
        _command(
            "evidence",
            "evidence",
            "Export and verify the signed records.",
            "verify --replay",
            "verify evidence.jsonl --key device.pem",
            "export",
        ),
        _command("key", "evidence", "Show this device's public key.", "show"),
    ),
    "Take a loss back": (
        _command("undo", "undo", "Put back files that a call destroyed.", "", "--list", "60670daa-3", "--session 7f3a"),
    ),
    "Get past a wrong stop": (
        _command(
            "allow",
            "allow",
            "Let a stopped call through, for a while or for good.",
            "60670daa-3 --always",
            "60670daa-3 --for 2h",
            "--rule infra.destroy --project . --command 'pulumi destroy --stack=dev'",
            "--rule secrets.read --path 'tests/fixtures/**'",
        ),
        _command("exceptions", "exceptions", "List and end exceptions.", "list", "remove 60670daa-4"),
        _command("pause", "allow", "Take a recorded break from the rules.", "15m"),
        _command("resume", "allow", "End a pause.", ""),
    ),
    "Write rules": (
        _command("check", "check", "Decide a call without running it.", "'git reset --hard'", "--batch calls.jsonl"),
        _command(
            "policy",
            "policy",
            "Write, test and ship your own rules.",
            "new .modgate/policy",
            "check .modgate/policy",
            "test .modgate/policy",
            "trust",
            "replay .modgate/policy --since 7d",
            "rules",
            "facts 'kubectl get pods'",
            "schema",
            "build team-policy",
            "publish team-policy --core https://core.example.com --token TOKEN",
        ),
    ),
    "Use mods": (
        _command(
            "mods",
            "mods",
            "Load, check, test and run Claude Code mods.",
            "add ./my-mod",
            "add github:OWNER/REPO",
            "remove my-mod",
            "update",
            "new my-mod",
            "list",
            "validate ./my-mod",
            "test ./my-mod",
            "run notes",
            "grant my-mod --variable WEATHER_API_KEY",
            "hold my-mod",
            "adopt",
            "status-line --show",
        ),
        _command("ui", "ui", "Show mods' panes and decisions beside an agent.", ""),
    ),
    "Work as a team": (
        _command(
            "enroll",
            "fleet",
            "Join a team's core.",
            "https://core.example.com",
            "https://core.example.com --token TOKEN",
        ),
        _command("sync", "fleet", "Pull the policy and push the evidence now.", ""),
        _command("unenroll", "fleet", "Leave core.", ""),
        _command(
            "core",
            "core",
            "Run the server that machines enrol with.",
            "serve --port 8420",
            "token --role admin",
            "root",
            "init --offline offline-keys",
            "rotate receipts",
        ),
    ),
    "Run by agents": (
        _command("hook", "daemon", "Answer one hook payload from standard input.", "claude-code PreToolUse"),
        _command("mcp", "mcp", "Serve the tools of mods over MCP.", ""),
        _command("daemon", "daemon", "Stop the process that decides calls.", "stop"),
    ),
}

COMMANDS = {command.name: command for commands in SECTIONS.values() for command in commands}
