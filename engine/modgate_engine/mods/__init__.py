"""Claude Code mods, run in a sandbox and under the policy. Nothing here knows a host or a terminal.

Start at `manager.Mods`, which makes a `session.ModSession` for each agent session. An agent is a `host.Host`, a screen
is a `surface.Surface`, and `chain` is the one place where hooks are run. This module imports nothing, so that reading
the settings stays cheap.
"""
