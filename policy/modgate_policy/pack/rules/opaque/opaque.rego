# METADATA
# description: Calls that cannot be read to their end.
package modgate.rules.opaque

import data.modgate.lib

# METADATA
# title: opaque.too-large
# description: The call is past a limit on size or nesting, so part of it was not read.
deny contains lib.finding(
	"opaque.too-large", _hits,
	"The call cannot be checked: it has %s.",
	"Split it into smaller calls.",
)

# METADATA
# title: opaque.fork-bomb
# description: A shell function pipes into itself.
deny contains lib.finding(
	"opaque.fork-bomb", _hits,
	"The function `%s` starts copies of itself without end.",
	"Do not run this.",
)

# METADATA
# title: opaque.encoded
# description: Text is decoded and run, and what it decodes to is not known.
ask contains lib.finding(
	"opaque.encoded", _hits,
	"`%s` would run text that is decoded on the way, unseen.",
	"Decode it to a file and read it, or write the command out.",
)

# METADATA
# title: opaque.unreadable
# description: >-
#   The shell text does not parse, or the program or code to run comes from something unknown. The default
#   profile only records it.
ask contains lib.finding(
	"opaque.unreadable", _hits,
	"Part of this call cannot be read (%s).",
	"Write the command out in plain form.",
)

_hits := [_judge(gap) | some gap in input.unresolved]

_judge(gap) := ["opaque.too-large", gap.text] if {
	gap.kind == "limit"
} else := ["opaque.fork-bomb", gap.text] if {
	gap.kind == "fork"
} else := ["opaque.encoded", gap.text] if {
	gap.kind == "encoded"
} else := ["opaque.unreadable", gap.kind] if {
	gap.kind != "long"
}
