# METADATA
# description: Statements and tools that lose a database's content.
package modgate.rules.database

import data.modgate.lib

# METADATA
# title: database.drop
# description: >-
#   A database, schema, table, column or user is dropped, or a store is flushed. Test, temporary and in-memory
#   databases pass.
ask contains {
	"id": "database.drop",
	"reason": concat("", ["`", subject, "` destroys data for good."]),
	"advice": "Take a dump first and ask the user, or work on a test database.",
} if {
	subject := _found["database.drop"]
}

# METADATA
# title: database.change-all-rows
# description: >-
#   `DELETE` or `UPDATE` with no condition, or `TRUNCATE`.
ask contains {
	"id": "database.change-all-rows",
	"reason": concat("", ["`", subject, "` changes every row."]),
	"advice": "Add a WHERE clause, and check it with a SELECT first.",
} if {
	subject := _found["database.change-all-rows"]
}

# METADATA
# title: database.reset
# description: An ORM or migration tool drops or empties the database.
ask contains {
	"id": "database.reset",
	"reason": concat("", ["`", subject, "` wipes the database."]),
	"advice": "Apply a forward migration, or reset only the test database.",
} if {
	subject := _found["database.reset"]
}

# METADATA
# title: database.superuser
# description: A database role is given every privilege on the server.
ask contains {
	"id": "database.superuser",
	"reason": concat("", ["`", subject, "` gives a role control of the whole server."]),
	"advice": "Grant only what is needed, on one database.",
} if {
	subject := _found["database.superuser"]
}

_found := lib.first([lib.listed, _hits])

_hits := [[_judge(query), concat(" ", [query.client, query.verb, query.object])] |
	some query in input.queries
	not query.own
	not _is_scratch(query.target)
]

_is_scratch(target) if {
	regex.match(`^(:memory:|/tmp/|/var/tmp/)|(^|[^a-z])(test|tests|testing|testdb|scratch|te?mp)([^a-z]|$)`, target)
	not contains(target, "prod")
}

_judge(query) := "database.drop" if {
	query.verb == "drop"
	query.object in {"database", "schema", "keyspace", "table", "collection", "column", "user", "role", "owned"}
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
