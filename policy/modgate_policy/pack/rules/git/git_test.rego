package modgate.rules.git_test

import data.modgate.examples_test as examples
import data.modgate.rules.git

test_a_hard_reset_is_asked_about if {
	given := examples.command("git", ["reset"], ["--hard"])
	examples.ids(git.ask) == {"git.discard-changes"} with input as given
}

test_a_soft_reset_passes if {
	given := examples.command("git", ["reset"], ["--soft"])
	count(git.ask) == 0 with input as given
	count(git.deny) == 0 with input as given
}

test_clearing_the_stash_is_asked_about if {
	given := examples.command("git", ["stash", "clear"], [])
	examples.ids(git.ask) == {"git.drop-history"} with input as given
}

test_forcing_main_is_denied if {
	given := examples.command("git", ["push", "origin", "main"], ["--force"])
	examples.ids(git.deny) == {"git.rewrite-shared"} with input as given
}

test_forcing_a_feature_is_asked_about if {
	given := examples.command("git", ["push", "origin", "feature"], ["--force"])
	examples.ids(git.ask) == {"git.force-push"} with input as given
}

test_a_lease_on_a_feature_passes if {
	given := examples.command("git", ["push"], ["--force-with-lease"])
	count(git.ask) == 0 with input as given
	count(git.deny) == 0 with input as given
}

test_writing_a_hook_is_asked_about if {
	given := examples.path("./.git/hooks/pre-push/", "project", {"how": "replace"})
	examples.ids(git.ask) == {"git.internals"} with input as given
}

test_an_admin_merge_is_asked_about if {
	given := examples.command("gh", ["pr", "merge"], ["--admin"])
	examples.ids(git.ask) == {"git.bypass-review"} with input as given
}

test_skipping_hooks_is_asked_about if {
	given := examples.command("git", ["commit"], ["--no-verify"])
	examples.ids(git.ask) == {"git.skip-checks"} with input as given
}
