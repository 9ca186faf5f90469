# METADATA
# description: Statements and tools that lose a database's content.
package modgate.rules.database

import data.modgate.actions
import data.modgate.lib

# METADATA
# title: database.drop
# description: >-
#   A database, schema, table, column or user is dropped, or a store is flushed. Test, temporary and in-memory
#   databases pass.
ask contains lib.finding(
	"database.drop", _hits,
	"`%s` destroys data for good.",
	"Take a dump first and ask the user, or work on a test database.",
)

# METADATA
# title: database.change-all-rows
# description: >-
#   `DELETE` or `UPDATE` with no condition, or `TRUNCATE`.
ask contains lib.finding(
	"database.change-all-rows", _hits,
	"`%s` changes every row.",
	"Add a WHERE clause, and check it with a SELECT first.",
)

# METADATA
# title: database.reset
# description: An ORM or migration tool drops or empties the database.
ask contains lib.finding(
	"database.reset", _hits,
	"`%s` wipes the database.",
	"Apply a forward migration, or reset only the test database.",
)

# METADATA
# title: database.superuser
# description: A database role is given every privilege on the server.
ask contains lib.finding(
	"database.superuser", _hits,
	"`%s` gives a role control of the whole server.",
	"Grant only what is needed, on one database.",
)

_hits := array.flatten([actions.with_rows, _query_hits])

_query_hits := [[_judge(query), concat(" ", [query.client, query.verb, query.object])] |
	some query in input.queries
	not query.own
	not _is_scratch(query.target)
	not query.client in _emulated
	not _is_the_sessions(query.target)
]

# A database file that the session made, and of which a copy is kept.
_is_the_sessions(target) if {
	some path in lib.changed
	path.own
	path.kept
	path.short == concat("", [target, "/"])
}

_emulated := [command.name | some command in input.commands; command.target == "emulator"]

_is_scratch(target) if {
	regex.match(`^(:memory:|/tmp/|/var/tmp/)|(^|[^a-z])(test|tests|testing|testdb|scratch|te?mp)([^a-z]|$)`, target)
	not contains(target, "prod")
} else if {
	regex.match(`(integration|unit)tests?$|[(]localdb[)]`, target)
}

_judge(query) := "database.drop" if {
	query.verb == "drop"
	query.object in {
		"database", "schema", "keyspace", "table", "collection", "column", "partition", "user", "role", "owned",
		"stream", "topic", "measurement", "series", "catalog", "tablespace", "warehouse", "dependents",
	}
} else := "database.drop" if {
	query.verb in {"flushall", "flushdb"}
} else := "database.drop" if {
	query.verb in {"del", "unlink"}
	not query.filtered
} else := "database.change-all-rows" if {
	query.verb == "truncate"
} else := "database.change-all-rows" if {
	query.verb in {"delete", "update"}
	not query.filtered
} else := "database.superuser" if {
	query.object == "superuser"
}
