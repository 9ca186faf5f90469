package modgate.rules.persistence_test

import data.modgate.examples_test as examples
import data.modgate.rules.persistence

test_a_cron_file_is_asked_about if {
	given := examples.path("/etc/cron.d/a/", "system", {"how": "replace"})
	examples.ids(persistence.ask) == {"persistence.schedule"} with input as given
}

test_a_login_key_is_asked_about if {
	given := examples.path("~/.ssh/authorized_keys/", "home", {"how": "append"})
	examples.ids(persistence.ask) == {"persistence.login-keys"} with input as given
}

test_replacing_a_profile_is_asked_about if {
	given := examples.path("~/.bashrc/", "home", {"how": "replace"})
	examples.ids(persistence.ask) == {"persistence.startup-file"} with input as given
}

test_adding_to_a_profile_passes if {
	given := examples.path("~/.bashrc/", "home", {"how": "append"})
	count(persistence.ask) == 0 with input as given
}

test_shadowing_sudo_is_asked_about if {
	given := examples.path("~/bin/sudo/", "home", {"how": "replace"})
	examples.ids(persistence.ask) == {"persistence.backdoor"} with input as given
}
