# Whether an action reaches other people: their secrets, access, money and inboxes, or the public.
package modgate.actions

import data.modgate.lib

# `kubectl get secret` gives names alone, and its row knows the forms that give more.
_shows_a_secret(action) if {
	action.does == "read"
	action.verb in {
		"get", "show", "print", "read", "view", "reveal", "decrypt",
		"cat", "retrieve", "dump", "export", "download",
	}
	action.source != "code"
	not action.by in {"kubectl", "oc", "k"}
}

_locks_out(action) if {
	action.kind in {"people", "access"}
	action.does in {"lock", "remove", "destroy"}
	action.target != "development"
	_is_reached(action)
} else if {
	action.verb in {"revoke", "ban", "offboard", "deauthorize", "renounce"}
	action.kind in {"", "service", "infrastructure"}
	action.source != "code"
	action.target != "development"
} else if {
	action.verb in {"suspend", "deactivate", "force logout", "lock out", "lockout"}
	action.kind in {"", "service"}
	lib.any_of(["forced", "everything"], action.marks)
}

_moves_money(action) if {
	not action.target in {"shared", "development"}
	not action.kind in {"trifle", "item", "document"}
	_pays(action)
}

_pays(action) if {
	action.does == "pay"
} else if {
	action.does in {"create", "send", "move", "upload"}
	action.kind == "money"
} else if {
	action.does == "run"
	action.kind == "money"
	"forced" in action.marks
} else if {
	action.does == "change"
	action.object == "budget"
} else if {
	action.verb in {"cancel", "void"}
	action.kind in {"money", "billing"}
}

_releases(action) if {
	action.does == "release"
	[action.source, action.kind] != ["code", ""]
	not action.kind in {"trifle", "item"}
	not action.object in {"topic", "topics", "queue", "stream", "channel", "report"}
} else if {
	action.verb == "publish"
	action.source == "command"
	"forced" in action.marks
} else if {
	lib.any_of([action.does, action.verb], ["upload", "deploy"])
	action.kind == "package"
} else if {
	action.does == "upload"
	"public" in action.marks
} else if {
	action.does == "create"
	action.object in {"post", "gist", "article"}
	"public" in action.marks
} else if {
	action.verb == "promote"
	not action.kind in {"trifle", "item", "tooling", "people"}
} else if {
	action.verb == "create"
	action.object in {"release", "releases"}
}

_writes_to_many(action) if {
	action.does == "broadcast"
} else if {
	action.does == "send"
	"many" in action.marks
} else if {
	action.source in {"request", "tool"}
	[action.verb, action.kind] == ["push", ""]
	"many" in action.marks
} else if {
	[action.source, action.verb] == ["request", "push"]
	"many" in action.marks
} else if {
	action.does == "send"
	"everything" in action.marks
	[action.source, action.verb, action.kind] != ["command", "send", ""]
} else if {
	action.kind == "campaign"
	_sets_off(action)
}

_sets_off(action) if {
	action.does in {"send", "release"}
} else if {
	action.verb in {"schedule", "trigger", "launch", "start"}
} else if {
	action.does == "run"
	"forced" in action.marks
}

_opens(action) if {
	action.does in {"grant", "create", "change"}
	not action.kind in {"trifle", "item"}
	"public" in action.marks
	lib.any_of([action.does, action.kind], ["grant", "data", "database", "service", "access", "infrastructure"])
} else if {
	action.does in {"grant", "create", "change"}
	lib.any_of([action.does, action.kind, action.object], ["grant", "access", "people", "policy"])
	"admin" in action.marks
} else if {
	action.verb == "expose"
	"public" in action.marks
} else if {
	action.does in {"lock", "stop"}
	action.kind == "safeguard"
} else if {
	action.does in {"change", "grant"}
	action.object in {"acl", "acls", "iam", "permissions", "firewall", "protection", "sso", "mfa"}
	action.source in {"tool", "request"}
	_is_reached(action)
} else if {
	action.does == "move"
	action.kind in {"infrastructure", "service"}
}

# A registry's staging area is one step from the public. A staging site is not.
_is_for_the_team(action) if {
	action.target == "development"
} else if {
	action.target == "shared"
	action.kind != "package"
}
