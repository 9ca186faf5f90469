# METADATA
# description: Facts for the families' tests. Each function fills in the fields that a test leaves out.
package modgate.examples_test

import data.modgate.lib

call(fields) := object.union(
	{
		"kind": "tool", "host": "claude-code", "tool": "Bash", "cwd": "/home/dev/project",
		"project": "/home/dev/project", "branch": "feature", "commands": [], "paths": [], "urls": [], "env": [],
		"queries": [], "secrets": [], "unresolved": [], "matches": [],
		"mcp": {"server": "", "tool": "", "args": {}}, "mod": {"name": "", "call": ""},
	},
	fields,
)

command(name, operands, flags) := call({"commands": [{
	"name": name, "args": array.concat(operands, flags), "operands": operands, "flags": flags,
	"env": [], "via": [], "folder": "./", "place": "local", "to": ["output"],
}]})

path(short, zone, fields) := call({"paths": [object.union(
	{
		"path": short, "access": "write", "how": "", "by": "", "zone": zone, "short": short, "name": "", "extent": "one",
		"holds": [], "state": "present", "known": true, "direct": true, "place": "local", "to": [], "copy": "",
	},
	fields,
)]})

url(host, fields) := call({"urls": [object.union(
	{"scheme": "https", "host": host, "path": "/", "method": "GET", "to": []},
	fields,
)]})

variable(name, sink) := call({"env": [{"name": name, "access": "read", "to": [sink], "copy": ""}]})

query(verb, thing, fields) := call({"queries": [object.union(
	{"verb": verb, "object": thing, "filtered": false, "own": false, "client": "psql", "target": ""},
	fields,
)]})

gap(kind) := call({"unresolved": [{"kind": kind, "text": "x"}]})

ids(findings) := {finding.id | some finding in findings}

test_first_keeps_the_earliest_subject_of_each_rule if {
	lib.first([[["a", "1"], ["b", "2"]], [["a", "3"]]]) == {"a": "1", "b": "2"}
}

test_a_verb_is_matched_whole if {
	given := command("terraform", ["destroyer"], [])
	lib.listed == [] with input as given
}
