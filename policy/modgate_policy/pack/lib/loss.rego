package modgate.lib

# Whether a path loses nothing, or only what modgate keeps a copy of and nobody but the agent would miss.
is_recoverable(path) if {
	path.loses in {"nothing", "built"}
} else if {
	path.kept
	path.own
} else if {
	path.kept
	path.loses == "scratch"
} else if {
	path.loses == "version"
	not _needs_a_copy(path)
}

# With undo switched off, and in a credential or a huge file, an agent can still edit.
_needs_a_copy(path) if {
	path.unkept == "failed"
} else if {
	path.unkept == "size"
	path.how != "edit"
}
