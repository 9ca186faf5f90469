"""The gate, in the caller's process or contained in a child."""
