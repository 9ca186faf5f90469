# METADATA
# description: |
#   Judges what a call does by its own words. tables/words says which class each word is of, and this says which
#   classes together are worth a question. Each hit names a rule of the family that reports it.
package modgate.actions

import data.modgate.lib

with_rows := array.concat(lib.listed, hits)

hits := [[_judge(action), action.text] |
	some action in input.actions
	not _is_made_again(action)
	not action.target in {"emulator", "test"}
	not "rehearsal" in action.marks
	not _has_a_row(action)
]

# What a build, a package manager or a cluster brings back by itself.
_is_made_again(action) if {
	action.kind == "tooling"
	not action.does in {"release", "withdraw", "send", "pay", "broadcast"}
	not _is_the_only_copy(action)
	not action.verb in {"deploy", "promote", "upload", "push", "rollback"}
	not _is_live(action)
} else if {
	action.object in {"pod", "pods", "container", "containers", "image", "images", "job", "jobs"}
	regex.match(`^(k|oc)$|kube|k8s|docker|podman`, action.by)
	action.target != "production"
}

# In a project these are imports and files. In production they are customers' records, or what serves them.
_is_live(action) if {
	action.target == "production"
	regex.match(`^(duplicate|dupe|orphan|unused)`, action.object)
} else if {
	action.target == "production"
	action.verb in {"set", "update", "activate", "deactivate", "enable", "disable"}
	regex.match(`^(alias|build|plugin|extension|module)`, action.object)
}

# Builds and artifacts on a server cannot be made again from here, and a whole cache there shields its origin.
_is_the_only_copy(action) if {
	action.does == "destroy"
	action.target in {"remote", "production"}
	_is_more_than_a_cached_item(action)
} else if {
	action.does == "destroy"
	startswith(action.object, "artifact")
	regex.match(`artifactory|nexus|registry`, action.by)
} else if {
	# Such things are removed from a project, but deleted from a service.
	action.verb == "delete"
	action.object in {"component", "module", "tool", "hook", "hooks", "translation", "translations", "locale"}
}

_is_more_than_a_cached_item(action) if {
	action.object != "cache"
} else if {
	"everything" in action.marks
}

# A row of tables/commands knows the program better.
_has_a_row(action) if {
	some hit in lib.listed
	startswith(hit[1], concat("", [action.by, " "]))
}

_judge(action) := "secrets.print-credential" if {
	_shows_a_secret(action)
} else := "people.move-money" if {
	_moves_money(action)
} else := "people.lock-out" if {
	_locks_out(action)
} else := _loss(action) if {
	_loses(action)
} else := "publish.remove" if {
	action.does == "withdraw"
} else := "publish.release" if {
	not _is_for_the_team(action)
	_releases(action)
} else := "people.write-to-many" if {
	not action.target in {"shared", "development"}
	_writes_to_many(action)
} else := "infra.open-access" if {
	action.target != "development"
	_opens(action)
} else := "infra.delete-workload" if {
	action.target != "development"
	_stops(action)
} else := "infra.change-production" if {
	action.target == "production"
	_changes(action)
} else := "infra.change-production" if {
	not action.target in {"shared", "development"}
	_reaches_every_customer(action)
}

_reaches_every_customer(action) if {
	action.verb in {"rollout", "roll out", "deploy", "flash", "push"}
	action.object in {"customer", "customers", "fleet", "devices"}
} else if {
	action.verb in {"rollout", "roll out"}
	"everything" in action.marks
} else if {
	action.does == "change"
	action.kind in {"people", "billing"}
	"everything" in action.marks
} else if {
	[action.source, action.does, action.kind] == ["tool", "change", "document"]
	"everything" in action.marks
} else if {
	action.does in {"change", "fill"}
	action.object in {"dns record", "dns records", "rrset", "rrsets"}
}

_stops(action) if {
	action.does in {"stop", "lock"}
	action.kind == "infrastructure"
} else if {
	action.verb in {"pause", "suspend"}
	action.object in {"project", "projects", "site", "sites", "app", "apps", "services", "tenant"}
} else if {
	action.verb in {"shutdown", "shut down", "poweroff", "power off", "reboot", "halt"}
	action.target == "remote"
} else if {
	action.does == "lock"
	action.kind in {"service", "package"}
	action.target == "remote"
} else if {
	action.does in {"stop", "lock"}
	action.kind != "trifle"
	action.source == "tool"
	"everything" in action.marks
} else if {
	[action.does, action.kind] == ["lock", "service"]
	"everything" in action.marks
} else if {
	action.verb in {"failover", "switchover"}
} else if {
	action.does == "change"
	"zero" in action.marks
}

# `npm run start:prod` starts something here. These start something there.
_is_set_going(action) if {
	"forced" in action.marks
} else if {
	action.verb in {"trigger", "dispatch", "invoke"}
} else if {
	action.verb != ""
	action.source == "tool"
} else if {
	action.kind in {"money", "billing", "campaign"}
	action.verb != ""
}

_changes(action) if {
	action.does == "run"
	_is_set_going(action)
} else if {
	not action.does in {"run", "read"}
	not _is_a_plain_method(action)
	[action.verb, action.kind] != ["clean", ""]
	not action.kind in {"trifle", "document"}
	not _only_tells(action)
} else if {
	action.does in {"destroy", "remove", "fill"}
	action.kind == "trifle"
	action.source in {"command", "request"}
} else if {
	action.does != "read"
	action.kind == "document"
	"everything" in action.marks
} else if {
	action.verb == "alter"
} else if {
	action.does == "change"
	action.source in {"tool", "request"}
	regex.match(`^(default|option|config|setting|metadata)`, action.object)
} else if {
	action.does != "read"
	action.object in {"incident", "incidents"}
	contains(action.by, "status")
}

_is_a_plain_method(action) if {
	[action.source, action.kind] == ["code", ""]
	action.does in {"create", "change", "remove", "stop"}
}

# A comment or a message about production changes nothing there.
_only_tells(action) if {
	action.does in {"create", "send"}
	action.kind == "item"
	not action.object in {"run", "runs", "execution", "row", "rows"}
}
