"""`modgate mods run`: a terminal as the host of one command."""

import asyncio
import os
import sys
from pathlib import Path

from modgate_adapter.state.home import Home
from modgate_adapter.transport.link import connected, opening
from modgate_adapter.transport.rpc import Peer
from modgate_engine.errors import ModgateError
from modgate_engine.mods.types import Object
from modgate_engine.text import printable

HOST = "terminal"


async def run_command(home: Home, name: str, args: str, in_agent: bool | None) -> Object:
    """With `in_agent` None, an agent that is active in this folder is joined if there is one."""
    async with connected(home, {"note": _note, "serve": _ask, "approve": _approve}) as peer:
        joined = None if in_agent is False else await _agent_session(peer)
        if in_agent and not joined:
            raise ModgateError("No agent with mods is active in this folder. Leave out --in-agent for a new session.")
        session = joined or await _own_session(peer)
        try:
            result: Object = await peer.request("command.run", {"session": session, "command": name, "args": args})
        finally:
            if not joined and not peer.has_gone:
                await peer.request("session.end", {"session": session})
    return result


async def _own_session(peer: Peer) -> str:
    can_ask = sys.stdin.isatty()
    fields = opening(HOST, interactive=can_ask, canApprove=can_ask, abilities=["$.ui.ask"] if can_ask else [])
    await peer.request("session.open", fields)
    return str(fields["session"])


async def _agent_session(peer: Peer) -> str | None:
    for session in await peer.request("sessions", {}):
        is_here = Path.cwd().is_relative_to(os.path.realpath(session["cwd"]))
        if session["mods"] and is_here and session["host"] != HOST:
            return str(session["session"])
    return None


async def _note(params: Object) -> None:
    if params["kind"] != "debug":
        _tell(params["text"])


async def _approve(params: Object) -> bool:
    _tell(params["question"])
    return (await _read("Allow it? [y/N] ")).lower() in ("y", "yes")


async def _ask(params: Object) -> dict[str, str]:
    answers = {}
    for question in params["e"]["questions"]:
        labels = {str(number): option["label"] for number, option in enumerate(question["options"], 1)}
        _tell(f"The {params['mod']} mod asks: {question['question']}")
        for number, label in labels.items():
            _tell(f"  {number}. {label}")
        if not (typed := await _read("Numbers or your own answer: ")):
            raise ModgateError("the question was dismissed")
        chosen = typed.replace(",", " ").split() if question.get("multiSelect") else [typed]
        is_choice = all(number in labels for number in chosen)
        answers[question["question"]] = ", ".join(labels[number] for number in chosen) if is_choice else typed
    return answers


async def _read(prompt: str) -> str:
    """Without a thread, which would keep the process from ending on Ctrl-C."""
    print(prompt, end="", file=sys.stderr, flush=True)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return sys.stdin.readline().strip()


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr)
