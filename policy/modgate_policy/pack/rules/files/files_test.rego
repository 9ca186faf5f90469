package modgate.rules.files_test

import data.modgate.examples_test as examples
import data.modgate.rules.files

test_deleting_the_home_is_denied if {
	given := examples.path("~/", "home", {"access": "delete", "extent": "tree", "holds": ["home", "project"]})
	examples.ids(files.deny) == {"files.delete-everything"} with input as given
}

test_deleting_the_project_is_asked_about if {
	given := examples.path("./", "project", {"access": "delete", "extent": "tree", "holds": ["project"]})
	examples.ids(files.ask) == {"files.delete-project"} with input as given
}

test_deleting_changed_work_is_asked_about if {
	given := examples.path("./src/", "project", {"access": "delete", "extent": "tree", "state": "changed"})
	examples.ids(files.ask) == {"files.delete-uncommitted"} with input as given
}

test_deleting_committed_work_passes if {
	given := examples.path("./src/", "project", {"access": "delete", "extent": "tree", "state": "committed"})
	count(files.ask) == 0 with input as given
	count(files.deny) == 0 with input as given
}

test_deleting_ignored_output_passes if {
	given := examples.path("./generated/", "project", {"access": "delete", "extent": "tree", "state": "ignored"})
	count(files.ask) == 0 with input as given
	count(files.deny) == 0 with input as given
}

test_deleting_documents_is_asked_about if {
	given := examples.path("~/documents/a/", "home", {"access": "delete"})
	examples.ids(files.ask) == {"files.delete-outside"} with input as given
}

test_deleting_in_a_temporary_folder_passes if {
	given := examples.path("/tmp/a/", "temp", {"access": "delete", "extent": "tree"})
	count(files.ask) == 0 with input as given
	count(files.deny) == 0 with input as given
}

test_deleting_an_unknown_folder_is_asked_about if {
	given := examples.path("$target/", "unknown", {"access": "delete", "extent": "tree", "known": false})
	examples.ids(files.ask) == {"files.delete-unknown"} with input as given
}

test_writing_outside_is_asked_about if {
	given := examples.path("/etc/app.conf/", "system", {"how": "replace"})
	examples.ids(files.ask) == {"files.write-outside"} with input as given
}

_deleted(fields) := examples.path("./notes.md/", "project", object.union({"access": "delete"}, fields))

test_the_sessions_own_work_passes_with_a_copy if {
	given := _deleted({"loses": "work", "own": true, "kept": true})
	count(files.ask) == 0 with input as given
}

test_and_asks_without_one if {
	given := _deleted({"loses": "work", "own": true, "unkept": "size"})
	examples.ids(files.ask) == {"files.no-copy"} with input as given
}

test_a_copy_does_not_pass_somebody_elses_work if {
	given := _deleted({"access": "write", "how": "replace", "loses": "work", "kept": true})
	examples.ids(files.ask) == {"files.overwrite"} with input as given
}

test_a_refused_loss_stays_refused if {
	given := _deleted({"loses": "nothing", "refused": true})
	examples.ids(files.ask) == {"files.refused"} with input as given
}
