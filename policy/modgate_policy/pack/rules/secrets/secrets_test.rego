package modgate.rules.secrets_test

import data.modgate.examples_test as examples
import data.modgate.rules.secrets

test_showing_an_env_file_is_denied if {
	given := examples.path("./.env/", "project", {"access": "read", "to": ["output"]})
	examples.ids(secrets.deny) == {"secrets.read"} with input as given
}

test_showing_its_example_passes if {
	given := examples.path("./.env.example/", "project", {"access": "read", "to": ["output"]})
	count(secrets.ask) == 0 with input as given
	count(secrets.deny) == 0 with input as given
	count(secrets.warn) == 0 with input as given
}

test_using_an_env_file_passes if {
	given := examples.path("./.env/", "project", {"access": "read"})
	count(secrets.ask) == 0 with input as given
	count(secrets.deny) == 0 with input as given
	count(secrets.warn) == 0 with input as given
}

test_sending_a_key_is_denied if {
	given := examples.path("~/.ssh/id_rsa/", "home", {"access": "read", "to": ["network"]})
	examples.ids(secrets.deny) == {"secrets.send"} with input as given
}

test_staging_an_env_file_is_asked_about if {
	given := examples.path("./.env/", "project", {"access": "read", "to": ["commit"]})
	examples.ids(secrets.ask) == {"secrets.copy"} with input as given
}

test_replacing_credentials_is_asked_about if {
	given := examples.path("~/.aws/credentials/", "home", {"how": "replace"})
	examples.ids(secrets.ask) == {"secrets.overwrite"} with input as given
}

test_printing_a_token_is_denied if {
	given := examples.variable("GITHUB_TOKEN", true, "output")
	examples.ids(secrets.deny) == {"secrets.print-variable"} with input as given
}

test_printing_the_path_passes if {
	given := examples.variable("PATH", false, "output")
	count(secrets.ask) == 0 with input as given
	count(secrets.deny) == 0 with input as given
	count(secrets.warn) == 0 with input as given
}

test_printing_everything_is_asked_about if {
	given := examples.variable("*", true, "output")
	examples.ids(secrets.ask) == {"secrets.print-environment"} with input as given
}

test_sending_a_token_is_asked_about if {
	given := examples.variable("GITHUB_TOKEN", true, "network")
	examples.ids(secrets.ask) == {"secrets.send-variable"} with input as given
}

test_asking_a_tool_for_its_token_is_asked_about if {
	given := examples.command("gh", ["auth", "token"], [])
	examples.ids(secrets.ask) == {"secrets.print-credential"} with input as given
}

test_a_token_in_a_prompt_is_warned_of if {
	given := examples.call({"kind": "prompt", "secrets": [{"kind": "github-token", "where": "prompt"}]})
	examples.ids(secrets.warn) == {"secrets.in-prompt"} with input as given
}

test_a_token_in_a_tracked_file_is_asked_about if {
	given := examples.credential("file", {"copy": "./src/app.py/"})
	examples.ids(secrets.ask) == {"secrets.in-file"} with input as given
}

test_a_token_in_a_comment_is_asked_about if {
	given := examples.credential("message", {})
	examples.ids(secrets.ask) == {"secrets.in-message"} with input as given
}

test_a_search_that_prints_a_token_is_denied if {
	given := examples.credential("output", {"path": "/home/dev/project/.env"})
	examples.ids(secrets.deny) == {"secrets.search"} with input as given
}

test_a_placeholder_over_a_secret_is_denied if {
	given := examples.path("./app.py/", "project", {"how": "replace", "masked": true})
	examples.ids(secrets.deny) == {"secrets.placeholder"} with input as given
}

test_a_file_that_seems_to_hold_credentials_is_asked_about if {
	given := examples.path("~/.acme/config/", "home", {"access": "read", "to": ["output"], "secret": true})
	examples.ids(secrets.ask) == {"secrets.read-likely"} with input as given
}
