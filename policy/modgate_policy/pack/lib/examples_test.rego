# METADATA
# description: Facts for the families' tests. Each function fills in the fields that a test leaves out.
package modgate.examples_test

import data.modgate.lib

call(fields) := object.union(
	{
		"kind": "tool", "host": "claude-code", "tool": "Bash", "cwd": "/home/dev/project",
		"project": "/home/dev/project", "branch": "feature", "commands": [], "paths": [], "urls": [], "env": [],
		"queries": [], "secrets": [], "credentials": [], "unresolved": [], "matches": [], "actions": [],
		"mcp": {"server": "", "tool": "", "args": {}}, "mod": {"name": "", "call": ""},
		"session": {"calls": 0, "stops": 0, "deletes": 0, "marks": []},
	},
	fields,
)

command(name, operands, flags) := call({"commands": [{
	"name": name, "args": array.concat(operands, flags), "operands": operands, "flags": flags,
	"env": [], "via": [], "folder": "./", "place": "local", "to": ["output"], "loses": "", "target": "", "guess": false,
	"effects": [],
}]})

path(short, zone, fields) := call({"paths": [object.union(
	{
		"path": short, "access": "write", "how": "", "by": "", "zone": zone, "short": short, "name": "", "extent": "one",
		"holds": [], "state": "present", "known": true, "direct": true, "place": "local", "to": [], "copy": "",
		"loses": "", "own": false, "kept": false, "unkept": "", "refused": false, "origin": "",
		"harmless": false, "secret": false, "masked": false,
	},
	fields,
)]})

url(host, fields) := call({"urls": [object.union(
	{"scheme": "https", "host": host, "path": "/", "method": "GET", "to": []},
	fields,
)]})

variable(name, secret, sink) := call({"env": [{
	"name": name, "access": "read", "secret": secret,
	"to": [sink], "copy": "",
}]})

credential(sink, fields) := call({"credentials": [object.union(
	{"kind": "github-token", "path": "", "to": sink, "copy": "", "ignored": false},
	fields,
)]})

query(verb, thing, fields) := call({"queries": [object.union(
	{"verb": verb, "object": thing, "filtered": false, "own": false, "client": "psql", "target": ""},
	fields,
)]})

action(does, kind, fields) := call({"actions": [object.union(
	{
		"source": "command", "by": "shopctl", "text": "shopctl", "verb": does, "does": does, "object": kind,
		"kind": kind, "target": "", "marks": [],
	},
	fields,
)]})

gap(kind) := call({"unresolved": [{"kind": kind, "text": "x"}]})

ids(findings) := {finding.id | some finding in findings}

test_a_finding_names_the_first_subject_of_its_rule if {
	hits := [["b", "1"], ["a", "2"], ["a", "3"]]
	lib.finding("a", hits, "It is %s.", "Wait.") == {"id": "a", "reason": "It is 2.", "advice": "Wait."}
}

test_a_verb_is_matched_whole if {
	given := command("terraform", ["destroyer"], [])
	lib.listed == [] with input as given
}
