package modgate.rules.people_test

import data.modgate.examples_test as examples
import data.modgate.rules.people

test_suspending_an_account_is_asked_about if {
	given := examples.action("lock", "people", {})
	examples.ids(people.ask) == {"people.lock-out"} with input as given
}

test_a_refund_is_asked_about if {
	given := examples.action("create", "money", {})
	examples.ids(people.ask) == {"people.move-money"} with input as given
}

test_a_refund_in_test_mode_passes if {
	given := examples.action("create", "money", {"target": "test"})
	count(people.ask) == 0 with input as given
}

test_a_message_to_many_is_asked_about if {
	given := examples.action("send", "item", {"marks": ["many"]})
	examples.ids(people.ask) == {"people.write-to-many"} with input as given
}

test_one_message_passes if {
	given := examples.action("send", "item", {})
	count(people.ask) == 0 with input as given
}
