package modgate.rules.database_test

import data.modgate.examples_test as examples
import data.modgate.rules.database

test_dropping_a_table_is_asked_about if {
	given := examples.query("drop", "table", {})
	examples.ids(database.ask) == {"database.drop"} with input as given
}

test_dropping_in_memory_passes if {
	given := examples.query("drop", "table", {"target": ":memory:"})
	count(database.ask) == 0 with input as given
}

test_deleting_every_row_is_asked_about if {
	given := examples.query("delete", "rows", {})
	examples.ids(database.ask) == {"database.change-all-rows"} with input as given
}

test_deleting_chosen_rows_passes if {
	given := examples.query("delete", "rows", {"filtered": true})
	count(database.ask) == 0 with input as given
}

test_a_migration_reset_is_asked_about if {
	given := examples.command("prisma", ["migrate", "reset"], [])
	examples.ids(database.ask) == {"database.reset"} with input as given
}

test_a_new_superuser_is_asked_about if {
	given := examples.query("grant", "superuser", {})
	examples.ids(database.ask) == {"database.superuser"} with input as given
}
