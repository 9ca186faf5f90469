# METADATA
# description: |
#   The rules behind controls.toml. A pack that has such a file gets this module, and one check in
#   `data.controls.checks` for each `[[rule]]` and each list. A check's entries hold its patterns as expressions.
package modgate.rules.controls

deny contains hit[1] if {
	some hit in _hits
	hit[0] == "deny"
}

ask contains hit[1] if {
	some hit in _hits
	hit[0] == "ask"
}

warn contains hit[1] if {
	some hit in _hits
	hit[0] == "warn"
}

# Each hit is an effect and a finding.
_hits := [_hit(check) |
	some check in data.controls.checks
	_holds_here(check.repositories)
]

_holds_here(repositories) if {
	count(repositories) == 0
} else if {
	some remote in input.remotes
	_listed(repositories, remote)
}

_hit(check) := [check.effect, _finding(check, replace(check.says, "%s", name))] if {
	name := _breaches(check)[0]
} else := [_when_unsure(check.effect), {"id": check.id, "reason": reason, "advice": advice}] if {
	name := _unknown(check)[0]
	reason := concat("", ["The team's controls cannot be checked, because this is not known: ", name, "."])
	advice := "Write the target out in the command."
}

_finding(check, said) := {"id": check.id, "reason": said, "advice": "Ask the user if this is needed."} if {
	check.reason == ""
} else := {"id": check.id, "reason": check.reason, "advice": ""} if {
	check.list == "rule"
} else := {"id": check.id, "reason": check.reason, "advice": said}

_when_unsure(effect) := "warn" if {
	effect == "warn"
} else := "ask"

_breaches(check) := [concat(" ", array.flatten([command.name, array.slice(command.args, 0, 6)])) |
	some command in input.commands
	_fits(check.entries, command)
] if {
	check.list == "rule"
} else := [target[0] |
	some target in _targets(check.list)
	target[1]
	_breaks(check, target[0])
]

_unknown(check) := array.flatten([
	[target[0] | some target in _targets(check.list); target[1] == false],
	[gap.text | some gap in input.unresolved; gap.kind == "limit"],
])

_breaks(check, name) if {
	check.allows
	not _listed(check.entries, name)
} else if {
	check.allows == false
	_listed(check.entries, name)
} else if {
	check.list == "git.protected"
	name == "*"
}

# As in .gitignore, the last entry that matches decides.
_listed(entries, name) if {
	matching := [entry | some entry in entries; regex.match(entry.regex, name)]
	last := matching[count(matching) - 1]
	object.get(last, "negated", false) == false
}

# What a list is held against. Each target is a name and whether that is known.
_targets(list) := [[concat(".", [replace(input.mcp.server, ".", "_"), input.mcp.tool]), true]] if {
	list == "mcp.allow"
	concat("", [input.mcp.server, input.mcp.tool]) != ""
} else := [[endpoint.host, endpoint.known] | some endpoint in input.endpoints; endpoint.local == false] if {
	list == "network.allow"
} else := [_named(push.address) | some push in input.pushes; push.address != ""] if {
	list == "git.push_to"
} else := [_named(push.branch) | some push in input.pushes; push.branch != ""] if {
	list == "git.protected"
} else := [_named(concat(":", [taken.ecosystem, taken.name])) | some taken in input.packages; taken.name != ""] if {
	list == "packages.deny"
} else := [_named(taken.registry) | some taken in input.packages; taken.registry != ""] if {
	list == "packages.registries"
} else := _paths(list, [path | some path in input.paths; path.access != "read"]) if {
	list == "paths.read_only"
} else := _paths(list, [path | some path in input.paths; _gives_content(path)]) if {
	list == "paths.private"
} else := _changed_contexts("kube") if {
	list == "production.kube_contexts"
} else := _changed_contexts("cloud") if {
	list == "production.cloud_profiles"
} else := [[endpoint.host, endpoint.known] | some endpoint in input.endpoints; endpoint.changes] if {
	list == "production.hosts"
} else := []

_named(name) := [name, contains(name, "$") == false]

_changed_contexts(kind) := [[context.name, context.known] |
	some context in input.contexts
	context.kind == kind
	context.changes
]

# The disk shows what lies in a folder, under a wildcard or behind a link. The gate looks there for a path that the
# list names, and adds it to `matches` as `LIST|reaches|PROGRAM|PATH`, or with `may` if part of it is not known.
_paths(list, paths) := array.flatten([
	[_path_target(path) | some path in paths; path.place == "local"],
	[[concat("|", array.slice(parts, 3, count(parts))), parts[1] == "reaches"] |
		some match in input.matches
		parts := split(match, "|")
		parts[0] == list
		_takes_part(parts[2])
	],
])

_path_target(path) := [path.path, false] if {
	path.zone == "unknown"
} else := [path.short, true]

# An exception for one program is tried by deciding again without that program's facts.
_takes_part(program) if {
	program == ""
} else if {
	some command in input.commands
	command.name == program
} else if {
	some path in input.paths
	path.by == program
}

_gives_content(path) if {
	path.how == "move"
} else if {
	path.access == "read"
	count(path.to) > 0
} else if {
	path.access == "read"
	not path.by in data.controls.only_measure
}

# A command pattern. Its expressions are matched against the command's words in two lines, each word after a mark.
_fits(forms, command) if {
	some form in forms
	regex.match(form.program, command.name)
	regex.match(form.operands, _operands(command))
	line := concat("", [
		_line(command.flags, " "), _line(command.args, " ="),
		_line(command.env, " %"), _line(command.via, " @"),
	])
	count([setting | some setting in form.settings; regex.match(setting, line)]) == count(form.settings)
}

_line(words, mark) := concat("", array.flatten([[concat("", [mark, _joined(word)]) | some word in words], " "]))

_joined(word) := replace(word, " ", "~")

_operands(command) := concat("", array.flatten([array.slice(words, 0, 32), " "])) if {
	before := array.flatten(["", command.args])
	flags := _line(command.flags, " ")
	words := [concat("", [_operand_mark(before[i], word, command.operands, flags), _joined(word)]) |
		some i in numbers.range(0, count(command.args))
		word := command.args[i]
		startswith(word, "-") == false
	]
}

# A word after a flag is left out if it is that flag's value, and marked with `?` if it may be.
_operand_mark(before, word, operands, flags) := " =" if {
	startswith(before, "-") == false
} else := " =" if {
	contains(before, "=")
} else := " =" if {
	before == "--"
} else := " ?" if {
	contains(flags, concat("", ["=", _joined(word), " "])) == false
} else := " ?" if {
	word in operands
}
