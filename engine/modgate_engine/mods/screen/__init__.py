"""What the mods of one session draw, and the surfaces on which it is shown."""
