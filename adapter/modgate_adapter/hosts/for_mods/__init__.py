"""What each agent gives mods beyond its hooks' replies. It stands apart so that the hook client need not load it."""
