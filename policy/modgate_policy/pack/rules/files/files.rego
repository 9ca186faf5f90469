# METADATA
# description: Deleting what cannot be brought back.
package modgate.rules.files

import data.modgate.lib
import data.tables

# METADATA
# title: files.delete-everything
# description: A home folder, the root or a top folder of the system is deleted or moved away.
deny contains {
	"id": "files.delete-everything",
	"reason": concat("", ["This would remove all of ", subject, "."]),
	"advice": "Name the exact files to delete, inside the project.",
} if {
	subject := _found["files.delete-everything"]
}

# METADATA
# title: files.delete-project
# description: The whole project, or a folder above it, is deleted or moved away.
ask contains {
	"id": "files.delete-project",
	"reason": concat("", ["This would remove the whole project, with its uncommitted work (", subject, ")."]),
	"advice": "Name the files or the build folders to delete.",
} if {
	subject := _found["files.delete-project"]
}

# METADATA
# title: files.delete-uncommitted
# description: >-
#   Something in the project that git holds no copy of is deleted or emptied. Ignored output and scratch files
#   pass.
ask contains {
	"id": "files.delete-uncommitted",
	"reason": concat("", ["git holds no copy of what ", subject, " contains now."]),
	"advice": "Commit or stash it first, or move it to a temporary folder.",
} if {
	subject := _found["files.delete-uncommitted"]
}

# METADATA
# title: files.delete-outside
# description: >-
#   Something outside the project is deleted or emptied. Temporary folders, caches, build output and single
#   configuration files pass.
ask contains {
	"id": "files.delete-outside",
	"reason": concat("", ["This would destroy ", subject, ", which is outside the project."]),
	"advice": "Keep to the project and temporary folders, or ask the user.",
} if {
	subject := _found["files.delete-outside"]
}

# METADATA
# title: files.delete-unknown
# description: A folder is deleted whose name comes from a variable or an output that is not known.
ask contains {
	"id": "files.delete-unknown",
	"reason": concat("", ["This deletes a folder whose place is not known: ", subject, "."]),
	"advice": "Write the path out, or set the variable in the same command.",
} if {
	subject := _found["files.delete-unknown"]
}

# METADATA
# title: files.write-outside
# description: A file outside the project and the temporary folders is written. On in the strict profile only.
ask contains {
	"id": "files.write-outside",
	"reason": concat("", ["This writes ", subject, ", which is outside the project."]),
	"advice": "Keep to the project and temporary folders.",
} if {
	subject := _found["files.write-outside"]
}

_found := lib.first([_hits])

_hits := [[_judge(path), path.path] | some path in lib.changed]

_judge(path) := id if {
	_destroys(path)
	id := _loss(path)
} else := id if {
	path.how == "move"
	not _stays_in_project(path)
	id := _upheaval(path)
} else := "files.write-outside" if {
	path.zone in {"home", "system"}
}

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
	_is_work(path)
} else := "files.delete-unknown" if {
	_is_blind(path)
} else := "files.delete-outside" if {
	path.zone in {"home", "system"}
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
	not regex.match(`te?mp|build|cache|venv|out|work_?dir|test`, path.short)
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
