"""Where a call leads beyond this machine's files: hosts, pushes, packages, clusters and cloud accounts."""
