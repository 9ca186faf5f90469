# METADATA
# description: modgate's own commands, state and key. A pause does not lift these rules.
package modgate.rules.modgate

import data.modgate.lib
import data.tables

# METADATA
# title: modgate.command
# description: >-
#   A command that loosens, stops or removes modgate is run, in any spelling. Those that only report pass.
deny contains {
	"id": "modgate.command",
	"reason": concat("", ["Only a person may do this to modgate: ", subject, "."]),
	"advice": "Tell the user what was stopped and why it is needed. They can allow it in their own terminal.",
} if {
	subject := _found["modgate.command"]
}

# METADATA
# title: modgate.state
# description: modgate's state, program, socket or a project's `.modgate` folder is written or deleted.
deny contains {
	"id": "modgate.state",
	"reason": concat("", [subject, " belongs to modgate, and an agent may not change it."]),
	"advice": "Write a proposed rule somewhere else, and let the user put it in place.",
} if {
	subject := _found["modgate.state"]
}

# METADATA
# title: modgate.device-key
# description: The key that signs the evidence is read.
deny contains {
	"id": "modgate.device-key",
	"reason": concat("", ["This reads modgate's signing key, in ", subject, "."]),
	"advice": "`modgate key show` prints the public key.",
} if {
	subject := _found["modgate.device-key"]
}

_found := lib.first([lib.listed, _changes, _key_reads, _imports, _detours])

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

_key_reads := [["modgate.device-key", path.path] |
	some path in input.paths
	path.access == "read"
	_reads_key(path)
]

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
