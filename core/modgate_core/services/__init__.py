"""What core does, free of HTTP. Every method blocks, and may be called from any thread."""
