"""`mcp`: mods' tools for an agent."""

import typer

from modgate_adapter.state.home import Home

app = typer.Typer()


@app.command()
def mcp() -> None:
    """Serve the tools that mods register, over MCP on standard input and output. `install` sets this up."""
    import asyncio

    from modgate_adapter.modhost.mcp_server import serve

    asyncio.run(serve(Home.from_environment()))
