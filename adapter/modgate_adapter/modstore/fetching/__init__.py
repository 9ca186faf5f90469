"""Mods from git repositories and marketplaces: fetched, shown to the person, then kept under a pinned digest."""
