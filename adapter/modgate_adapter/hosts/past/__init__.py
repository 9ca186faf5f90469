"""Where each agent leaves the transcripts of its past sessions, and which calls they hold."""
