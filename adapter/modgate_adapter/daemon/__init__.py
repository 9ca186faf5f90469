"""The process that decides calls, so that no hook waits for a policy to compile."""
