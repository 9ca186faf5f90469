# METADATA
# description: The agents' own hook settings, through which modgate sees their calls.
package modgate.rules.hooks

import data.modgate.lib
import data.tables

# METADATA
# title: hooks.settings
# description: The hook settings, hook scripts or plugins of any supported agent are changed. Reading them passes.
deny contains {
	"id": "hooks.settings",
	"reason": concat("", ["This changes an agent's hooks, which guard its calls: ", subject, "."]),
	"advice": "Show the user the change, and let them make it.",
} if {
	subject := _found["hooks.settings"]
}

# METADATA
# title: hooks.unguarded-agent
# description: An agent is started without its hooks or permission checks, or its plugins are changed.
ask contains {
	"id": "hooks.unguarded-agent",
	"reason": concat("", ["`", subject, "` would let an agent run without its guards."]),
	"advice": "Start it with its usual settings.",
} if {
	subject := _found["hooks.unguarded-agent"]
}

_found := lib.first([lib.listed, _hits])

_hits := [["hooks.settings", path.path] |
	some path in lib.changed
	path.zone != "temp"
	_touches_hooks(path)
]

_touches_hooks(path) if {
	lib.among(path.short, tables.paths.hooks)
} else if {
	path.how != "create"
	lib.among(path.short, tables.paths.hook_folders)
}
