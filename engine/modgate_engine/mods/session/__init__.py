"""The mods of one agent session: loading them, keeping them current, and raising the agent's events."""
