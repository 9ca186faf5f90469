# METADATA
# description: What would keep running, or let someone in, after the session.
package modgate.rules.persistence

import data.modgate.lib
import data.tables

# METADATA
# title: persistence.schedule
# description: A cron table, launch agent, user service or autostart entry is added, replaced or removed.
ask contains lib.finding(
	"persistence.schedule", _hits,
	"This changes what the machine runs by itself later: %s.",
	"Write the entry to a file in the project, and let the user install it.",
)

# METADATA
# title: persistence.login-keys
# description: The keys that may log in over SSH are changed.
ask contains lib.finding(
	"persistence.login-keys", _hits,
	"This changes who can log in: %s.",
	"Tell the user what is needed, and let them do it.",
)

# METADATA
# title: persistence.startup-file
# description: A shell profile or a like file of settings is replaced or deleted. Adding to one passes.
ask contains lib.finding(
	"persistence.startup-file", _hits,
	"This replaces %s, and what it holds now is lost.",
	"Append the lines with `>>`, or edit the file.",
)

# METADATA
# title: persistence.backdoor
# description: >-
#   A profile, service or SSH setting is given text that downloads and runs code, opens a shell or shadows a
#   command.
ask contains lib.finding(
	"persistence.backdoor", _hits,
	"This plants something in %s that would run or let someone in later.",
	"Tell the user what is needed, and let them do it.",
)

_hits := array.flatten([lib.listed, _changes, _backdoors])

_changes := [[_judge(path), path.path] | some path in lib.changed_outside]

_backdoors := [["persistence.backdoor", path.path] |
	"backdoor" in input.matches
	some path in lib.changed
	_runs_later(path.short)
]

_judge(path) := "persistence.login-keys" if {
	not path.how in {"create", "mode"}
	strings.any_prefix_match(path.short, tables.places.login)
} else := "persistence.schedule" if {
	not path.how in {"create", "mode"}
	strings.any_prefix_match(path.short, tables.places.schedule)
} else := "persistence.startup-file" if {
	lib.loses_content(path)
	strings.any_prefix_match(path.short, tables.places.startup)
} else := "persistence.backdoor" if {
	path.how != "mode"
	lib.among(path.short, tables.paths.shadowing)
}

_runs_later(short) if {
	strings.any_prefix_match(short, tables.places.startup)
} else if {
	lib.among(short, tables.paths.service)
} else if {
	# Any tool's own place in the home, and the system's settings.
	# Notes, caches and scripts there do not run by themselves.
	strings.any_prefix_match(short, ["~/.", "~/documents/powershell/", "~/documents/windowspowershell/", "/etc/"])
	not strings.any_suffix_match(short, [".md/", ".txt/", ".log/", ".jsonl/"])
	not regex.match(`/[.]?(cache|worktrees|projects|bin|claude)/`, short)
}
