# METADATA
# description: Releases and removals that the public sees.
package modgate.rules.publish

import data.modgate.actions
import data.modgate.lib

# METADATA
# title: publish.release
# description: A package, app or release is published. Drafts, dry runs and a registry on this machine pass.
ask contains lib.finding(
	"publish.release", _hits,
	"`%s` publishes a version that cannot be taken back.",
	"Use `--dry-run`, and let the user publish.",
)

# METADATA
# title: publish.remove
# description: A repository, release, package or its settings are removed from where others use them.
ask contains lib.finding(
	"publish.remove", _hits,
	"`%s` removes something that others depend on.",
	"Tell the user what is needed, and let them do it.",
)

_hits := actions.with_rows
