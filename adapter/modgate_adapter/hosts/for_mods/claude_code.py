"""What Claude Code gives mods."""

from collections.abc import Mapping
from pathlib import Path

from modgate_adapter.hosts import claude_mods, claude_status
from modgate_adapter.hosts.claude_code import MODS_LOCK, users_status_line
from modgate_adapter.hosts.claude_managed import managed_file
from modgate_adapter.hosts.for_mods.base import ForMods, McpServer, OwnMod, Variables, mcp_servers_in
from modgate_adapter.hosts.results import text_of
from modgate_adapter.hosts.transcripts import Row, Transcript
from modgate_adapter.hosts.wiring import Item, Site, setting


def _read_row(transcript: Transcript, row: Row) -> None:
    if row["type"] == "cost-state":
        transcript.cost = float(row["totalCostUSD"])
    if row["type"] not in ("user", "assistant") or row.get("isMeta") or row.get("isSidechain"):
        return
    body = row["message"]
    blocks = [{"type": "text", "text": body["content"]}] if isinstance(body["content"], str) else body["content"]
    text = "".join(block["text"] for block in blocks if block["type"] == "text")
    message = transcript.say(row["type"], text, body.get("id", ""))
    for block in blocks:
        if block["type"] == "tool_use":
            transcript.use_tool(message, block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            output, failed = text_of(block.get("content")), bool(block.get("is_error"))
            transcript.report(message, block["tool_use_id"], output, row.get("toolUseResult"), failed)
    if "usage" in body and body["model"] != "<synthetic>":
        transcript.model = body["model"]
        transcript.count(body["id"], body["usage"])


def _folder(env: Variables, home: Path) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home / ".claude")


def _settings_files(env: Variables, home: Path, project: Path) -> Mapping[str, Path]:
    return {
        "user": _folder(env, home) / "settings.json",
        "project": project / ".claude/settings.json",
        "local": project / ".claude/settings.local.json",
    }


def _own_mods(env: Variables, home: Path, project: Path) -> list[OwnMod]:
    if setting(managed_file(Site(scope="managed", home=home, state=home, project=project, env=env)), *MODS_LOCK):
        return []
    files = _settings_files(env, home, project)

    def switch(plugin: claude_mods.Plugin) -> tuple[Path, Item] | str:
        if not plugin.id:
            return f"Take {plugin.root} out of {claude_mods.FOLDERS_VARIABLE}."
        # The project's file is shared with others, and the local one overrides it.
        of_project = {files["project"], files["local"]} - {files["user"]}
        is_local = any(setting(path, "enabledPlugins", plugin.id) for path in of_project)
        return files["local" if is_local else "user"], Item(("enabledPlugins",), False, plugin.id)

    def own(plugin: claude_mods.Plugin) -> OwnMod:
        name = str(setting(plugin.root / ".claude-plugin/plugin.json", "name") or plugin.root.name)
        # A project's values are left out, because in modgate they would apply to every project.
        keys = [plugin.id] if plugin.id else [name, f"{name}@inline"]
        stored = (setting(files["user"], "pluginConfigs", key, "options") for key in keys)
        return OwnMod(name, plugin.root, switch(plugin), next((one for one in stored if isinstance(one, dict)), {}))

    loaded = claude_mods.loaded_mods(_folder(env, home), project, env, list(files.values()))
    return [own(plugin) for plugin in loaded if plugin.is_certain]


def _status_obstacle(env: Variables, home: Path, project: Path) -> str:
    for path in reversed(list(_settings_files(env, home, project).values())):
        if (line := users_status_line(path)) is not None:
            remedy = f"Put `modgate mods status-line |` in front of the command of `statusLine` in {path}."
            return "" if "mods status-line" in line else remedy
    return ""


def _mcp_servers(env: Variables, home: Path) -> Mapping[str, McpServer]:
    servers = setting(Path(env.get("CLAUDE_CONFIG_DIR") or home, ".claude.json"), "mcpServers")
    return mcp_servers_in(servers, "headers")


def _model_command(env: Variables, home: Path, model: str) -> list[str]:
    return ["claude", "--print", "--tools=", "--strict-mcp-config", "--no-session-persistence", f"--model={model}"]


FOR_MODS = ForMods(
    read_row=_read_row,
    has_rate_limits=True,
    has_cost=True,
    status_figures=claude_status.kept_figures,
    status_obstacle=_status_obstacle,
    tool_names=frozenset({"*"}),
    knows_claude_aliases=True,
    settings_files=_settings_files,
    own_mods=_own_mods,
    mcp_servers=_mcp_servers,
    model_command=_model_command,
    stored_values=lambda env, home, mod: claude_mods.stored_values(_folder(env, home), mod),
    is_interactive=lambda env: not env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"),
    is_task_notice=lambda prompt: prompt.startswith("<task-notification>"),
)
