"""Running an event through the hooks of one session's mods. `chain` is the one place where hooks are run."""
