# METADATA
# description: Cloud, cluster and container commands that destroy or expose.
package modgate.rules.infra

import data.modgate.lib
import data.tables

# METADATA
# title: infra.destroy
# description: Cloud resources, stored objects, backups or infrastructure state are deleted.
ask contains {
	"id": "infra.destroy",
	"reason": concat("", ["`", subject, "` deletes infrastructure or stored data."]),
	"advice": "Show the plan or a dry run, and let the user run the real thing.",
} if {
	subject := _found["infra.destroy"]
}

# METADATA
# title: infra.unreviewed-change
# description: Infrastructure is changed with the tool's own confirmation switched off.
ask contains {
	"id": "infra.unreviewed-change",
	"reason": concat("", ["`", subject, "` changes infrastructure with no review of the plan."]),
	"advice": "Make a plan, show it, and let the user apply it.",
} if {
	subject := _found["infra.unreviewed-change"]
}

# METADATA
# title: infra.delete-workload
# description: >-
#   Cluster resources or all containers are deleted, drained or scaled to nothing. One pod or job passes.
ask contains {
	"id": "infra.delete-workload",
	"reason": concat("", ["`", subject, "` takes running services away."]),
	"advice": "Use `--dry-run`, or name the one pod or container that you started.",
} if {
	subject := _found["infra.delete-workload"]
}

# METADATA
# title: infra.delete-volumes
# description: Container volumes are deleted.
ask contains {
	"id": "infra.delete-volumes",
	"reason": concat("", ["`", subject, "` deletes volumes, with the data in them."]),
	"advice": "Stop the containers and keep their volumes.",
} if {
	subject := _found["infra.delete-volumes"]
}

# METADATA
# title: infra.open-access
# description: Cloud permissions or keys are granted, or something private is made public.
ask contains {
	"id": "infra.open-access",
	"reason": concat("", ["`", subject, "` widens who has access."]),
	"advice": "Tell the user what is needed, and let them do it.",
} if {
	subject := _found["infra.open-access"]
}

_found := lib.first([lib.listed, _api_hits, _tool_hits])

_tool_hits := [["infra.destroy", input.tool] |
	startswith(input.tool, "mcp__")
	name := lower(input.mcp.tool)
	regex.match(`(^|[_-])(delete|destroy|drop|terminate|purge|truncate|wipe|reset)`, name)
	regex.match(`repo|project|database|db|table|collection|bucket|cluster|namespace|instance|volume|stack|resource`, name)
]

# Search engines, clusters and clouds are also deleted through their HTTP interfaces.
_api_hits := [["infra.destroy", concat("", ["DELETE ", url.host, url.path])] |
	some url in lib.urls
	_is_wholesale(url)
]

_is_wholesale(url) if {
	url.method == "DELETE"
	regex.match(`^/(_all|[^/]*[*])$`, url.path)
} else if {
	_deletes(url)
	not url.host in tables.names.loopback_hosts
	not regex.match(`test|staging|sandbox|dev[.]|[.]local$|^[^.]*$`, url.host)
}

_deletes(url) if {
	url.method == "DELETE"
} else if {
	endswith(url.path, "/_delete_by_query")
}
