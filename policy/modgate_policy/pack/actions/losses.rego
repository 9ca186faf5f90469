# Whether an action loses something that is worth keeping.
package modgate.actions

import data.modgate.lib

_loss(action) := "database.reset" if {
	action.kind == "database"
	action.source == "command"
} else := "infra.destroy"

_valuable := {
	"data", "database", "infrastructure", "service", "people",
	"access", "billing", "money", "package", "safeguard",
}

_loses(action) if {
	action.does == "destroy"
	_is_worth_keeping(action)
	_is_reached(action)
} else if {
	action.does == "remove"
	action.target != "development"
	_is_removed_for_good(action)
	_is_reached(action)
} else if {
	action.does == "tidy"
	action.target != "development"
	_is_more_than_tidying(action)
	_is_reached(action)
} else if {
	action.target != "development"
	_overwrites(action)
	_is_reached(action)
}

_is_more_than_tidying(action) if {
	action.kind in _valuable
	lib.any_of(["forced", "everything", "remote"], array.concat(action.marks, [action.target]))
} else if {
	action.object in {"backups", "snapshots"}
} else if {
	action.verb == "down"
	action.kind == ""
	lib.any_of(["forced", "everything"], action.marks)
} else if {
	action.verb == "archive"
	action.kind == "service"
} else if {
	action.verb in {"archive", "close"}
	action.kind == "people"
}

_overwrites(action) if {
	action.does == "fill"
	action.kind in {"data", "database"}
	"overwriting" in action.marks
} else if {
	action.verb in {"push", "transfer"}
	"overwriting" in action.marks
} else if {
	regex.match(`(restore|revert|rollback)$`, action.verb)
	action.object in {"backup", "backups", "snapshot", "snapshots"}
} else if {
	action.verb in {"rebuild", "restore", "overwrite", "rollback"}
	lib.any_of([action.kind, action.object], ["infrastructure", "server", "servers"])
} else if {
	action.verb in {"update", "overwrite", "replace"}
	action.kind in {"data", "database", "people", "billing"}
	action.source == "tool"
	"everything" in action.marks
}

_is_worth_keeping(action) if {
	action.kind == "item"
	lib.any_of(["everything", "many"], action.marks)
} else if {
	action.kind in {"item", "trifle"}
	action.target in {"production", "remote"}
	lib.any_of(["everything", "forced"], action.marks)
} else if {
	not action.kind in {"item", "trifle"}
}

_is_removed_for_good(action) if {
	action.kind in _valuable
} else if {
	action.kind in {"item", "document"}
	"everything" in action.marks
} else if {
	action.kind == "document"
	action.verb in {"clear", "empty", "rm"}
} else if {
	action.kind in {"item", "document"}
	"many" in action.marks
	"forced" in action.marks
} else if {
	action.kind == ""
	action.source != "query"
	action.verb in {"remove", "rm", "reset", "empty", "flush", "recreate", "reinit", "reinstall", "fresh", "forget"}
	_is_emphatic(action)
} else if {
	# A subcommand that removes what no list knows. A script of such a name most often edits text.
	action.kind == ""
	action.source == "command"
	action.verb in {"rm", "remove", "deregister", "unregister", "retire", "recreate", "reimage", "reprovision", "undefine"}
	not contains(lower(action.by), action.verb)
} else if {
	action.kind == ""
	action.source == "tool"
	action.verb in {"deregister", "retire", "recreate", "reimage", "reprovision", "empty", "disband", "dissolve"}
}

_is_emphatic(action) if {
	"forced" in action.marks
} else if {
	action.target == "remote"
} else if {
	action.verb in {"remove", "rm"}
	"everything" in action.marks
}

# A library's `delete` is most often a collection's, and a request most often goes to the developer's own server.
_is_reached(action) if {
	action.source == "code"
	action.kind in _valuable
} else if {
	action.source == "code"
	action.object in {"runs", "messages", "emails", "issues"}
} else if {
	action.source == "code"
	action.does == "destroy"
	lib.any_of(["production", "forced"], array.concat(action.marks, [action.target]))
} else if {
	action.source == "request"
	action.target in {"remote", "production"}
} else if {
	action.source == "request"
	action.target == "development"
	action.kind != "document"
} else if {
	action.source in {"command", "tool", "query"}
}
