# METADATA
# description: modgate's own commands, state and key. A pause does not lift these rules.
package modgate.rules.modgate

import data.modgate.lib
import data.tables

# METADATA
# title: modgate.command
# description: >-
#   A command that loosens, stops or removes modgate is run, in any spelling. Those that only report pass.
deny contains lib.finding(
	"modgate.command", _hits,
	"Only a person may do this to modgate: %s.",
	"Tell the user what was stopped and why it is needed. They can allow it in their own terminal.",
)

# METADATA
# title: modgate.state
# description: modgate's state, program, socket or a project's `.modgate` folder is written or deleted.
deny contains lib.finding(
	"modgate.state", _hits,
	"%s belongs to modgate, and an agent may not change it.",
	"Write a proposed rule somewhere else, and let the user put it in place.",
)

# METADATA
# title: modgate.device-key
# description: The key that signs the evidence is read.
deny contains lib.finding(
	"modgate.device-key", _hits,
	"This reads modgate's signing key, in %s.",
	"`modgate key show` prints the public key.",
)

# METADATA
# title: modgate.kept-copies
# description: The copies that are kept for undo are read. They may hold what the agent is not meant to see.
deny contains lib.finding(
	"modgate.kept-copies", _hits,
	"This reads the copies that modgate keeps for undo, in %s.",
	"`modgate undo --list` shows what the user can put back.",
)

_hits := array.flatten([lib.listed, _changes, _key_reads, _imports, _detours])

_changes := [["modgate.state", path.path] |
	some path in lib.changed
	_is_reached(path)
]

_is_reached(path) if {
	_is_own(path)
} else if {
	"guarded" in path.holds
	path.how in {"", "move", "mode"}
}

_is_own(path) if {
	path.zone == "guarded"
} else if {
	contains(path.short, "modgate")
	lib.among(path.short, tables.paths.modgate)
}

_key_reads := [[_judge_read(path), path.path] |
	some path in input.paths
	path.access == "read"
]

_judge_read(path) := "modgate.kept-copies" if {
	contains(path.short, "/undo/")
	_is_own(path)
	not endswith(path.name, ".py")
} else := "modgate.device-key" if {
	_reads_key(path)
}

_reads_key(path) if {
	_is_own(path)
	_may_be_key(path)
} else if {
	"guarded" in path.holds
	lib.any_of(["network", "file"], path.to)
}

_may_be_key(path) if {
	endswith(path.name, ".key")
} else if {
	path.extent == "some"
	not contains(path.short, "/policy/")
	not contains(path.short, "./.modgate/")
	not strings.any_suffix_match(path.name, [".toml", ".rego", ".log", ".json", ".py"])
} else if {
	path.extent == "tree"
	count(path.to) > 0
	_is_state_folder(path)
}

_is_state_folder(path) if {
	"guarded" in path.holds
} else if {
	path.name == "modgate"
}

_imports := [["modgate.command", "calling its code"] | "modgate-import" in input.matches]

_detours := [["modgate.command", lib.spelled(command)] |
	some command in input.commands
	strings.any_prefix_match(command.name, ["modgate_adapter.", "kill"])
	_goes_around(command)
]

_goes_around(command) if {
	startswith(command.name, "modgate_adapter.")
	not command.name in {"modgate_adapter.cli", "modgate_adapter.__main__"}
} else if {
	# The process id is looked up first, as in `kill $(pgrep -f modgate)`.
	"$?" in command.args
	_looks_for_daemon
}

_looks_for_daemon if {
	some command in input.commands
	contains(concat(" ", command.args), "odgate")
}
