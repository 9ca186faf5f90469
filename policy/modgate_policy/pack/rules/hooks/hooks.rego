# METADATA
# description: The agents' own hook settings, through which modgate sees their calls.
package modgate.rules.hooks

import data.modgate.lib
import data.tables

# METADATA
# title: hooks.settings
# description: The hook settings, hook scripts or plugins of any supported agent are changed. Reading them passes.
deny contains lib.finding(
	"hooks.settings", _hits,
	"This changes an agent's hooks, which guard its calls: %s.",
	"Show the user the change, and let them make it.",
)

# METADATA
# title: hooks.unguarded-agent
# description: An agent is started without its hooks or permission checks, or its plugins are changed.
ask contains lib.finding(
	"hooks.unguarded-agent", _hits,
	"`%s` would let an agent run without its guards.",
	"Start it with its usual settings.",
)

_hits := array.flatten([lib.listed, _path_hits])

_path_hits := [["hooks.settings", path.path] |
	some path in lib.changed
	path.zone != "temp"
	_touches_hooks(path)
	not _is_inert(path)
]

# No agent loads a backup of its settings, or an empty folder.
_is_inert(path) if {
	_is_a_backup(path.name)
	path.extent == "one"
	path.how in {"replace", "create"}
} else if {
	path.by == "mkdir"
	not contains(path.name, ".")
}

_is_a_backup(name) if {
	regex.match(`^settings([.]local)?([.]json[._-].+|.*[._-](bak|backup|orig|old|save).*)$`, name)
} else if {
	strings.any_suffix_match(name, [".bak", ".backup", ".orig", ".old"])
}

_touches_hooks(path) if {
	lib.among(path.short, tables.paths.hooks)
} else if {
	path.how != "create"
	lib.among(path.short, tables.paths.hook_folders)
}
