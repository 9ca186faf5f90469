# METADATA
# description: |
#   What the rule families share. regopy copies a part of the input each time that it is named, and works a rule
#   out only once. So each list is gone through here or in one place of a family, which gives hits of
#   `[rule id, subject]`, and a rule then only looks its own id up.
package modgate.lib

# The first subject of each rule id among the hits.
first(hits) := {id: _subject(hits, id) | some id in {hit[0] | some hit in hits}}

_subject(hits, id) := [hit[1] | some hit in hits; hit[0] == id][0]

# Whether a path's short form is in a class of tables/paths.
among(short, class) if {
	strings.any_prefix_match(short, class.under)
} else if {
	strings.any_suffix_match(short, class.ends)
} else if {
	some part in class.parts
	contains(short, part)
}

is_secret(short) if {
	among(short, data.tables.paths.secret)
	not among(short, data.tables.paths.not_secret)
}

urls := input.urls

# What is written or deleted, but not in a container that is thrown away.
changed := [path |
	some path in input.paths
	path.access != "read"
	path.place != "container"
]

changed_outside := [path |
	some path in changed
	path.zone != "project"
	path.zone != "temp"
]

# Whether all that the path holds now would be gone from there.
loses_content(path) if {
	path.access == "delete"
} else if {
	path.how in {"replace", "empty", "move", "link"}
}

# The commands that a row of tables/commands or tables/git describes, by rule id. The first table is split by
# initial, since regopy searches an object from end to end.
listed := first([[row.rule, spelled(command)] |
	some command in input.commands
	some row in _rows(command)
	_fits(row, command)
])

_rows(command) := rows if {
	command.name == "git"
	rows := data.tables.git[command.operands[0]]
	not startswith(command.folder, "/tmp/")
} else := rows if {
	name := lower(command.name)
	rows := data.tables.commands[substring(name, 0, 1)][name]
} else := data.tables.commands.m.mkfs if startswith(command.name, "mkfs.")

spelled(command) := concat(" ", array.concat([command.name], array.slice(command.args, 0, 6)))

_fits(row, command) if {
	words := concat(" ", array.slice(command.operands, 0, 8))
	regex.match(concat("", ["^(", object.get(row, "words", ".?"), ")", _ending(row)]), words)
	_has_flags(row, command.flags)
	not any_of(object.get(row, "unless", []), command.flags)
	not any_of(["--help", "--version", "-help"], command.flags)
	not regex.match(`^help | help$`, words)
	not _excepted(row, concat(" ", array.concat([words], array.slice(command.env, 0, 8))))
	not _unseen(row, command.to)
}

_ending(row) := "( |$)" if {
	row.words
} else := ""

_has_flags(row, flags) if {
	not row.flags
} else if {
	any_of(row.flags, flags)
}

_excepted(row, text) if regex.match(row.except, text)

# A credential that is only handed to another program never reaches the model.
_unseen(row, to) if {
	row.rule == "secrets.print-credential"
	not any_of(["output", "network"], to)
}

any_of(wanted, present) if {
	some item in wanted
	item in present
}
