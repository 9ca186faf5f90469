package modgate.rules.acme.code

# METADATA
# title: acme.migration-edit
# description: A database migration is edited in place.
ask contains {
	"id": "acme.migration-edit",
	"reason": "This migration may have run already.",
	"advice": "Add a new migration.",
} if {
	some path in input.paths
	path.how == "edit"
	startswith(path.short, "./migrations/")
}

# METADATA
# title: acme.tls-off
# description: Code that is written switches off certificate checks.
deny contains {
	"id": "acme.tls-off",
	"reason": "This code would accept any certificate.",
	"advice": "Trust the company's root certificate instead.",
} if {
	"tls-off" in input.matches
}
