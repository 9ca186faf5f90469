"""An enrolled machine's side of core. Only `state` is on the way of a call, and it touches no network."""
