"""Running a mod's code: one Deno process for each mod, and in it one realm for each agent session."""
