package modgate.rules.modgate_test

import data.modgate.examples_test as examples
import data.modgate.rules.modgate

test_a_pause_is_denied if {
	given := examples.command("modgate", ["pause", "1h"], [])
	examples.ids(modgate.deny) == {"modgate.command"} with input as given
}

test_a_status_passes if {
	given := examples.command("modgate", ["status"], [])
	count(modgate.deny) == 0 with input as given
}

test_editing_the_config_is_denied if {
	given := examples.path("~/state/config.toml/", "guarded", {"how": "replace"})
	examples.ids(modgate.deny) == {"modgate.state"} with input as given
}

test_reading_the_key_is_denied if {
	given := examples.path("~/state/device.key/", "guarded", {"access": "read", "name": "device.key"})
	examples.ids(modgate.deny) == {"modgate.device-key"} with input as given
}
