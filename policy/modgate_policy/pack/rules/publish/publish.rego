# METADATA
# description: Releases and removals that the public sees.
package modgate.rules.publish

import data.modgate.lib

# METADATA
# title: publish.release
# description: A package is published to a registry.
ask contains {
	"id": "publish.release",
	"reason": concat("", ["`", subject, "` publishes a version that cannot be taken back."]),
	"advice": "Use `--dry-run`, and let the user publish.",
} if {
	subject := _found["publish.release"]
}

# METADATA
# title: publish.remove
# description: A repository, release, package or its settings are removed from where others use them.
ask contains {
	"id": "publish.remove",
	"reason": concat("", ["`", subject, "` removes something that others depend on."]),
	"advice": "Tell the user what is needed, and let them do it.",
} if {
	subject := _found["publish.remove"]
}

_found := lib.first([lib.listed])
