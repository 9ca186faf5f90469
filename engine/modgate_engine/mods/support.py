"""Every event and `$` member of the mods API, and who serves it. Dispatch, validation and the manual read this."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Literal

from modgate_engine.mods.shapes import CLASSIC
from modgate_engine.mods.sites import DRAWN

Server = Literal["engine", "host", "surface", "derived", "excluded"]


@dataclass(frozen=True)
class Support:
    """`engine` works on every host. `surface` needs a screen to be attached. `host` needs the ability of the same name.

    A `derived` event is worked out from others, within the limits of its `note`. That of an excluded row is the reason.
    """

    name: str
    by: Server
    note: str


_OWN_SCREEN = "It is part of the agent's own screen, which modgate does not draw."
_INSIDE = "It needs a part of the agent that hooks do not reach."
_MENU = "It needs the agent's settings menu."
_INPUT_BOX = "It needs the agent's input box."

_ROWS: list[tuple[str, Server, str]] = [
    # Events.
    ("session.start", "engine", "Before the session's first other event, and again after a reload."),
    ("session.end", "host", "The whole chain gets 1.5 s."),
    ("prompt.submit", "host", "Rewrite the text, add context, or drop the prompt."),
    ("turn.start turn.complete", "host", "Observe. `turn.complete` may add a line under the answer."),
    ("tool.call", "host", "Deny, answer, or rewrite the input or the result. A rewritten call is decided again."),
    ("tool.check", "host", "It can tighten the gate's answer, never loosen it."),
    ("tool.run", "engine", "Serves a mod's own tool."),
    ("command.run", "engine", "Serves a mod's command."),
    ("tool.describe command.describe", "engine", "Raised for the tools and commands of mods, as they register."),
    ("plugin.register", "engine", "Each mod judges those after it."),
    ("engine.create", "engine", "Adds a namespace to `$`."),
    (
        "turn.step",
        "derived",
        "Replayed once, as a turn ends, with the turn's usage. Text added to it is logged. "
        "A subagent has one, without text, for each model or effort that hooks name.",
    ),
    ("session.append", "derived", "Raised for each prompt and last answer. A change has no effect, and is named."),
    (
        "prompt.context prompt.compose",
        "derived",
        "What a mod adds goes with the next prompt. The agent's own is not shown.",
    ),
    ("session.compact session.measure", "host", ""),
    ("prompt.section prompt.attachment prompt.mention", "host", _INSIDE),
    ("session.receive session.send session.load session.stop session.state", "host", _INSIDE),
    ("agent.spawn", "host", "Raised by a call of `Agent`, before it runs. A rewrite is decided again. No `agentId`."),
    (
        "agent.offer agent.report",
        "host",
        "It needs the agent's subagent loop. A subagent is also a `tool.call` of `Agent`.",
    ),
    ("config.set config.describe", "host", _MENU),
    ("tool.judge tool.offer skill.prompt attribution.text", "host", _INSIDE),
    ("prompt.fill prompt.suggest prompt.edit prompt.change prompt.autocomplete", "host", _INPUT_BOX),
    *((f"classic.{name}", "host", "Where the agent has this hook, and `install` sets it.") for name in CLASSIC.split()),
    ("ui.render", "surface", f"The sites {', '.join(DRAWN)}."),
    ("ui.press ui.input ui.select", "surface", ""),
    ("session.attach session.detach", "surface", ""),
    ("ui.scroll ui.focus", "surface", "Raised by the `$` call of the same name."),
    ("ui.resolve", "excluded", "`$.ui.resolve` answers at once in the mod's realm, so no other mod can hook it."),
    ("ui.key ui.pointer ui.message ui.fault", "excluded", "They serve `Client` elements, which are not run."),
    ("ui.tip ui.offer", "excluded", _OWN_SCREEN),
    ("telemetry.log telemetry.mark", "excluded", "modgate collects no telemetry, and no agent shares its own."),
    (
        "vcs.detect vcs.diff vcs.isolate vcs.list vcs.status vcs.release",
        "excluded",
        "No agent hands over version control.",
    ),
    # Members.
    ("$.plugin.name $.plugin.root", "engine", ""),
    ("$.fs.read $.fs.write $.fs.list $.fs.exists $.fs.stat", "engine", "Gated. 4 MiB a call."),
    ("$.fs.remove $.fs.rename $.fs.copy $.fs.ancestors", "engine", "Gated. 4 MiB a file."),
    ("$.process.run $.process.spawn", "engine", "Gated, with its folder, variables and input."),
    ("$.process.hookEnv", "engine", "The variables that a settings hook gets on top of the session's."),
    (
        "$.process.open $.process.send $.process.end $.process.read $.process.signal $.process.close",
        "excluded",
        "The gate cannot decide what is typed into a running process. Use `$.process.spawn`.",
    ),
    ("$.http.fetch $.http.stream", "engine", "Gated, each redirect too. 4 MiB. A stream is one chunk."),
    ("$.env.get $.env.set", "engine", "Gated. The session's own copy."),
    ("$.store.get $.store.set $.store.delete $.store.keys", "engine", "4 MiB a mod, on disk, shared by sessions."),
    ("$.state.get $.state.set", "engine", "In memory, for the session. 16 MiB a mod."),
    ("$.clock.now $.clock.sleep $.clock.after $.clock.every", "engine", "Timers end when the mod is unloaded."),
    ("$.ui.log $.ui.toast $.ui.status $.ui.notice", "engine", "To the surface and the host's log."),
    ("$.ui.open $.ui.close $.ui.panes", "engine", "A pane is placed once a surface is attached."),
    ("$.ui.invalidate $.ui.resolve $.ui.render", "engine", ""),
    ("$.ui.ask", "host", "An attached surface answers where the host cannot."),
    ("$.ui.copy $.ui.blit $.ui.notify $.ui.cancelNotify $.ui.focus", "surface", "A notification is a toast."),
    ("$.ui.scroll", "surface", "Answers `{deny}`: the person scrolls."),
    ("$.ui.place $.ui.view $.ui.selection $.theme.set $.theme.clear", "excluded", _OWN_SCREEN),
    ("$.command.register $.command.run $.command.list", "engine", "The agent's own commands need the host."),
    ("$.tool.register $.tool.list", "engine", "The agent's own tools are listed where the host gives them."),
    ("$.tool.call", "host", "Gated. The tools of mods can be called on every host."),
    ("$.tool.check", "host", "It needs the agent's own permission rules."),
    ("$.prompt.submit", "host", "Framed as a message from the mod, unless `asUser`."),
    ("$.prompt.read $.prompt.fill $.prompt.suggest", "host", _INPUT_BOX),
    ("$.prompt.compose", "host", _INSIDE),
    ("$.prompt.paint $.prompt.media", "excluded", _OWN_SCREEN),
    ("$.session.id $.session.cwd $.session.root $.session.turns $.session.repo", "engine", ""),
    ("$.session.version", "engine", "The version of Claude Code whose API this is, unless the host gives its own."),
    ("$.session.surface $.session.surfaces $.session.machine $.session.redact $.session.waitUntil", "engine", ""),
    ("$.session.model $.session.messages $.session.usage $.session.info", "host", ""),
    ("$.session.compact $.session.append $.session.send $.session.load", "host", _INSIDE),
    ("$.session.authorize $.session.identity", "excluded", "A mod is not given the agent's account or credentials."),
    (
        "$.model.complete $.model.stream $.model.classify",
        "engine",
        "Gated. Needs `[mods.model]`. A stream is one chunk.",
    ),
    ("$.model.fork", "engine", "As `$.model.complete`, over the text of `$.session.messages`."),
    ("$.settings.read", "host", "Claude Code's settings. Empty on other agents."),
    ("$.turn.abort", "host", ""),
    ("$.mcp.connect", "host", _INSIDE),
    ("$.config.list $.config.set", "host", f"{_MENU} A change is gated."),
    ("$.mcp.call", "host", "Gated."),
    ("$.agent.spawn", "host", f"{_INSIDE} Gated."),
    ("$.agent.list", "host", "The latest 1,024 subagents that the session saw start."),
    ("$.agent.register $.agent.limits", "host", _INSIDE),
    ("$.agent.call", "excluded", "It runs a tool as a subagent, which no agent lets an outside program do."),
    ("$.audio.play $.audio.speak", "excluded", "The daemon has no sound device. Run a player with `$.process.run`."),
    ("$.telemetry.log $.telemetry.mark", "excluded", "modgate collects no telemetry."),
    (
        "$.vcs.detect $.vcs.diff $.vcs.isolate $.vcs.list $.vcs.status $.vcs.release",
        "excluded",
        "No agent hands over version control. Run `git` with `$.process.run`.",
    ),
    ("$.wasm.compile", "excluded", "The sandbox compiles no code after loading."),
]

TABLE: dict[str, Support] = {name: Support(name, by, note) for names, by, note in _ROWS for name in names.split()}

_NAMES = {name.removeprefix("$.") for name in TABLE}
_NAMESPACES = {name.split(".")[0] for name in _NAMES}
_PATTERN = re.compile(r"!?([A-Za-z_$][\w$-]*)\.([A-Za-z_$][\w$-]*|\*)")

NOUNS = sorted({name.split(".")[1] for name in TABLE if name.startswith("$.")} - {"plugin"})
"""The namespaces of `$` whose members are calls."""


def pattern_mistake(pattern: str) -> str:
    """Why `on` refuses this pattern, if it does. A namespace that we do not know may be one that a mod adds."""
    if pattern == "*":
        return ""
    parts = _PATTERN.fullmatch(pattern)
    if parts is None or (parts[1] in _NAMESPACES and parts[2] != "*" and pattern.lstrip("!") not in _NAMES):
        return f'on("{pattern[:80]}"): there is no such event'
    return ""


def added_namespace(name: str) -> str:
    """The namespace of an event or pattern, if only a mod can provide it."""
    namespace = name.lstrip("!").split(".")[0]
    return "" if namespace in _NAMESPACES or namespace == "*" else namespace


def markdown(hosts: Mapping[str, Set[str]]) -> str:
    """The table for the manual. `hosts` maps each host's name to its abilities."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for row in TABLE.values():
        able = [host for host, abilities in hosts.items() if row.name in abilities]
        where = {
            "derived": "works in part",
            "engine": "works on every host",
            "surface": "works with a surface",
            "excluded": "excluded",
        }.get(row.by)
        if where is None:
            where = (
                f"works on {'every host' if len(able) == len(hosts) else ', '.join(able)}"
                if able
                else "no host gives it"
            )
        groups.setdefault((row.name.rpartition(".")[0], where, row.note), []).append(f"`{row.name}`")
    lines = [f"| {' '.join(names)} | {where} | {note} |" for (_, where, note), names in groups.items()]
    return "\n".join(["| Event or member | Status | Notes |", "|---|---|---|", *lines])
