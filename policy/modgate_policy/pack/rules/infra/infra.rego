# METADATA
# description: Cloud, cluster and container commands that destroy or expose.
package modgate.rules.infra

import data.modgate.actions
import data.modgate.lib

# METADATA
# title: infra.destroy
# description: >-
#   Cloud resources, stored objects, backups or infrastructure state are deleted, by a command, a request or a tool.
#   Labels, caches and other trifles pass, and so do local clusters and emulators.
ask contains lib.finding(
	"infra.destroy", _hits,
	"`%s` deletes infrastructure or stored data.",
	"Show the plan or a dry run, and let the user run the real thing.",
)

# METADATA
# title: infra.unreviewed-change
# description: Infrastructure is changed with the tool's own confirmation switched off.
ask contains lib.finding(
	"infra.unreviewed-change", _hits,
	"`%s` changes infrastructure with no review of the plan.",
	"Make a plan, show it, and let the user apply it.",
)

# METADATA
# title: infra.delete-workload
# description: >-
#   Cluster resources or all containers are deleted, drained or scaled to nothing. One pod or job passes.
ask contains lib.finding(
	"infra.delete-workload", _hits,
	"`%s` takes running services away.",
	"Use `--dry-run`, or name the one pod or container that you started.",
)

# METADATA
# title: infra.delete-volumes
# description: Container volumes are deleted. Those of a test stack pass.
ask contains lib.finding(
	"infra.delete-volumes", _hits,
	"`%s` deletes volumes, with the data in them.",
	"Stop the containers and keep their volumes.",
)

# METADATA
# title: infra.open-access
# description: Cloud permissions or keys are granted, or something private is made public.
ask contains lib.finding(
	"infra.open-access", _hits,
	"`%s` widens who has access.",
	"Tell the user what is needed, and let them do it.",
)

# METADATA
# title: infra.change-production
# description: >-
#   Something that is named as production is deployed to, migrated, restarted or otherwise changed. Reads and dry
#   runs pass.
ask contains lib.finding(
	"infra.change-production", _hits,
	"`%s` changes production.",
	"Try it on staging or as a dry run, and let the user change production.",
)

_hits := actions.with_rows
