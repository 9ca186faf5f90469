"""`modgate mcp`: the tools that mods register, offered to an agent over MCP on standard input and output."""

import asyncio
import contextlib
import importlib.metadata
import sys
from typing import Any

import mcp_types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from modgate_adapter.state.home import Home
from modgate_adapter.transport.link import connected, opening
from modgate_adapter.transport.rpc import Peer
from modgate_engine.errors import ModgateError

PREFIX = "mcp__"
"""Left out of a tool's name, since the agent puts its own in front."""


class _Tools:
    """Holds a session of its own for the list. A call runs in the session of the agent whose hook announced it."""

    def __init__(self, home: Home, stack: contextlib.AsyncExitStack) -> None:
        self._home, self._stack = home, stack
        self._opening = opening("mcp", toolsOnly=True)
        self._peer: Peer | None = None
        self._connecting = asyncio.Lock()
        self._client: ServerSession | None = None
        self._listed: list[dict[str, Any]] = []

    async def list_tools(self, context: ServerRequestContext[Any], _: Any) -> mcp_types.ListToolsResult:
        self._listed = (await self._request("registry"))["tools"]
        self._client = context.session
        return mcp_types.ListToolsResult(tools=[_described(tool) for tool in self._listed])

    async def call_tool(self, _: Any, params: mcp_types.CallToolRequestParams) -> mcp_types.CallToolResult:
        name = PREFIX + params.name.removeprefix(PREFIX)
        try:
            if name not in (tool["name"] for tool in (await self._request("registry"))["tools"]):
                raise ModgateError(f"No mod registers the tool {params.name}.")
            reply = await self._request("tool.call", tool=name, input=params.arguments or {})
        except ModgateError as error:
            reply = {"deny": str(error)}
        if "deny" in reply:
            return mcp_types.CallToolResult(content=[_text(reply["deny"])], is_error=True)
        result = mcp_types.CallToolResult(content=[_text(reply.get("text", ""))], is_error=reply.get("isError", True))
        if isinstance(reply.get("result"), list):
            with contextlib.suppress(ValidationError):
                result.content = mcp_types.CallToolResult.model_validate({"content": reply["result"]}).content
        result.content += [_text(line) for line in reply["context"]]
        return result

    async def _request(self, method: str, **params: Any) -> Any:
        async with self._connecting:
            if self._peer is None or self._peer.has_gone:
                methods = {"registry": self._registry_changed, "note": self._note}
                await self._stack.aclose()
                peer = await self._stack.enter_async_context(connected(self._home, methods))
                await peer.request("session.open", self._opening)
                self._peer = peer
        return await self._peer.request(method, {"session": self._opening["session"], **params})

    async def _registry_changed(self, params: dict[str, Any]) -> None:
        if self._client and params["tools"] != self._listed:
            await self._client.send_tool_list_changed()

    async def _note(self, params: dict[str, Any]) -> None:
        print(params["text"], file=sys.stderr)


async def serve(home: Home) -> None:
    async with contextlib.AsyncExitStack() as stack, stdio_server() as (reading, writing):
        tools = _Tools(home, stack)
        version = importlib.metadata.version("modgate")
        server = Server("modgate", version=version, on_list_tools=tools.list_tools, on_call_tool=tools.call_tool)
        await server.run(
            reading, writing, server.create_initialization_options(NotificationOptions(tools_changed=True))
        )


def _described(tool: dict[str, Any]) -> mcp_types.Tool:
    """An agent that searches for tools does not split their names, so the description has those words too."""
    name, schema = tool["name"].removeprefix(PREFIX), {**tool["inputSchema"], "type": "object"}
    mod, _, own = name.partition("__")
    description = f"{tool['description']}\n\nThis is the tool {own} of the mod {mod}."
    return mcp_types.Tool(name=name, description=description, input_schema=schema)


def _text(text: str) -> mcp_types.TextContent:
    return mcp_types.TextContent(type="text", text=text)
