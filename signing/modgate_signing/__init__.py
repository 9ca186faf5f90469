"""Keys, envelopes and chains, as pure functions that raise. Programs verify evidence through `modgate_engine`."""
