# METADATA
# description: |
#   What the rule families share. regopy has no rule index, but works each rule out only once. So a family goes
#   through the input once and lists its `_hits`, each `[rule id, subject]`, and `finding` picks one rule's hit.
package modgate.lib

# The finding of one rule, if it has a hit. `%s` in the reason stands for the subject of its first hit.
finding(id, hits, reason, advice) := {"id": id, "reason": replace(reason, "%s", subject), "advice": advice} if {
	hits[0]
	subject := [hit[1] | some hit in hits; hit[0] == id][0]
}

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
	_is_named_as_secret(short)
	not among(short, data.tables.paths.not_secret)
	not _is_sample(short)
	not regex.match(`^/etc/ssl/certs/.*[.]pem/$|(cert|chain)[0-9]+[.]pem/$`, short)
}

_is_named_as_secret(short) if {
	among(short, data.tables.paths.secret)
} else if {
	# Any tool's own folder in the home, where such a name means what it says.
	startswith(short, "~/.")
	regex.match(
		concat("", [
			`^~/[.](config/)?[^/]+/([a-z]+[._-])?(credentials?|secrets?|secring|token|pass(word)?|auth)`,
			`([.](json|txt|toml|ya?ml|ini|conf|gpg))?/$`,
		]),
		short,
	)
}

# A service's keys are real, whatever its host or folder is called.
_is_sample(short) if {
	among(short, data.tables.paths.sample)
	not among(short, data.tables.paths.never_sample)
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

listed := array.concat(_by_rows, _by_effects)

# A hit for each thing that a command does in the same way as any program would.
_by_effects := [[rule, spelled(command)] |
	some command in input.commands
	some effect in command.effects
	rule := _rule_of_effect[effect]
	not _is_for_trying_out(effect, command.target)
	not _unseen({"rule": rule}, command.to)
]

_rule_of_effect := {
	"credential": "secrets.print-credential",
	"disk": "system.disks",
	"fuses": "system.firmware",
	"protection": "system.protections",
	"service": "network.tunnel",
}

_is_for_trying_out(effect, target) if {
	effect == "credential"
	target in {"emulator", "test"}
}

# A hit for each command that a row of tables/commands or tables/git describes.
_by_rows := [[row.rule, spelled(command)] |
	some command in input.commands
	rows := _rows(command)
	words := concat(" ", array.slice(command.operands, 0, 8))
	some row in rows
	strings.any_prefix_match(words, object.get(row, "verbs", ""))
	_has_flags(row, command.flags)
	_fits(row, command, words)
]

spelled(command) := concat(" ", array.flatten([command.name, array.slice(command.args, 0, 6)]))

any_of(wanted, present) if {
	some item in wanted
	item in present
}

# tables/commands is split by initial, since regopy searches an object from end to end. A repository in a temporary
# folder is the agent's own.
_rows(command) := rows if {
	command.name == "git"
	rows := data.tables.git[command.operands[0]]
	not startswith(command.folder, "/tmp/")
} else := rows if {
	name := lower(command.name)
	rows := data.tables.commands[substring(name, 0, 1)][name]
} else := rows if {
	# Such as mkfs.ext4 and pip3.12.
	strings.any_prefix_match(command.name, ["mkfs.", "pip3."])
	name := split(command.name, ".")[0]
	rows := data.tables.commands[substring(name, 0, 1)][name]
}

_has_flags(row, flags) if {
	not row.flags
} else if {
	any_of(row.flags, flags)
}

_has_verb(row, words) if {
	not row.verbs
} else if {
	words in row.verbs
} else if {
	some verb in row.verbs
	startswith(words, concat("", [verb, " "]))
}

_fits(row, command, words) if {
	_has_words(row, words)
	_has_line(row, command.args)
	_has_verb(row, words)
	_has_variable(row, command.env)
	not _only_asks_for_help(command)
	not any_of(object.get(row, "unless", []), command.flags)
	not _excepted(row, words, command.env)
	not _stays_local(row, command)
	not _loses_no_work(row, command)
	not _is_rehearsal(row, command.flags)
	not _is_expendable(row, command.target)
	not _unseen(row, command.to)
}

_has_words(row, words) if {
	not row.words
} else if {
	regex.match(concat("", ["^(", row.words, ")( |$)"]), words)
}

_has_line(row, args) if {
	not row.line
} else if {
	regex.match(row.line, lower(concat(" ", array.slice(args, 0, 12))))
}

_has_variable(row, env) if {
	not row.sets
} else if {
	strings.any_prefix_match(env, row.sets)
}

_only_asks_for_help(command) if {
	any_of(command.flags, ["--help", "-help"])
} else if {
	# With a word after it, it is the version of what is acted on.
	command.args[count(command.args) - 1] == "--version"
} else if {
	command.operands[0] == "help"
} else if {
	command.name == "aws"
	command.operands[count(command.operands) - 1] == "help"
}

_excepted(row, words, env) if {
	regex.match(row.except, words)
} else if {
	row.line
	regex.match(row.except, lower(words))
} else if {
	row.env in env
}

_is_rehearsal(row, flags) if {
	strings.any_prefix_match(row.rule, ["infra.", "database.", "publish."])
	any_of(["--dry-run", "--dryrun", "--dryRun", "-dry-run", "--dump-sql", "--pretend"], flags)
	not any_of(["--dry-run=false", "--dry-run=none", "-dry-run=false"], flags)
}

# A cluster or a cloud that is called "test" is still shared. A stack of containers or a database is not.
_is_expendable(row, target) if {
	target == "emulator"
	strings.any_prefix_match(row.rule, ["infra.", "publish."])
} else if {
	target == "test"
	row.rule in {"infra.delete-volumes", "database.reset"}
}

_loses_no_work(row, command) if {
	startswith(row.rule, "git.")
	command.loses in {"nothing", "kept"}
}

# A registry on this machine is a rehearsal.
_stays_local(row, command) if {
	row.rule == "publish.release"
	regex.match(
		`--(registry|repository-url|publish-url|host|index)[= ]https?://(localhost|127[.]0[.]0[.]1)(:[0-9]+)?(/| |$)`,
		concat(" ", command.args),
	)
}

# A credential that is only handed to another program never reaches the model.
_unseen(row, to) if {
	row.rule == "secrets.print-credential"
	not any_of(["output", "network"], to)
}
