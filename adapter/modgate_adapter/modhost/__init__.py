"""Joins the mods engine to agents.

`flow` raises a session's events in Claude Code's order. `hooked` drives it for an agent that only has hooks, and
`plugged` for a plugin that speaks the session protocol. In the daemon only `sessions` imports the engine, and only
once a mod is configured.
"""
