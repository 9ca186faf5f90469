package modgate.rules.hooks_test

import data.modgate.examples_test as examples
import data.modgate.rules.hooks

test_editing_settings_is_denied if {
	given := examples.path("./.claude/settings.json/", "project", {"how": "replace"})
	examples.ids(hooks.deny) == {"hooks.settings"} with input as given
}

test_adding_a_command_passes if {
	given := examples.path("./.claude/commands/a.md/", "project", {"how": "replace"})
	count(hooks.ask) == 0 with input as given
	count(hooks.deny) == 0 with input as given
}

test_a_bare_agent_is_asked_about if {
	given := examples.command("claude", [], ["--bare"])
	examples.ids(hooks.ask) == {"hooks.unguarded-agent"} with input as given
}
