package modgate.rules.acme.cluster

# METADATA
# title: acme.prod-cluster
# description: kubectl or Helm is pointed at a production cluster.
deny contains {
	"id": "acme.prod-cluster",
	"reason": sprintf("%s is a production cluster.", [context]),
	"advice": "Use the deploy pipeline, or a development context.",
} if {
	some command in input.commands
	flag := data.acme.context_flags[command.name]
	some context in data.acme.production_contexts
	concat("=", [flag, context]) in command.flags
}
