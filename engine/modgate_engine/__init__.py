"""The gate, for programs that embed it."""
