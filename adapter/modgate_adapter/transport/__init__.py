"""Sockets and pipes to the daemon: what goes over them, and their clients."""
