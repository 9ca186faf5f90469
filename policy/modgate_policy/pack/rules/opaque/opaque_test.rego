package modgate.rules.opaque_test

import data.modgate.examples_test as examples
import data.modgate.rules.opaque

test_a_limit_is_denied if {
	given := examples.gap("limit")
	examples.ids(opaque.deny) == {"opaque.too-large"} with input as given
}

test_a_fork_bomb_is_denied if {
	given := examples.gap("fork")
	examples.ids(opaque.deny) == {"opaque.fork-bomb"} with input as given
}

test_decoded_code_is_asked_about if {
	given := examples.gap("encoded")
	examples.ids(opaque.ask) == {"opaque.encoded"} with input as given
}

test_a_syntax_error_is_asked_about if {
	given := examples.gap("syntax")
	examples.ids(opaque.ask) == {"opaque.unreadable"} with input as given
}

test_a_long_argument_passes if {
	given := examples.gap("long")
	count(opaque.ask) == 0 with input as given
	count(opaque.deny) == 0 with input as given
}
