"""What the mods API is: its events and members, the shapes of their results, and the elements that mods draw."""
