"""The mods that this machine has: fetching, keeping and listing them."""
