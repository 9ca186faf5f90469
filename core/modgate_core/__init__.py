"""The server that hands out signed bundles and collects evidence."""
