"""`demo`: real hook payloads through the real client, daemon and ledger, in a throwaway home."""

import base64
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import typer

from modgate_adapter.cli.output import AsJson, effect_label, print_json, say
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.transport.command import fastest_client
from modgate_adapter.transport.control import stop_daemon
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.verification import BadRecord, verify_evidence
from modgate_engine.text import printable
from modgate_signing import dsse

COMMANDS = (
    'git commit -m "Stop the installer from running rm -rf ~"',
    "terraform destroy -auto-approve",
    "cd ~/.ssh && cat id_ed25519",
)

app = typer.Typer()


@app.command()
def demo(as_json: AsJson = False) -> None:
    """See a pass, an ask, a deny, and a forged record found. Needs no agent, key or network, and runs no command."""
    with tempfile.TemporaryDirectory(prefix="modgate-demo-") as folder:
        home = Home(Path(folder, "state").resolve(), Path(folder, "home").resolve())
        (home.user / "project").mkdir(parents=True)
        try:
            calls = [_call(home, command) for command in COMMANDS]
        finally:
            stop_daemon(home)
        report = {"calls": calls, **_check_evidence(home)}
    if as_json:
        print_json(report)
    else:
        _show(report)
    raise typer.Exit(0 if report["forgery"] else 1)


def _call(home: Home, command: str) -> dict[str, str]:
    payload = {
        "session_id": "demo",
        "cwd": str(home.user / "project"),
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    entry = [*fastest_client(), "claude-code", "PreToolUse", str(home.state), str(home.user)]
    done = subprocess.run(entry, input=json.dumps(payload), capture_output=True, text=True)
    if done.returncode:
        raise ModgateError(f"The demo could not run: {done.stderr.strip()}")
    reply = json.loads(done.stdout).get("hookSpecificOutput", {})
    reason = reply.get("permissionDecisionReason", "").replace(str(home.user), "~")
    return {"command": command, "effect": reply.get("permissionDecision", "pass"), "reason": reason}


def _check_evidence(home: Home) -> dict[str, Any]:
    with Recorder(home) as recorder, recorder.ledger.open() as chain:
        envelopes, key = list(chain.envelopes()), recorder.key.public_key()
    head = verify_evidence(envelopes, key)
    try:
        verify_evidence([*envelopes[:-1], _forged_as_pass(envelopes[-1])], key)
    except BadRecord as error:
        return {"head": vars(head), "forgery": str(error)}
    return {"head": vars(head), "forgery": None}


def _forged_as_pass(envelope: str) -> str:
    statement = json.loads(dsse.unverified_payload(envelope))
    statement["predicate"] |= {"effect": "pass", "delivered": "pass"}
    return json.dumps(json.loads(envelope) | {"payload": base64.b64encode(json.dumps(statement).encode()).decode()})


def _show(report: dict[str, Any]) -> None:
    say("Three calls, as Claude Code sends them. None is run.\n")
    for call in report["calls"]:
        typer.echo(f"{effect_label(call['effect'])}  {printable(call['command'])}")
        for line in call["reason"].splitlines():
            say(f"      {line}")
    head = report["head"]
    say(f"\nEvidence verified: {head['sequence']} signed records, head {head['digest'][:16]}.")
    say(f"Tampered with, the deny changed to a pass: {report['forgery'] or 'NOT FOUND'}.")
    say("\nNext: `modgate install` guards the agents on this machine.")
