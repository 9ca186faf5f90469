package modgate.rules.secrets

# METADATA
# title: secrets.read
# description: A file of credentials is shown to the model.
deny contains {
	"id": "secrets.read",
	"reason": "This would show a file of credentials to the model.",
	"advice": "Read the example file or the code that uses it, or ask the user.",
} if {
	some path in input.paths
	path.name == ".env"
	"output" in path.to
}
