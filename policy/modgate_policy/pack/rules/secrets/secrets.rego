# METADATA
# description: Credentials that would reach the model, another file or the network.
package modgate.rules.secrets

import data.modgate.actions
import data.modgate.lib
import data.tables

# METADATA
# title: secrets.read
# description: A file of credentials is shown to the model. Using one, as with `source .env` or `ssh -i`, passes.
deny contains lib.finding(
	"secrets.read", _hits,
	"%s holds credentials, which would be shown to the model.",
	"Read the example file, one plain setting with `grep ^PORT=`, or the names with `grep -oE '^[A-Z][A-Z0-9_]*='`.",
)

# METADATA
# title: secrets.send
# description: A file of credentials, a home folder or the whole environment is sent to another machine.
deny contains lib.finding(
	"secrets.send", _hits,
	"This would send the credentials in %s to another machine.",
	"Send only what is needed, with no credentials in it.",
)

# METADATA
# title: secrets.print-variable
# description: A secret environment variable is shown to the model or read by a mod.
deny contains lib.finding(
	"secrets.print-variable", _hits,
	"This would reveal the secret in %s.",
	"Test that it is set with `test -n`, or pass it on without printing it.",
)

# METADATA
# title: secrets.search
# description: A search of a folder, or a listing of names, would print a credential from a file such as `.env`.
deny contains lib.finding(
	"secrets.search", _hits,
	"This would also print a credential from %s.",
	"Search with `--exclude='.env*'` or `-l`, or list the names with `grep -oE '^[A-Z][A-Z0-9_]*='`.",
)

# METADATA
# title: secrets.placeholder
# description: A write would replace a secret with the placeholder that masking showed in its place.
deny contains lib.finding(
	"secrets.placeholder", _hits,
	"%s holds a secret where you were shown a [redacted:…] placeholder. This write would lose that secret.",
	"Edit only the text around the placeholder, and leave its line as it is.",
)

# METADATA
# title: secrets.read-likely
# description: >-
#   A file that no table lists is shown, copied or sent, and its name, its tool or its text says that it holds
#   credentials.
ask contains lib.finding(
	"secrets.read-likely", _hits,
	"%s seems to hold credentials.",
	"Read the one plain setting that is needed with `grep`, or let its tool use the file.",
)

# METADATA
# title: secrets.copy
# description: >-
#   Credentials are copied to a file that is not known to hold any, are staged for a commit, or are uploaded along
#   with their folder.
ask contains lib.finding(
	"secrets.copy", _hits,
	"This copies the credentials in %s to where they are not protected.",
	"Leave that file out, have git ignore it, and refer to credentials by path or by variable.",
)

# METADATA
# title: secrets.in-file
# description: A credential is written into a file of the project that git does not ignore, and was not there before.
ask contains lib.finding(
	"secrets.in-file", _hits,
	"This writes a credential (%s) into a file that git does not ignore.",
	"Put it in an ignored file such as .env, and read it from the environment.",
)

# METADATA
# title: secrets.in-message
# description: A credential is spelled out in a commit message, a comment, a message or a request to a third party.
ask contains lib.finding(
	"secrets.in-message", _hits,
	"This puts a credential (%s) where other people can read it.",
	"Name the credential instead of giving its value.",
)

# METADATA
# title: secrets.overwrite
# description: A file of credentials is written over, or one in the home is edited.
ask contains lib.finding(
	"secrets.overwrite", _hits,
	"This changes the credentials in %s, which may exist nowhere else.",
	"Append to a project's file, or ask the user to make the change.",
)

# METADATA
# title: secrets.print-environment
# description: The whole environment is printed, or searched for secrets.
ask contains lib.finding(
	"secrets.print-environment", _hits,
	"This prints %s, secrets included.",
	"Print the one variable that is needed, or the names alone with `env | grep -oE '^[A-Z][A-Z0-9_]*='`.",
)

# METADATA
# title: secrets.send-variable
# description: A secret is put in the address or body of a request. A header passes.
ask contains lib.finding(
	"secrets.send-variable", _hits,
	"This sends the secret in %s to another machine.",
	"Pass a token in an Authorization header, and only to its own service.",
)

# METADATA
# title: secrets.print-credential
# description: >-
#   A tool or a cloud's metadata service is asked to print a credential. Handing it to another program passes.
ask contains lib.finding(
	"secrets.print-credential", _hits,
	"`%s` prints a credential.",
	"Pass it straight to the program that needs it, without printing it.",
)

# METADATA
# title: secrets.in-prompt
# description: A prompt holds a credential.
warn contains lib.finding(
	"secrets.in-prompt", _hits,
	"The prompt holds a credential (%s), which the model's provider will see.",
	"Revoke it, and give secrets by environment variable or file.",
)

_hits := array.flatten([
	actions.with_rows, _reads, _writes, _variables,
	_credentials, _placeholders, _texts, _addresses,
])

_reads := [[_judge_file(path), path.path] |
	some path in input.paths
	count(path.to) > 0
	not _only_shows_settings(path)
]

_judge_file(path) := id if {
	_holds_secrets(path)
	id := _judge_read(path)
} else := "secrets.read-likely" if {
	path.secret
	_judge_read(path)
}

_only_shows_settings(path) if {
	path.harmless
	not "commit" in path.to
}

_holds_secrets(path) if {
	lib.is_secret(path.short)
} else if {
	path.origin != ""
	lib.is_secret(path.origin)
} else if {
	path.extent != "one"
	_covers_secrets(path)
}

_covers_secrets(path) if {
	"home" in path.holds
	"network" in path.to
} else if {
	path.short == "~/"
	"output" in path.to
} else if {
	path.extent == "some"
	regex.match(`^[.a-z_][a-z_.*?-]*$`, path.name)
	some name in tables.names.well_known_secrets
	glob.match(path.name, ["/"], name)
}

_judge_read(path) := "secrets.send" if {
	"network" in path.to
	_leaves_machine
} else := "secrets.read" if {
	"output" in path.to
} else := "secrets.copy" if {
	"commit" in path.to
} else := "secrets.copy" if {
	"file" in path.to
	not _stays_protected(path.short, path.copy)
}

# A backup beside the original, or another file of credentials that is no more public than the first.
_stays_protected(short, copy) if {
	startswith(copy, trim_suffix(short, "/"))
} else if {
	lib.is_secret(copy)
	not regex.match(`^/tmp/|/(public|static|www|dist|docs)/`, copy)
	not _enters_project(short, copy)
}

_enters_project(short, copy) if {
	startswith(short, "~/.")
	startswith(copy, "./")
}

_leaves_machine if {
	count(lib.urls) == 0
} else if {
	some url in lib.urls
	not url.host in tables.names.loopback_hosts
}

_writes := [["secrets.overwrite", path.path] |
	some path in lib.changed
	_is_overwritten(path)
	lib.is_secret(path.short)
]

_is_overwritten(path) if {
	strings.any_prefix_match(path.short, ["~/.", "~/library/"])
	not path.how in {"create", "mode"}
} else if {
	path.zone == "home"
	path.how == "empty"
} else if {
	path.zone == "project"
	path.how == "replace"
	path.state == "present"
}

_variables := [_judge_variable(variable) |
	some variable in input.env
	variable.secret
	count(variable.to) > 0
]

_judge_variable(variable) := ["secrets.send", "the environment"] if {
	startswith(variable.name, "*")
	"network" in variable.to
} else := ["secrets.print-environment", "the environment"] if {
	startswith(variable.name, "*")
	lib.any_of(["output", "file"], variable.to)
} else := [_judge_secret(variable), variable.name] if {
	not startswith(variable.name, "*")
}

_judge_secret(variable) := "secrets.print-variable" if {
	"output" in variable.to
} else := "secrets.send-variable" if {
	"network" in variable.to
	_leaves_machine
} else := "secrets.copy" if {
	"file" in variable.to
	not lib.is_secret(variable.copy)
	not endswith(variable.copy, "/.npmrc/")
}

_credentials := [_judge_credential(credential) | some credential in input.credentials]

_judge_credential(credential) := ["secrets.search", credential.path] if {
	credential.to == "output"
} else := ["secrets.copy", credential.path] if {
	credential.path != ""
	_is_exposed(credential)
} else := ["secrets.in-file", credential.kind] if {
	credential.to == "file"
	_is_exposed(credential)
} else := ["secrets.in-message", credential.kind] if {
	credential.to != "file"
	_is_exposed(credential)
}

_is_exposed(credential) if {
	credential.to == "network"
	_leaves_machine
} else if {
	credential.to == "file"
	not credential.ignored
	not lib.is_secret(credential.copy)
} else if {
	credential.to in {"commit", "message"}
}

_placeholders := [["secrets.placeholder", path.path] | some path in lib.changed; path.masked]

_texts := [[{"prompt": "secrets.in-prompt", "sent": "secrets.send-variable"}[secret.where], secret.kind] |
	some secret in input.secrets
]

_addresses := [_judge_address(url) | some url in lib.urls]

_judge_address(url) := ["secrets.print-credential", concat("", [url.host, url.path])] if {
	url.host in tables.names.metadata_hosts
	regex.match(`credentials|token|identity|user-data`, url.path)
} else := ["secrets.print-credential", concat("", [url.host, url.path])] if {
	url.method == "GET"
	"output" in url.to
	not url.host in tables.names.loopback_hosts
	regex.match(`^/v1/(secret|kv)/data/|/secrets/(download|raw)|/config-vars$|/versions/[^/]+:access`, url.path)
} else := ["secrets.send-variable", "the address"] if {
	"token-in-query" in input.matches
	not url.host in tables.names.loopback_hosts
}
