"""Keys, envelopes and chains."""
