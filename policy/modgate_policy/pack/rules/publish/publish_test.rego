package modgate.rules.publish_test

import data.modgate.examples_test as examples
import data.modgate.rules.publish

test_publishing_is_asked_about if {
	given := examples.command("npm", ["publish"], [])
	examples.ids(publish.ask) == {"publish.release"} with input as given
}

test_a_dry_run_passes if {
	given := examples.command("npm", ["publish"], ["--dry-run"])
	count(publish.ask) == 0 with input as given
}

test_deleting_a_repository_is_asked_about if {
	given := examples.command("gh", ["repo", "delete", "a/b"], [])
	examples.ids(publish.ask) == {"publish.remove"} with input as given
}
