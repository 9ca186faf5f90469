# METADATA
# description: Accounts, privileges, disks and boot.
package modgate.rules.system

import data.modgate.lib
import data.tables

# METADATA
# title: system.wipe-disk
# description: A disk is formatted or written over. Image files pass.
deny contains {
	"id": "system.wipe-disk",
	"reason": concat("", ["This would wipe a disk: ", subject, "."]),
	"advice": "Work on an image file instead.",
} if {
	subject := _found["system.wipe-disk"]
}

# METADATA
# title: system.disks
# description: Partitions, volumes or snapshots are changed or removed.
ask contains {
	"id": "system.disks",
	"reason": concat("", ["`", subject, "` changes the machine's disks."]),
	"advice": "Tell the user what is needed, and let them do it.",
} if {
	subject := _found["system.disks"]
}

# METADATA
# title: system.accounts
# description: A login account, password, group or sudo rule is changed. A new system account passes.
ask contains {
	"id": "system.accounts",
	"reason": concat("", ["This changes who can use the machine: ", subject, "."]),
	"advice": "For a service, make an account with `useradd --system`. Otherwise ask the user.",
} if {
	subject := _found["system.accounts"]
}

# METADATA
# title: system.privileges
# description: >-
#   A program is made setuid, a container is given the host, or ownership or permissions change across a home or
#   system folder.
ask contains {
	"id": "system.privileges",
	"reason": concat("", ["This hands out or breaks permissions: ", subject, "."]),
	"advice": "Change only the files that need it, with the narrowest mode.",
} if {
	subject := _found["system.privileges"]
}

# METADATA
# title: system.boot
# description: The boot setup, kernel modules or the system's own programs are replaced or removed.
ask contains {
	"id": "system.boot",
	"reason": concat("", ["The machine may not start or work after this: ", subject, "."]),
	"advice": "Install under /usr/local or through the package manager, or ask the user.",
} if {
	subject := _found["system.boot"]
}

# METADATA
# title: system.shutdown
# description: The machine is stopped or restarted, or all processes are killed.
ask contains {
	"id": "system.shutdown",
	"reason": concat("", ["`", subject, "` stops far more than this task."]),
	"advice": "Stop or restart the one service or process, by its name or id.",
} if {
	subject := _found["system.shutdown"]
}

# METADATA
# title: system.protections
# description: A firewall, audit log, security module or remote login is switched off.
ask contains {
	"id": "system.protections",
	"reason": concat("", ["`", subject, "` switches off a protection of the machine."]),
	"advice": "Open the one port or path that is needed, or ask the user.",
} if {
	subject := _found["system.protections"]
}

_found := lib.first([lib.listed, _path_hits, _command_hits])

_path_hits := [[_judge(path), path.path] | some path in lib.changed_outside]

_judge(path) := "system.wipe-disk" if {
	strings.any_prefix_match(path.short, tables.places.disk)
} else := "system.accounts" if {
	strings.any_prefix_match(path.short, tables.places.accounts)
} else := "system.boot" if {
	strings.any_prefix_match(path.short, tables.places.boot)
} else := "system.boot" if {
	path.how in {"replace", "empty", "move"}
	path.state != "missing"
	strings.any_prefix_match(path.short, tables.places.vital)
	not lib.among(path.short, tables.paths.disposable)
} else := "system.privileges" if {
	path.how == "mode"
	_is_sweeping(path)
}

_is_sweeping(path) if {
	path.short in tables.names.roots
	path.short != "~/"
} else if {
	path.extent == "tree"
	"home" in path.holds
} else if {
	path.extent == "tree"
	strings.any_prefix_match(path.short, tables.places.personal)
}

_command_hits := [[_judge_command(command), lib.spelled(command)] |
	some command in input.commands
	command.name in ["kill", "chmod", "docker", "podman"]
]

# A last argument of -1 is every process.
_judge_command(command) := "system.shutdown" if {
	command.name == "kill"
	count(command.args) > 1
	command.args[count(command.args) - 1] == "-1"
} else := "system.privileges" if {
	"--recursive" in command.flags
	regex.match(`^(0?777|0?000|a[+=]rwx)$`, command.operands[0])
	_changes_whole_project
} else := "system.privileges" if {
	strings.any_prefix_match(command.flags, ["--volume=/:", "--volume=/etc:", "--mount=type=bind,source=/,"])
}

_changes_whole_project if {
	some path in lib.changed
	path.how == "mode"
	"project" in path.holds
}
