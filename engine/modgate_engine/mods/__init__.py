"""Claude Code mods, run in a sandbox and under the policy. Nothing here knows an agent or a terminal.

The folders are floors, and imports run downward only:

- `testing` is the test kit.
- `session` loads the mods of one agent session and raises its events. Start at `session.manager.Mods`.
- `api` serves the members of `$`.
- `screen` keeps what mods draw.
- `dispatch` runs an event through the mods' hooks.
- `sandbox` runs a mod's code in Deno.
- `loading` reads a mod's folder without running it.
- `spec` describes the events, members and elements of the API.

This module imports nothing, so that reading the settings stays cheap.
"""
