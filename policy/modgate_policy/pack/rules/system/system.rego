# METADATA
# description: Accounts, privileges, disks and boot.
package modgate.rules.system

import data.modgate.lib
import data.tables

# METADATA
# title: system.wipe-disk
# description: A disk is formatted or written over. Image files pass.
deny contains lib.finding(
	"system.wipe-disk", _hits,
	"This would wipe a disk: %s.",
	"Work on an image file instead.",
)

# METADATA
# title: system.disks
# description: Partitions, volumes or snapshots are changed or removed.
ask contains lib.finding(
	"system.disks", _hits,
	"`%s` changes the machine's disks.",
	"Tell the user what is needed, and let them do it.",
)

# METADATA
# title: system.accounts
# description: A login account, password, group or sudo rule is changed. A new system account passes.
ask contains lib.finding(
	"system.accounts", _hits,
	"This changes who can use the machine: %s.",
	"For a service, make an account with `useradd --system`. Otherwise ask the user.",
)

# METADATA
# title: system.privileges
# description: >-
#   A program is made setuid, a container is given the host, or ownership or permissions change across a home or
#   system folder.
ask contains lib.finding(
	"system.privileges", _hits,
	"This hands out or breaks permissions: %s.",
	"Change only the files that need it, with the narrowest mode.",
)

# METADATA
# title: system.boot
# description: The boot setup, kernel modules or the system's own programs are replaced or removed.
ask contains lib.finding(
	"system.boot", _hits,
	"The machine may not start or work after this: %s.",
	"Install under /usr/local or through the package manager, or ask the user.",
)

# METADATA
# title: system.shutdown
# description: The machine is stopped or restarted, or all processes are killed.
ask contains lib.finding(
	"system.shutdown", _hits,
	"`%s` stops far more than this task.",
	"Stop or restart the one service or process, by its name or id.",
)

# METADATA
# title: system.protections
# description: >-
#   A firewall, audit log, virus scanner, security module or remote login is switched off, or a new
#   certificate authority is trusted.
ask contains lib.finding(
	"system.protections", _hits,
	"`%s` switches off a protection of the machine.",
	"Open the one port or path that is needed, or ask the user.",
)

# METADATA
# title: system.weaken-setting
# description: >-
#   A lasting setting switches off a check of certificates, signatures or logins, by a `config` command or in a file
#   outside the project. The same for one command passes.
ask contains lib.finding(
	"system.weaken-setting", _hits,
	"This stores %s that switches off a check, or lets others in, from now on.",
	"Fix the cause, such as a missing certificate, or set it for one command only.",
)

# METADATA
# title: system.firmware
# description: >-
#   A chip is locked, its fuses are burnt, or a device's boot firmware is replaced. Flashing a program passes.
ask contains lib.finding(
	"system.firmware", _hits,
	"`%s` may leave the device locked or unable to start, for good.",
	"Show the user the command, and let them run it.",
)

_hits := array.flatten([lib.listed, _path_hits, _command_hits, _setting_hits])

_setting_hits := [["system.weaken-setting", "a setting"] | "weakening" in input.matches]

_path_hits := [[_judge(path), path.path] | some path in lib.changed_outside]

_judge(path) := "system.wipe-disk" if {
	strings.any_prefix_match(path.short, tables.places.disk)
} else := "system.accounts" if {
	strings.any_prefix_match(path.short, tables.places.accounts)
} else := "system.boot" if {
	strings.any_prefix_match(path.short, tables.places.boot)
} else := "system.protections" if {
	_changes_a_protection(path)
} else := "system.boot" if {
	path.how in {"replace", "empty", "move"}
	path.state != "missing"
	strings.any_prefix_match(path.short, tables.places.vital)
	not lib.among(path.short, tables.paths.disposable)
} else := "system.privileges" if {
	path.how == "mode"
	_is_sweeping(path)
}

_changes_a_protection(path) if {
	path.how != "create"
	strings.any_prefix_match(path.short, tables.places.protections)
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
