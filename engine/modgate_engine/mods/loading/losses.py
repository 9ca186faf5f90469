"""What one hook loses on one host: whatever never fires, rejects, is served in part or is only stood in for."""

import re
from collections.abc import Iterator, Set

from modgate_engine.mods.loading.claims import Claims
from modgate_engine.mods.loading.figures import Figures
from modgate_engine.mods.loading.hook_uses import HookUse
from modgate_engine.mods.loading.loss import Loss
from modgate_engine.mods.loading.manifest import Manifest
from modgate_engine.mods.loading.scan import UNKNOWN, Scan
from modgate_engine.mods.spec import matchers, support

NOTICES = ("ui.log", "ui.toast", "ui.status", "ui.notice", "ui.notify")
_TOOL_EVENTS = ("tool.call", "tool.check", "classic.PreToolUse", "classic.PostToolUse", "classic.PostToolUseFailure")
_CLAUDE_MODELS = {"haiku", "sonnet", "opus"}
_CHOOSING = "rout|effort|model"
_REDIRECTING = r"rout|proxy|gateway|provider|endpoint"
_AGENTS_VARIABLE = re.compile(r"ANTHROPIC_|CLAUDE_CODE_|DISABLE_[A-Z_]+$|MAX_THINKING_TOKENS$")
_MASKING = r"secret|redact|mask|scrub|anonymi|credential|\bpii"
_EDITING_PARTS = {
    f"{parts}.{verb}" for parts in ("sections", "blocks") for verb in ("filter", "find", "map", "flatMap")
}
_DESKTOP_SERVERS = "ccd_"
"""How the names of the servers inside Claude's desktop app begin."""
_INPUT_BOX = (
    *("$.prompt.fill", "$.prompt.suggest", "$.prompt.read"),
    *("prompt.edit", "prompt.change", "prompt.autocomplete"),
)

IN_PART = {
    **dict.fromkeys(_INPUT_BOX, "has the input box of `modgate ui`, and not the agent's own."),
    **dict.fromkeys(("$.theme.set", "$.theme.clear"), "draws nothing. A theme is for Claude's desktop app."),
    "session.state": "is worked out from turns and permission prompts.",
    "classic.PostToolBatch": "is raised after each call.",
    "classic.Notification": "is raised only for permission prompts.",
    "$.tool.call": "runs only Bash, Read and the tools of mods and MCP servers.",
    "$.tool.list": "lists only the tools of mods.",
    "$.command.list": "lists only the commands of mods.",
    "$.config.list": "lists the options of mods, and none of the agent's settings.",
    "$.config.set": "changes the mod's own options, and none of the agent's settings.",
    "$.turn.abort": "cannot stop the model, so the turn's further calls are denied instead.",
    "$.ui.scroll": "does not scroll.",
    "$.http.stream": "gives the whole response as one chunk.",
    "$.model.stream": "gives the whole reply as one chunk.",
    "$.model.fork": "sends only the conversation's text, without its tools or its cache.",
    "config.set": "is raised only by mods, and not by the agent's menu.",
    "config.describe": "is raised only for the options of mods, and does not change the agent's menu.",
    "tool.describe": "is raised only for the tools of mods.",
    "command.describe": "is raised only for the commands of mods.",
    "turn.step": "is raised after each request has ended, so a reply cannot be watched or timed.",
    "session.append": "is raised only for prompts and last answers.",
    "session.receive": "is raised only for messages from the mods of other sessions.",
    "$.session.send": "reaches other sessions, but no subagent.",
    "agent.offer": "is raised only for the types that mods register.",
    "attribution.text": "can add a text, but does not show or remove the agent's own.",
    "classic.MessageDisplay": "is raised for a turn's last answer, and a changed text is shown as well as that.",
    "ui.scroll": "is not raised when you scroll.",
    "ui.focus": "is not raised when you move the focus.",
}
"""What is lost of an event or member, unless the host gives it itself."""
_NEARLY_WHOLE = {
    *("$.ui.scroll", "$.http.stream", "$.model.stream", "$.model.fork", "$.turn.abort", "$.config.list"),
    *("ui.scroll", "ui.focus", "session.state", "classic.PostToolBatch", "classic.Notification"),
    *("session.receive", "$.session.send"),
}
"""Those of which too little is lost to keep a mod from its job."""
_OCCASIONAL = {
    *("session.receive", "session.load", "session.stop", "agent.report", "command.run", "config.set"),
    *(f"classic.{name}" for name in ("StopFailure", "PermissionDenied", "Interrupt", "Setup", "ConfigChange")),
    *(f"classic.{name}" for name in ("Elicitation", "ElicitationResult", "CwdChanged", "TeammateIdle")),
    *(f"classic.{name}" for name in ("PreModelSwitch", "PostModelSwitch", "DirectoryAdded")),
}
"""A hook that only listens to one of these mostly keeps the mod's books in a rare case."""
_DONE_IN_THE_SHELL = {"Read", "Grep", "Glob", "WebFetch", "WebSearch"}
"""An agent that lacks one of these does the same work unheard. Without another tool, there is nothing to hear."""
_TRANSCRIPT_SITES = {"UserMessage", "AssistantMessage", "CodeBlock", "ToolGroup", "ToolUse", "ToolResult"}
_CLAUDES_FILES = re.compile(r"\.claude/(projects|sessions|todos|tasks|history|stats)|\.claude\.json")
_DETAILS = {"memoryFiles", "mcpTools", "skillFrontmatter", "messageBreakdown"}
_CLAUDES_SUBAGENTS = re.compile(r"(\w+, ?)*Explore(, ?[\w-]+)*")
_READERS = {"cat", "grep", "head", "jq", "rg", "sed", "tail"}
_COMMON = {"classic", "prompt", "session", "tool", "turn", "agent", "command", "render", "call", "text", "user", "mode"}
"""The words in the names of events and tools that say nothing of what a mod is about."""


def _subjects(hook: HookUse) -> set[str]:
    """What a hook is about, by the words in the names of its event and tools."""
    names = " ".join([hook.event, *_tools(hook)])
    return {word.lower() for word in re.findall(r"[A-Za-z][a-z]{3,}", names)} - _COMMON


def _tools(hook: HookUse) -> list[str]:
    return (hook.matched.get("tool") or hook.matched.get("tool_name") or []) if hook.event in _TOOL_EVENTS else []


class Losses:
    def __init__(self, found: Scan, manifest: Manifest, claims: Claims, abilities: Set[str], has_model: bool) -> None:
        self._found, self._mod, self._claims, self._has = found, manifest.name, claims, abilities
        self._has_model = has_model or "$.model.complete" in abilities
        self._checks_typed_prompt = "UserPromptSubmit" in manifest.settings_hooks
        self._words = set().union(*(hook.code.words for hook in found.hooks))
        self._keys = set().union(*(hook.code.keys for hook in found.hooks))
        self._tools = {one.removeprefix(support.TOOL) for one in abilities if one.startswith(support.TOOL)} or {"*"}
        self._figures = Figures(found.hooks, claims, abilities)
        self._firing = [hook for hook in found.hooks if not self._silence(hook)]

    def of(self, hook: HookUse) -> list[Loss]:
        if silence := self._silence(hook):
            topic = "|".join(rf"\b{word}" for word in _subjects(hook).difference(*map(_subjects, self._firing)))
            return [Loss(silence, is_total=True, is_minor=self._is_spare(hook, topic), topic=topic)]
        return [
            *self._of_event(hook),
            *self._of_drawing(hook),
            *self._of_changes(hook),
            *self._of_calls(hook),
            *self._figures.of(hook),
            *self._of_values(hook),
            *self._of_claudes_names(hook),
        ]

    def _is_given(self, name: str) -> bool:
        row = support.TABLE.get(name) or support.TABLE.get(f"$.{name}")
        if row is None:  # Only another mod can provide a further namespace, and nothing adds to a known one.
            return name.endswith(UNKNOWN) or bool(support.added_namespace(name.removeprefix("$.")))
        # `modgate ui` asks for a host that cannot.
        return row.name in self._has or row.name == "$.ui.ask" or row.by not in ("host", "excluded")

    def _silence(self, hook: HookUse) -> str:
        """Why the hook never runs, if it does not."""
        event, matched = hook.event, hook.matched
        names = [name for name in support.TABLE if matchers.selects(event, name.removeprefix("$."))]
        if event in names and event not in self._found.uses.calls:  # The member of that name will not raise it.
            names = [event]
        if names and not any(map(self._is_given, names)):
            return f"{event} never fires."
        if (tools := _tools(hook)) and not any(map(self._has_tool, tools)):
            return f"The agent has no tool {' or '.join(tools)}, so the hook on it never fires."
        if event == "ui.render" and "terminal" not in matched.get("surface", ["terminal"]):
            return "It draws only in Claude's own apps, and not in a terminal."
        if event == "prompt.section" and "name" in matched:
            return f"The agent's system prompt has no section {' or '.join(matched['name'])}."
        sites = matched.get("component", []) if event == "ui.render" else []
        if sites and all(site not in support.DRAWN and site[0].isupper() for site in sites):
            return f"The site {' or '.join(sites)} is never drawn."
        commands = matched.get("command", []) if event == "command.run" else []
        has_none = "command.register" not in self._found.uses.calls
        if commands and (has_none or set(commands) <= support.OWN_COMMANDS - self._found.commands_registered):
            return f"/{commands[0]} is no command of this mod, and mods do not hear the agent's own."
        return ""

    def _is_spare(self, hook: HookUse, topic: str) -> bool:
        """Whether a hook that never runs is for a case that does not arise, or that another hook also serves."""
        others = self._firing
        if _DONE_IN_THE_SHELL.intersection(_tools(hook)):
            return any("Bash" in _tools(one) and (one.shared & hook.shared or one.code == hook.code) for one in others)
        if _tools(hook):
            has_other_work = any(one.event in _TOOL_EVENTS or one.acts for one in others)
            return has_other_work and not self._claims.is_for(topic)
        if hook.event == "ui.render":
            is_for_apps = "surface" in hook.matched
            return is_for_apps and any(one.event == "ui.render" for one in others)
        if hook.acts and any(one.code == hook.code and one.event != hook.event for one in others):
            return True
        is_settings_hook = not hook.code.words
        if hook.steers and not is_settings_hook:
            return False
        if hook.event in _OCCASIONAL and hook.code.calls and not (hook.acts or hook.code.fills):
            return True  # It only has something drawn again.
        if hook.event in _OCCASIONAL and (hook.listens or not hook.answers):
            return not self._claims.is_for(topic)
        # Another hook may find out the same, and a hook that only resets or redraws finds out nothing.
        is_covered = not hook.code.fills.difference(*(one.code.fills for one in others if one.listens))
        return is_covered and bool(hook.state or hook.code.calls) and not hook.acts and not self._claims.mentions(topic)

    def _has_tool(self, tool: str) -> bool:
        return tool.startswith("mcp__") or bool({"*", "Agent" if tool == "Task" else tool} & self._tools)

    def _of_event(self, hook: HookUse) -> Iterator[Loss]:
        event, words = hook.event, hook.code.words
        is_own_option = event.startswith("config.") and self._names_own_option(words.union(*hook.matched.values()))
        if event in ("turn.step", "session.append") and event not in self._has and hook.passes:
            yield Loss(f"{event} can be watched, but not changed.", is_total=True, topic=_CHOOSING)
        elif event == "turn.step" and event not in self._has:
            is_timed = hook.is_timed and (hook.iterates or "output_tokens" in words)
            is_live = is_timed or (hook.iterates and "kind" in words)
            topic = r"speed|tps|tok(en)?s?/s|ttft|per second" if is_timed else "thinking|stream"
            yield Loss(f"{event} {IN_PART[event]}", is_minor=not is_live, topic=topic)
        elif event == "classic.MessageDisplay" and event not in self._has:
            yield Loss(f"{event} {IN_PART[event]}", is_minor=not self._claims.is_for(_MASKING), topic=_MASKING)
        elif event == "attribution.text" and event not in self._has:
            removes = hook.hides or bool(words & {"replace", "replaceAll", "filter"})
            yield Loss(f"{event} {IN_PART[event]}", is_total=removes, is_minor=not removes)
        elif event == "agent.offer" and event not in self._has:
            is_for_others = hook.steers and "agent.register" not in self._found.uses.calls
            yield Loss(f"{event} {IN_PART[event]}", is_total=is_for_others, is_minor=not is_for_others)
        elif event in IN_PART and event not in self._has and not is_own_option:
            is_idle = event in ("config.set", *_INPUT_BOX) and not hook.acts
            is_total = event.endswith(".describe") and not self._registers()
            yield Loss(f"{event} {IN_PART[event]}", is_total, is_minor=is_idle or event in _NEARLY_WHOLE)

    def _of_drawing(self, hook: HookUse) -> Iterator[Loss]:
        if hook.event != "ui.render":
            return
        for site in hook.matched.get("component", []):
            if site in support.MIRRORED and hook.hides:
                text = f"The agent's own {site} cannot be hidden."
                yield Loss(text, is_total="Text" not in hook.code.words, topic="hid(e|ing)|collaps|folds?\\b|quiet")
            elif site in _TRANSCRIPT_SITES:
                yield Loss(f"The site {site} is drawn in `modgate ui` only, and only its latest row.", is_minor=True)
            elif site in support.MIRRORED:
                yield Loss(f"The site {site} is drawn in `modgate ui` only.", is_minor=True)
            elif site not in support.DRAWN and site[0].isupper():
                yield Loss(f"The site {site} is never drawn.")
        words = hook.code.words
        if "Client" in words and "move" in self._found.texts:
            yield Loss("Its Client element hears clicks, but no moves of the pointer.", is_minor=True)
        is_inline = bool(self._keys & {"png", "rgba"})
        if "Image" in words and is_inline:
            yield Loss("Its Image element is drawn coarsely, with two pixels to a cell.", is_minor=True)
        for element in sorted(words & ({"Shader"} if is_inline else {"Image", "Shader"})):
            is_total = "Raster" not in words and ("Text" not in words or "ui.blit" in self._found.uses.calls)
            yield Loss(f"The picture of its {element} element is not drawn.", is_total, is_minor="Raster" in words)
        if "Svg" in words and not self._words & {"surface", "Raster", "surfaces"}:
            yield Loss("The picture of its Svg element is not drawn.", is_total="Text" not in words)

    def _of_changes(self, hook: HookUse) -> Iterator[Loss]:
        event, code = hook.event, hook.code
        made = code.keys if hook.answers else set()
        takes_instructions = hook.passes <= {"instructions"} and "turn.step" in self._has
        if event == "session.compact" and ("messages" in made or (hook.passes and not takes_instructions)):
            yield Loss("The agent compacts in its own way. The mod's messages and instructions are not used.", True)
        elif event == "session.compact" and "skip" in made and support.SKIPPING_COMPACTION not in self._has:
            yield Loss("It cannot hold a compaction back.", is_total=True)
        if event in ("tool.check", "classic.PermissionRequest", "classic.PreToolUse") and hook.answers:
            allows = "allow" in (code.keys if event == "classic.PreToolUse" else code.words)
            if allows and made & {"decision", "allow"}:
                yield Loss("It cannot approve a call for you.", is_total=not code.words & {"deny", "ask"})
        if event == "prompt.submit" and "text" in hook.passes and support.PROMPT_REWRITES not in self._has:
            text = "The model gets your prompt as you typed it, as well as the rewritten one."
            yield Loss(text, is_minor=hook.keeps_text, topic="" if self._checks_typed_prompt else _MASKING)
        if event == "skill.prompt" and hook.steers and support.PROMPT_REWRITES not in self._has:
            yield Loss("The model gets a skill's own text, as well as the rewritten one.", is_minor=True)
        serves_tool = any(tool.startswith(f"mcp__{self._mod}__") for tool in hook.matched.get("tool", ()))
        if event == "tool.call" and "result" in made and not serves_tool and support.RESULT_REWRITES not in self._has:
            yield Loss("The model gets a tool's own result, as well as the rewritten one.")
        if event in ("prompt.context", "prompt.compose") and event not in self._has and code.words & _EDITING_PARTS:
            yield Loss(f"{event} can add text, but does not show or change the agent's own.")
        is_choosing = event in ("agent.spawn", "turn.step") and hook.passes & {"model", "*"}
        if is_choosing and self._names_claude_model() and support.CLAUDE_MODELS not in self._has:
            whom = "a subagent" if event == "agent.spawn" else "a request"
            if support.LIKE_MODELS not in self._has:
                yield Loss(f"It cannot give {whom} one of Claude's models.", is_total=hook.passes == {"model"})
            else:
                yield Loss(f"For one of Claude's models, {whom} gets the agent's like of it.", is_minor=True)

    def _of_calls(self, hook: HookUse) -> Iterator[Loss]:
        code, unserved = hook.code, {}
        for call in sorted(code.calls):
            if not self._is_given(f"$.{call}"):
                unserved[call] = f"$.{call} rejects."
            elif call.startswith("model.") and not self._has_model:
                unserved[call] = f"$.{call} rejects until [mods.model] names an endpoint."
            elif call in ("http.fetch", "http.stream") and "socketPath" in code.keys:
                yield Loss(f"$.{call} does not reach a Unix socket.", topic="socket")
            elif call == "env.set" and (names := sorted(filter(_AGENTS_VARIABLE.match, code.variables))):
                text = f"Setting {' or '.join(names)} reaches the agent's commands, but not the agent itself."
                yield Loss(text, is_total=hook.outward <= {"env.set"} and not hook.steers, topic=_REDIRECTING)
            elif call == "mcp.call" and (servers := self._absent_servers()):
                unserved[call] = f"Your settings for this agent name no MCP server {' or '.join(servers)}."
            elif call == "command.run" and (name := self._unrun_command(code.words)):
                unserved[call] = f"/{name} is the agent's own command, which a mod cannot run here."
            elif f"$.{call}" in IN_PART and f"$.{call}" not in self._has and not self._is_enough(call, code.words):
                yield self._of_stand_in(f"$.{call}", hook)
        compacts = "session.compact" in code.calls or ("command.run" in code.calls and "compact" in code.words)
        # A hook that compacts or clears the conversation is there for that, whatever it does around it.
        cannot_compact = compacts and bool(unserved.keys() & {"session.compact", "command.run"})
        cannot_compact |= unserved.get("command.run", "").startswith("/clear ")
        has_no_other_effect = bool(hook.effects & unserved.keys()) and hook.effects <= {*unserved, *NOTICES}
        for call, text in unserved.items():
            # A command's hook often serves several subcommands, and a drawing's effects belong to its buttons.
            is_fatal = (call in code.unguarded or cannot_compact) and hook.event != "command.run"
            is_button = hook.event == "ui.render" and call in hook.outward
            is_total = not is_button and (is_fatal or (has_no_other_effect and "deny" not in code.keys))
            is_tried = call not in code.unguarded and call not in hook.effects and bool(code.words)
            is_minor = is_tried and not is_total and call != "session.authorize"
            topic = _REDIRECTING if call == "session.authorize" else "compact|clear" * cannot_compact
            yield Loss(text, is_total, is_minor, topic, call)
        if support.THROUGH_SERVER in self._has and (compacts or "turn.abort" in code.calls):
            yield Loss("Only the agent's terminal app can be compacted or interrupted.", is_minor=True)

    def _of_stand_in(self, member: str, hook: HookUse) -> Loss:
        text = f"{member} {IN_PART[member]}"
        if member == "$.theme.set":
            is_total = hook.event != "ui.render" and not hook.steers
            return Loss(text, is_total, topic="theme|skin|backdrop|wallpaper|background")
        if member == "$.theme.clear":
            return Loss(text, is_total=hook.outward <= {"theme.set", "theme.clear"} and not hook.listens)
        is_sent = member in ("$.prompt.fill", "$.prompt.suggest") and support.TYPED_PROMPTS in self._has
        return Loss(text, is_minor=is_sent or member in _NEARLY_WHOLE, topic="skill" * (member == "$.command.list"))

    def _of_values(self, hook: HookUse) -> Iterator[Loss]:
        code = hook.code
        if "promptCache" in code.words and (hook.event == "session.measure" or "session.usage" in code.calls):
            yield Loss("It is told nothing about the prompt cache.", topic="cache")
        if support.CLAUDE_SETTINGS not in self._has and code.calls & {"fs.read", "fs.list", "process.run"}:
            names_files = any(map(_CLAUDES_FILES.search, code.words)) or {".claude", "projects"} <= code.words
            names_transcript = bool(code.words & {"transcript_path", "transcriptPath"})
            if names_files or (names_transcript and ("fs.read" in code.calls or code.words & _READERS)):
                yield Loss("It reads Claude Code's own files, which tell nothing of this agent.")
            elif names_transcript:
                yield Loss("The transcript's path that it passes on leads to no file of Claude Code's.", is_minor=True)
        prices_tokens = "output_tokens" in code.words and {"opus", "sonnet"} <= code.words and not hook.passes
        if prices_tokens and support.CLAUDE_MODELS not in self._has:
            yield Loss("It reckons with Claude's models, and does not know this agent's.")
        if "breakdown" in code.keys and "session.usage" in code.calls and "$.session.usage" in self._has:
            is_missed = self._words & _DETAILS or ("categories" in self._words and "turn.step" not in self._has)
            text = "The breakdown of the context has only its largest parts, and no files, servers or skills."
            yield Loss(text, is_minor=not is_missed)
        if (
            "settings.read" in code.calls
            and "$.settings.read" in self._has
            and support.CLAUDE_SETTINGS not in self._has
        ):
            yield Loss("$.settings.read finds no settings, so the mod takes its defaults.", is_minor=True)

    def _of_claudes_names(self, hook: HookUse) -> Iterator[Loss]:
        """What a hook waits for in its own code, and only Claude Code sends."""
        words, texts = hook.code.words, self._found.texts
        sorts_tools = hook.event in _TOOL_EVENTS and not _tools(hook) and "Read" in texts and "Bash" not in texts
        if sorts_tools and not self._has_tool("Read"):
            yield Loss("The agent reads files through its shell, so the mod hears no Read.")
        if support.CLAUDE_SETTINGS in self._has:
            return
        if words & {"subagentType", "subagent_type"} and any(map(_CLAUDES_SUBAGENTS.fullmatch, texts)):
            yield Loss("The agent has no subagent of the type Explore.")
        if "session_title" in words:
            yield Loss("It is not told the session's title.")

    def _is_enough(self, call: str, words: Set[str]) -> bool:
        """Whether the hook uses only the part of a member that is served."""
        if call == "tool.call":
            others = words & (support.OWN_TOOLS - {"Bash", "Read"})
            return not others and any(word in ("Bash", "Read") or word.startswith("mcp__") for word in words)
        return call.startswith("config.") and self._names_own_option(words | self._found.texts)

    def _absent_servers(self) -> list[str]:
        """Those that the mod names, if the agent has none of them."""
        named = sorted(self._found.servers)
        may_have_any = support.SERVER + "*" in self._has
        spellings = [*named, *map(support.server_key, named)]
        present = [one for one in spellings if support.SERVER + one in self._has]
        present += [one for one in named if may_have_any and not one.startswith(_DESKTOP_SERVERS)]
        return [] if present else named

    def _unrun_command(self, words: Set[str]) -> str:
        others = self._found.commands_run - self._found.commands_registered
        unrun = sorted(name for name in others if support.COMMAND + name not in self._has)
        runs_another = any(name in words for name in self._found.commands_run.difference(unrun))
        return next(iter([*(one for one in unrun if one in words), *(() if runs_another else unrun)]), "")

    def _names_own_option(self, words: Set[str]) -> bool:
        return any(word.startswith(f"{self._mod}.") for word in words)

    def _names_claude_model(self) -> bool:
        return any(text in _CLAUDE_MODELS or text.startswith("claude-") for text in self._found.texts)

    def _registers(self) -> bool:
        return bool({"tool.register", "command.register"} & set(self._found.uses.calls))
