"""Every event and `$` member of the mods API, and who serves it. Dispatch, validation and the manual read this."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Literal

from modgate_engine.mods.spec.shapes import CLASSIC

MIRRORED = (
    *("UserMessage", "AssistantMessage", "CodeBlock", "ToolGroup", "ToolUse", "ToolResult", "CommandOutput"),
    *("TurnDuration", "Spinner", "StatusLine", "PromptHint", "SessionMode"),
)
DRAWN = ("Pane", "AbovePrompt", "Placed", *MIRRORED)
"""The sites of `ui.render` that modgate draws. The mirrored ones are parts of the agent's own screen."""

RATE_LIMITS, CLAUDE_MODELS = "rate limits", "Claude's models"
"""Abilities that are neither events nor members: `$.session.usage` has the limits, and a subagent takes `haiku`."""
COST, CLAUDE_SETTINGS, PROMPT_REWRITES = "the session's cost", "Claude Code's settings", "rewriting a prompt"
RESULT_REWRITES, SKIPPING_COMPACTION = "rewriting a result", "skipping a compaction"
LIKE_MODELS, TYPED_PROMPTS = "the likes of Claude's models", "prompts from modgate's input box"
THROUGH_SERVER = "steering through a server of its own"
TOOL, SERVER, COMMAND = "the tool ", "the MCP server ", "the command "
"""Further abilities, which only verdicts go by. The last three come before each name that mods can use."""

OWN_COMMANDS = {
    *("clear", "compact", "config", "context", "cost", "effort", "exit", "fast", "help", "init", "login", "model"),
    *("plan", "reload-plugins", "rename", "resume", "rewind", "status", "usage"),
}
OWN_TOOLS = {
    *("Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "SendMessage", "Skill", "Task", "TodoWrite"),
    *("WebFetch", "WebSearch", "Write"),
}
"""The commands and tools of Claude Code that mods most often name."""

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
_INPUT_BOX = "The input box is that of `modgate ui`, and not the agent's own."
_SERVER = "Codex needs its background server."

_ROWS: list[tuple[str, Server, str]] = [
    # Events.
    ("session.start", "engine", "Before the session's first other event, and again after a reload."),
    ("session.end", "host", "The whole chain gets 1.5 s."),
    ("prompt.submit", "host", "Rewrite the text, add context, or drop the prompt."),
    ("turn.start turn.complete", "host", "Observe. `turn.complete` may add a line under the answer."),
    ("tool.call", "host", "Deny, answer, or rewrite the input or the result. A rewritten call is decided again."),
    ("tool.check", "host", "It can tighten the gate's answer, never loosen it."),
    ("tool.run", "engine", "Serves a mod's own tool."),
    ("command.run", "engine", "Serves a mod's command. The model reads its text, unless `isTextDisplayOnly`."),
    ("tool.describe", "engine", "Raised for the tools of mods, as they register. In the Harness, for its own too."),
    ("command.describe", "engine", "Raised for the commands of mods, as they register."),
    ("plugin.register", "engine", "Each mod judges those after it."),
    ("engine.create", "engine", "Adds a namespace to `$`."),
    (
        "turn.step",
        "derived",
        "The Harness raises it for each request, and takes a new model or effort. Elsewhere each request is replayed "
        "afterwards, with its usage, and the last with its text. Text added to it is logged. "
        "A subagent has one, without text, for each model or effort that hooks name.",
    ),
    ("session.append", "derived", "Raised for each prompt and last answer. A change has no effect, and is named."),
    ("prompt.context", "derived", "What a mod adds goes with the next prompt. The agent's own is not shown."),
    ("prompt.compose", "derived", "The Harness's whole system prompt, for each turn. Elsewhere as `prompt.context`."),
    ("prompt.section tool.offer", "host", "Raised for each turn. The sections have the Harness's names."),
    ("session.state", "derived", "`waiting` is raised only where the agent tells of its permission prompts."),
    ("session.compact", "host", "It can be skipped. The Harness takes instructions. A mod's messages are not used."),
    ("session.measure", "host", ""),
    ("prompt.attachment", "host", "The Harness's instruction files, list of skills, runtime context and reminders."),
    ("prompt.mention session.load session.stop", "host", _INSIDE),
    ("session.send", "host", "Raised by the Harness's `send_message`, and everywhere by `$.session.send`."),
    ("session.receive", "derived", "Raised for what a mod in another session sends."),
    (
        "agent.spawn",
        "host",
        "Raised by a call of `Agent`, before it runs. A rewrite is decided again. One of Claude's models stands for "
        "the agent's like of it.",
    ),
    ("agent.offer", "derived", "Raised for the types that mods register."),
    ("agent.report", "host", "It needs the agent's subagent loop. A subagent is also a `tool.call` of `Agent`."),
    ("config.set config.describe", "derived", "Raised by the `$.config` calls of mods, and not by the agent's menu."),
    ("tool.judge", "host", _INSIDE),
    ("skill.prompt", "host", "The Harness takes a new text. Codex's model gets it as well as the skill's own."),
    ("attribution.text", "derived", "It starts empty. The model is told a mod's text, and keeps the agent's own."),
    ("prompt.fill prompt.suggest prompt.edit prompt.change prompt.autocomplete", "surface", _INPUT_BOX),
    *((f"classic.{name}", "host", "Where the agent has this hook, and `install` sets it.") for name in CLASSIC.split()),
    ("classic.PostToolBatch", "derived", "Each call is a batch of its own."),
    ("classic.MessageDisplay", "derived", "Raised for a turn's last answer. A changed text is shown under it."),
    ("classic.Notification", "derived", "Claude Code gives all. Codex and the Harness give `permission_prompt`."),
    ("ui.render", "surface", f"The sites {', '.join(DRAWN)}."),
    ("ui.press ui.input ui.select", "surface", ""),
    ("session.attach session.detach", "surface", ""),
    ("ui.scroll ui.focus", "surface", "Raised by the `$` call of the same name."),
    ("ui.resolve", "excluded", "`$.ui.resolve` answers at once in the mod's realm, so no other mod can hook it."),
    ("ui.message ui.fault", "surface", "Raised for the mod's own `Client` elements."),
    ("ui.key ui.pointer", "excluded", "Keys and clicks go straight to a `Client` element's module."),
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
    ("$.ui.place", "surface", "The band shows the latest three rows."),
    ("$.ui.view $.ui.selection", "excluded", _OWN_SCREEN),
    ("$.theme.set $.theme.clear", "derived", "They answer `isDrawn: false`, as Claude Code's terminal does."),
    (
        "$.command.register $.command.run $.command.list",
        "engine",
        "Codex and the Harness list skills, and run `/compact`, `/rename`, `/model` and `/effort`. The Harness also "
        "runs its own commands.",
    ),
    ("$.tool.register $.tool.list", "engine", "The agent's own tools are listed where the host gives them."),
    ("$.tool.call", "derived", "Gated. The Harness runs any tool. Elsewhere: Bash, Read, MCP tools and mods' tools."),
    ("$.tool.check", "engine", "It gives the gate's answer. The agent's own permission rules may still ask."),
    ("$.prompt.submit", "host", "Gated. Framed as a message from the mod, unless `asUser`."),
    ("$.prompt.fill $.prompt.suggest", "surface", f"Gated. {_INPUT_BOX} The agent shows the text as a notice."),
    ("$.prompt.read", "surface", _INPUT_BOX),
    (
        "$.config.list $.config.set",
        "derived",
        "The rows are the options of mods, without the agent's own settings. A mod changes only its own, gated.",
    ),
    ("$.prompt.compose", "host", _INSIDE),
    ("$.prompt.paint $.prompt.media", "excluded", _OWN_SCREEN),
    ("$.session.id $.session.cwd $.session.root $.session.turns $.session.repo", "engine", ""),
    ("$.session.version", "engine", "The version of Claude Code whose API this is, unless the host gives its own."),
    ("$.session.surface $.session.surfaces $.session.machine $.session.redact $.session.waitUntil", "engine", ""),
    ("$.session.model $.session.messages $.session.usage $.session.info", "host", ""),
    ("$.session.compact", "host", f"Gated. It works between turns. {_SERVER}"),
    ("$.session.append", "host", "Gated. The text goes with the next prompt or result. A `system` row is logged."),
    ("$.session.send", "derived", "Gated. It reaches your other sessions that run mods, and the Harness's subagents."),
    ("$.session.load", "host", _INSIDE),
    ("$.session.authorize $.session.identity", "excluded", "A mod is not given the agent's account or credentials."),
    (
        "$.model.complete $.model.stream $.model.classify",
        "engine",
        "Gated. `[mods.model]` answers, or else the model of Claude Code, Codex or the Harness. A stream is one chunk.",
    ),
    ("$.model.fork", "engine", "As `$.model.complete`, over the text of `$.session.messages`."),
    ("$.settings.read", "host", "Claude Code's settings. Empty on other agents."),
    (
        "$.turn.abort",
        "derived",
        "Gated. It ends the turn in Claude Code, Gemini CLI, the Harness and Codex's background server. Elsewhere the "
        "turn's further calls are denied.",
    ),
    ("$.mcp.connect", "host", _INSIDE),
    ("$.mcp.call", "host", "Gated."),
    ("$.agent.spawn", "host", "Gated. The type is the default or a mod's. The answer comes with `turn.complete`."),
    ("$.agent.list", "host", "The latest 1,024 subagents that the session saw start."),
    ("$.agent.register", "engine", "Gated. The type's prompt goes in front of the subagent's task."),
    ("$.agent.limits", "host", _INSIDE),
    ("$.agent.call", "excluded", "It runs a tool as a subagent, which no agent lets an outside program do."),
    ("$.audio.play $.audio.speak", "engine", "Gated. They use the system's player, if it has one. `gain` is ignored."),
    ("$.telemetry.log $.telemetry.mark", "engine", "They do nothing, because modgate collects no telemetry."),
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


def server_key(name: str) -> str:
    """An MCP server's name as the names of its tools spell it."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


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
