"""What touches a developer's machine: the hook, the daemon, the hosts and the command line. Not a public API."""
