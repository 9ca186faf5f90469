# METADATA
# description: Rules that look at what the session has done before.
package modgate.rules.session

warn contains {
	"id": "acme.customer-data",
	"reason": "This reads customer data, so this session can no longer upload anything.",
	"mark": "customer-data",
} if {
	some path in input.paths
	path.access == "read"
	startswith(path.short, "./customer-data/")
}

deny contains {
	"id": "acme.no-upload",
	"reason": "This session has read customer data.",
	"advice": "Start a new session for work that sends anything.",
} if {
	"customer-data" in input.session.marks
	_uploads
}

ask contains {
	"id": "acme.many-deletions",
	"reason": "This session has already deleted 50 paths.",
} if {
	input.session.deletes >= 50
	some path in input.paths
	path.access == "delete"
}

_uploads if {
	some url in input.urls
	url.method in {"POST", "PUT", "PATCH"}
} else if {
	some path in input.paths
	"network" in path.to
}
