"""What a call would lose of this machine's files, whose work that is, and what to keep of it."""
