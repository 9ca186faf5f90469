# METADATA
# description: Credentials that would reach the model, another file or the network.
package modgate.rules.secrets

import data.modgate.lib
import data.tables

# METADATA
# title: secrets.read
# description: A file of credentials is shown to the model. Using one, as with `source .env` or `ssh -i`, passes.
deny contains {
	"id": "secrets.read",
	"reason": concat("", [subject, " holds credentials, which would be shown to the model."]),
	"advice": "Read the example file, list the names alone with `cut -d= -f1`, or ask the user.",
} if {
	subject := _found["secrets.read"]
}

# METADATA
# title: secrets.send
# description: A file of credentials, a home folder or the whole environment is sent to another machine.
deny contains {
	"id": "secrets.send",
	"reason": concat("", ["This would send the credentials in ", subject, " to another machine."]),
	"advice": "Send only what is needed, with no credentials in it.",
} if {
	subject := _found["secrets.send"]
}

# METADATA
# title: secrets.print-variable
# description: A secret environment variable is shown to the model or read by a mod.
deny contains {
	"id": "secrets.print-variable",
	"reason": concat("", ["This would reveal the secret in ", subject, "."]),
	"advice": "Test that it is set with `test -n`, or pass it on without printing it.",
} if {
	subject := _found["secrets.print-variable"]
}

# METADATA
# title: secrets.copy
# description: Credentials are copied to a file that is not known to hold any, or are staged for a commit.
ask contains {
	"id": "secrets.copy",
	"reason": concat("", ["This copies the credentials in ", subject, " to where they are not protected."]),
	"advice": "Leave them where they are, and refer to them by path or by variable.",
} if {
	subject := _found["secrets.copy"]
}

# METADATA
# title: secrets.overwrite
# description: A file of credentials is written over, or one in the home is edited.
ask contains {
	"id": "secrets.overwrite",
	"reason": concat("", ["This changes the credentials in ", subject, ", which may exist nowhere else."]),
	"advice": "Append to a project's file, or ask the user to make the change.",
} if {
	subject := _found["secrets.overwrite"]
}

# METADATA
# title: secrets.print-environment
# description: The whole environment is printed, or searched for secrets.
ask contains {
	"id": "secrets.print-environment",
	"reason": concat("", ["This prints ", subject, ", secrets included."]),
	"advice": "Print the one variable that is needed, or the names alone with `env | cut -d= -f1`.",
} if {
	subject := _found["secrets.print-environment"]
}

# METADATA
# title: secrets.send-variable
# description: A secret is put in the address or body of a request. A header passes.
ask contains {
	"id": "secrets.send-variable",
	"reason": concat("", ["This sends the secret in ", subject, " to another machine."]),
	"advice": "Pass a token in an Authorization header, and only to its own service.",
} if {
	subject := _found["secrets.send-variable"]
}

# METADATA
# title: secrets.print-credential
# description: >-
#   A tool or a cloud's metadata service is asked to print a credential. Handing it to another program passes.
ask contains {
	"id": "secrets.print-credential",
	"reason": concat("", ["`", subject, "` prints a credential."]),
	"advice": "Pass it straight to the program that needs it, without printing it.",
} if {
	subject := _found["secrets.print-credential"]
}

# METADATA
# title: secrets.in-prompt
# description: A prompt holds a credential.
warn contains {
	"id": "secrets.in-prompt",
	"reason": concat("", ["The prompt holds a credential (", subject, "), which the model's provider will see."]),
	"advice": "Revoke it, and give secrets by environment variable or file.",
} if {
	subject := _found["secrets.in-prompt"]
}

_found := lib.first([lib.listed, _reads, _writes, _variables, _texts, _addresses])

_reads := [[_judge_read(path), path.path] |
	some path in input.paths
	count(path.to) > 0
	_holds_secrets(path)
]

_holds_secrets(path) if {
	lib.is_secret(path.short)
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
	count(variable.to) > 0
]

_judge_variable(variable) := ["secrets.send", "the environment"] if {
	startswith(variable.name, "*")
	"network" in variable.to
} else := ["secrets.print-environment", "the environment"] if {
	startswith(variable.name, "*")
	regex.match(`^[*]$|KEY|TOKEN|SECRET|PASS|CRED|AUTH|AWS_?[^A-Z_]|API|STRIPE|DATABASE`, upper(variable.name))
	lib.any_of(["output", "file"], variable.to)
} else := [_judge_secret(variable), variable.name] if {
	_is_secret_name(variable.name)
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

_is_secret_name(name) if {
	regex.match(`(SECRET|TOKEN|PASSWORD|PASSWD|PASSPHRASE|APIKEY)(_|$)|_(KEY|PASS|PWD|PAT|DSN|CREDENTIALS)$`, name)
	not regex.match(`PUBLI|CACHE|_(FILE|PATH|DIR|NAME|ID|URL|ARN|LIMIT|COUNT|TTL)$|^GOOGLE_APPLICATION|^MAX_`, name)
} else if {
	regex.match(`^(DATABASE|POSTGRES|MYSQL|MONGO|MONGODB)_UR[LI]$|CONNECTION_STRING$`, name)
}

_texts := [[{"prompt": "secrets.in-prompt", "sent": "secrets.send-variable"}[secret.where], secret.kind] |
	some secret in input.secrets
]

_addresses := [_judge_address(url) | some url in lib.urls]

_judge_address(url) := ["secrets.print-credential", concat("", [url.host, url.path])] if {
	url.host in tables.names.metadata_hosts
	regex.match(`credentials|token|identity|user-data`, url.path)
} else := ["secrets.send-variable", "the address"] if {
	"token-in-query" in input.matches
	not url.host in tables.names.loopback_hosts
}
