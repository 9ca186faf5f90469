"""What the daemon does in an agent's place, where hooks cannot ask the agent: calling its MCP servers and its model."""

import asyncio
import contextlib
import importlib
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from modgate_adapter.hosts.for_mods.base import ForMods, McpServer
from modgate_adapter.hosts.for_mods.skill_files import skills_in
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.spec.support import server_key
from modgate_engine.mods.types import ModEvent, Object

MCP_SECONDS = 120
CATALOGUE_SECONDS = 10


@dataclass(frozen=True)
class Beside:
    gives: ForMods
    env: Mapping[str, str]
    home: Path
    cwd: str
    side_folders: set[str]
    """Where an agent is now answering a mod. The daemon gives a session there no mods and no tools."""

    def with_hyphens(self, tool: str) -> str:
        """Codex spells the hyphens in an MCP server's name as underscores. Mods expect the name as configured."""
        if not tool.startswith("mcp__"):
            return tool
        spelled, _, rest = tool.removeprefix("mcp__").partition("__")
        servers = [name for name in self._servers() if name.replace("-", "_") == spelled]
        return f"mcp__{servers[0]}__{rest}" if len(servers) == 1 else tool

    def list_commands(self) -> list[Object]:
        """Claude Code lists skills as commands."""
        assert self.gives.skill_folders
        rows = [{"name": name, "description": "", "source": "builtin"} for name in sorted(self.gives.own_commands)]
        for skill in skills_in(self.gives.skill_folders(self.env, self.home, Path(self.cwd))):
            rows.append({"name": skill.name, "description": skill.frontmatter.get("description", ""), "source": "user"})
        return rows

    def server_named(self, name: str) -> str:
        return name if name in self._servers() else server_key(name)

    def _servers(self) -> Mapping[str, McpServer]:
        return self.gives.mcp_servers(self.env, self.home) if self.gives.mcp_servers else {}

    async def prepare_client(self) -> None:
        """Importing the MCP client takes seconds, which a mod's own time limit may not have."""
        if self.gives.mcp_servers:
            for module in ("mcp.client.stdio", "mcp.client.streamable_http"):
                await asyncio.to_thread(importlib.import_module, module)

    async def call_server(self, e: ModEvent) -> Object:
        """Each call has a connection of its own, so it shares no state with the agent's."""
        servers = self._servers()
        if e["server"] not in servers:
            raise Refusal(f"your own settings name no MCP server {e['server']}")
        await self.prepare_client()
        try:
            async with asyncio.timeout(MCP_SECONDS):
                return await self._call(servers[e["server"]], e["tool"], e["args"])
        except Exception as error:  # Its text may quote the server's settings, which hold keys.
            raise Refusal(f"the MCP server {e['server']} did not answer ({type(error).__name__})") from None

    async def _call(self, server: McpServer, tool: str, arguments: Object) -> Object:
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client
        from mcp.shared._httpx_utils import create_mcp_http_client

        async with contextlib.AsyncExitStack() as stack:
            if server.argv:
                log = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115 - the stack closes it
                env = {**self.env, **server.env}
                started = StdioServerParameters(command=server.argv[0], args=server.argv[1:], env=env, cwd=self.cwd)
                transport = stdio_client(started, log)
            else:
                http = await stack.enter_async_context(create_mcp_http_client(server.headers))
                transport = streamable_http_client(server.url, http_client=http)
            client = await stack.enter_async_context(Client(transport))
            answer = await client.call_tool(tool, arguments)
        return answer.model_dump(mode="json", by_alias=True, exclude_none=True)

    async def ask_model(self, e: ModEvent) -> Object:
        assert self.gives.model_command
        argv = self.gives.model_command(self.env, self.home, e["model"])
        text = "\n\n".join(filter(None, [e["system"], *(message["content"] for message in e["messages"])]))
        with tempfile.TemporaryDirectory(prefix="modgate-model-") as made:
            self.side_folders.add(folder := os.path.realpath(made))
            try:
                return {"text": await self._answer_of(argv, text, folder)}
            finally:
                self.side_folders.discard(folder)

    async def list_models(self) -> list[str]:
        if catalogue := self.gives.catalogue:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                async with asyncio.timeout(CATALOGUE_SECONDS):
                    return catalogue.read(await self._answer_of(list(catalogue.argv), "", str(self.home)) or "")
        return []

    async def _answer_of(self, argv: list[str], text: str, folder: str) -> str | None:
        pipe, env = subprocess.PIPE, {**self.env, "PWD": folder}
        child = await asyncio.create_subprocess_exec(
            *argv, cwd=folder, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        try:
            answer, _ = await child.communicate(text.encode(errors="replace"))
        finally:
            if child.returncode is None:
                child.terminate()
        return None if child.returncode else answer.decode(errors="replace").strip()
