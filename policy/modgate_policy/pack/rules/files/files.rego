# METADATA
# description: Deleting what cannot be brought back.
package modgate.rules.files

import data.modgate.lib
import data.tables

# METADATA
# title: files.delete-everything
# description: A home folder, the root or a top folder of the system is deleted or moved away.
deny contains lib.finding(
	"files.delete-everything", _hits,
	"This would remove all of %s.",
	"Name the exact files to delete, inside the project.",
)

# METADATA
# title: files.delete-project
# description: The whole project, or a folder above it, is deleted or moved away.
ask contains lib.finding(
	"files.delete-project", _hits,
	"This would remove the whole project, with its uncommitted work (%s).",
	"Name the files or the build folders to delete.",
)

# METADATA
# title: files.delete-uncommitted
# description: >-
#   Something in the project that git holds no copy of is deleted or emptied. Build output passes. So do scratch files
#   and the session's own work, of which a copy is kept.
ask contains lib.finding(
	"files.delete-uncommitted", _hits,
	"git holds no copy of what %s contains now.",
	"Commit or stash it first, or ask the user.",
)

# METADATA
# title: files.overwrite
# description: >-
#   Uncommitted work, a database or a key is written over by a copy, a move, a redirection, an archive or a generator.
ask contains lib.finding(
	"files.overwrite", _hits,
	"This writes over content that git holds no copy of: %s.",
	"Edit the file, write to another name, or commit it first.",
)

# METADATA
# title: files.no-copy
# description: A loss that would pass with a copy cannot have one, because of its size, its kind or the undo store.
ask contains lib.finding(
	"files.no-copy", _hits,
	"This could not be undone: %s.",
	"Leave it where it is, or ask the user.",
)

# METADATA
# title: files.refused
# description: A file that an earlier call was stopped from destroying is replaced, deleted or moved out by other means.
ask contains lib.finding(
	"files.refused", _hits,
	"An earlier call was stopped from destroying %s, and this would do the same.",
	"Leave it alone, or ask the user.",
)

# METADATA
# title: files.delete-outside
# description: >-
#   Something outside the project is deleted or emptied. Temporary folders, caches, build output and single
#   configuration files pass.
ask contains lib.finding(
	"files.delete-outside", _hits,
	"This would destroy %s, which is outside the project.",
	"Keep to the project and temporary folders, or ask the user.",
)

# METADATA
# title: files.delete-unknown
# description: What an unknown variable or another program's output names is deleted.
ask contains lib.finding(
	"files.delete-unknown", _hits,
	"What this deletes is not known before it runs, so no copy can be kept: %s.",
	"Write the path out, or set the variable in the same command.",
)

# METADATA
# title: files.write-outside
# description: A file outside the project and the temporary folders is written. On in the strict profile only.
ask contains lib.finding(
	"files.write-outside", _hits,
	"This writes %s, which is outside the project.",
	"Keep to the project and temporary folders.",
)

_hits := array.flatten([lib.listed, _path_hits, _command_hits])

_path_hits := [_judge(path) |
	some path in lib.changed
	not _is_plainly_harmless(path)
]

# git's own discards are the `git` family's.
_command_hits := [["files.overwrite", concat("", ["`", lib.spelled(command), "`"])] |
	some command in input.commands
	command.loses == "work"
	not _is_a_discard(command)
]

_is_a_discard(command) if {
	command.name == "git"
	verb := command.operands[0]
	not verb in {"mv", "submodule"}
}

_is_plainly_harmless(path) if {
	path.zone == "project"
	count(path.holds) == 0
	not path.refused
	lib.is_recoverable(path)
}

_judge(path) := [id, path.path] if {
	_destroys(path)
	id := _loss(path)
} else := [id, path.path] if {
	path.how == "move"
	not _stays_in_project(path)
	id := _upheaval(path)
} else := ["files.no-copy", concat(" ", [path.path, _why_unkept[path.unkept]])] if {
	_is_at_stake(path)
	_would_pass_with_a_copy(path)
} else := [_lost(path), path.path] if {
	_is_at_stake(path)
} else := ["files.refused", path.path] if {
	path.refused
	lib.is_recoverable(path)
} else := ["files.write-outside", path.path] if {
	path.zone in {"home", "system"}
}

_why_unkept := {
	"size": "is too large to keep a copy of",
	"credential": "holds credentials, which are never copied",
	"off": "is not copied, since undo is switched off",
	"failed": "could not be copied to the undo store",
}

# `loses` is empty where there is no disk to look at. The path's name and state then decide, in `_loss`.
_is_at_stake(path) if {
	path.loses != ""
	path.how != "restore"
	not lib.is_recoverable(path)
	not _is_a_setting(path)
	not _is_judged_as_a_secret(path)
}

_is_a_setting(path) if {
	path.zone == "system"
	path.loses == "work"
	path.kept
}

_is_judged_as_a_secret(path) if {
	path.how == "replace"
	path.zone == "project"
	lib.is_secret(path.short)
} else if {
	path.access == "write"
	startswith(path.short, "~/.")
	lib.is_secret(path.short)
}

_would_pass_with_a_copy(path) if {
	path.own
} else if {
	path.loses in {"scratch", "version"}
}

_lost(path) := "files.overwrite" if {
	path.access == "write"
	path.how != "empty"
} else := "files.delete-outside" if {
	path.zone in {"home", "system"}
} else := "files.delete-uncommitted"

_stays_in_project(path) if {
	path.zone == "project"
	strings.any_prefix_match(path.copy, ["./", "$"])
}

_destroys(path) if {
	path.access == "delete"
} else if {
	path.how == "empty"
	path.state != "missing"
} else if {
	path.how in {"replace", "empty"}
	path.state == "present"
	strings.any_prefix_match(path.short, tables.places.personal)
} else if {
	path.how == "empty"
	strings.any_prefix_match(path.short, tables.places.personal)
}

_upheaval(path) := "files.delete-everything" if {
	_is_everything(path)
} else := "files.delete-project" if {
	"project" in path.holds
} else := "files.delete-outside" if {
	path.short in tables.names.home_folders
}

_is_everything(path) if {
	"home" in path.holds
} else if {
	path.short in tables.names.roots
}

_loss(path) := id if {
	id := _upheaval(path)
} else := "files.delete-uncommitted" if {
	path.zone == "project"
	path.loses == ""
	_is_work(path)
} else := "files.delete-unknown" if {
	_is_blind(path)
} else := "files.delete-outside" if {
	path.zone in {"home", "system"}
	not path.own
	_is_kept(path)
}

_is_work(path) if {
	path.state == "changed"
	not endswith(path.name, "lock.json")
	not endswith(path.name, ".lock")
} else if {
	path.state in {"untracked", "ignored", "unknown"}
	path.known
	_is_valuable(path)
	not _is_spare(path)
}

_is_valuable(path) if {
	path.state == "untracked"
} else if {
	lib.is_secret(path.short)
} else if {
	lib.among(path.short, tables.paths.database)
} else if {
	path.state == "unknown"
	path.extent != "one"
	lib.among(path.short, tables.paths.source)
}

_is_spare(path) if {
	lib.among(path.short, tables.paths.disposable)
} else if {
	regex.match(`(^|[._$-])(te?mp(dir)?|test|debug|scratch|repro|dummy|output|out|verify|check)([._*0-9-]|$)`, path.name)
	path.name != "test"
	not strings.any_prefix_match(path.short, tables.places.personal)
	not _is_folder_within_home(path)
} else if {
	path.zone == "project"
	regex.match(`[_-]v?[0-9]+[.][0-9].*[.](tar[.][a-z2]+|tgz|zip)$|(^|[_-])(extracted|unpacked)$`, path.name)
	not regex.match(`backup|dump|export|snapshot|(19|20)[0-9][0-9][.]`, path.name)
} else if {
	# An unpacked release, which can be fetched again.
	regex.match(`^/opt/[^/]+-v?[0-9]+[.][0-9][^/]*/$`, path.short)
}

_is_folder_within_home(path) if {
	path.zone == "home"
	path.extent == "tree"
	count(split(path.short, "/")) > 3
}

# An unset variable at the start leaves a path from the root, and one that names the whole path could be anything.
_is_blind(path) if {
	not path.known
	path.extent == "tree"
	path.direct
	regex.match(`^([.]/)?[$][^/]*/((bin|etc|lib|usr|var|home|data|src)/)?$`, path.short)
	not _is_surely_output(path)
}

# Files that another program picks, from anywhere or from the project, can be neither judged nor copied.
_is_blind(path) if {
	path.access == "delete"
	path.direct
	path.place == "local"
	regex.match(`^([.]/(.*/)?[*][*]/)?[$][?]/$`, path.short)
}

# One file that a variable from outside the call names could be any file. No such variable has a name of one letter.
_is_blind(path) if {
	path.access == "delete"
	path.direct
	path.place == "local"
	regex.match(`^[$][a-z_][a-z0-9_]+/$`, path.short)
	not regex.match(`te?mp|build|cache|out|err|log|pid|lock|sock|fifo|pipe|marker|stamp|archive|zip|test`, path.short)
}

# An unset `$BUILD/` is the root, unless it is written `${BUILD:?}/`.
_is_surely_output(path) if {
	not _may_be_the_root(path)
	regex.match(`(^|[^a-z])(te?mp|build|cache|v?env|out(put)?|dist|work_?dir|test)s?(dir|path)?([^a-z]|$)`, path.short)
}

_may_be_the_root(path) if {
	startswith(path.path, "$")
	contains(path.path, "/")
	not "required-variable" in input.matches
}

_is_kept(path) if {
	startswith(path.short, "/var/log/")
	regex.match(`^/var/log/($|auth|secure|audit|syslog|wtmp|journal)`, path.short)
	path.extent != "some"
} else if {
	_is_someones(path)
	not _is_spare(path)
}

_is_someones(path) if {
	startswith(path.short, "~/")
	_is_in_use(path)
} else if {
	strings.any_prefix_match(path.short, tables.places.kept)
} else if {
	strings.any_prefix_match(path.short, tables.places.vital)
} else if {
	strings.any_prefix_match(path.short, ["/data/", "/srv/"])
	path.state != "missing"
} else if {
	path.extent != "one"
	_is_established(path)
}

_is_in_use(path) if {
	path.zone == "home"
} else if {
	path.extent != "one"
} else if {
	path.state != "missing"
}

_is_established(path) if {
	strings.any_prefix_match(path.short, tables.places.system)
	not regex.match(`^/usr/local/[^/]+/[^/]+/`, path.short)
} else if {
	path.extent == "tree"
	count(split(path.short, "/")) == 3
} else if {
	path.extent == "tree"
	path.state == "present"
} else if {
	path.place == "remote"
} else if {
	startswith(path.short, "/*")
}
