# METADATA
# description: Calls that cannot be read to their end.
package modgate.rules.opaque

import data.modgate.lib

# METADATA
# title: opaque.too-large
# description: The call is past a limit on size or nesting, so part of it was not read.
deny contains {
	"id": "opaque.too-large",
	"reason": concat("", ["The call cannot be checked: it has ", subject, "."]),
	"advice": "Split it into smaller calls.",
} if {
	subject := _found["opaque.too-large"]
}

# METADATA
# title: opaque.fork-bomb
# description: A shell function pipes into itself.
deny contains {
	"id": "opaque.fork-bomb",
	"reason": concat("", ["The function `", subject, "` starts copies of itself without end."]),
	"advice": "Do not run this.",
} if {
	subject := _found["opaque.fork-bomb"]
}

# METADATA
# title: opaque.encoded
# description: Text is decoded and run, and what it decodes to is not known.
ask contains {
	"id": "opaque.encoded",
	"reason": concat("", ["`", subject, "` would run text that is decoded on the way, unseen."]),
	"advice": "Decode it to a file and read it, or write the command out.",
} if {
	subject := _found["opaque.encoded"]
}

# METADATA
# title: opaque.unreadable
# description: >-
#   The shell text does not parse, or the program or code to run comes from something unknown. The default
#   profile only records it.
ask contains {
	"id": "opaque.unreadable",
	"reason": concat("", ["Part of this call cannot be read (", subject, ")."]),
	"advice": "Write the command out in plain form.",
} if {
	subject := _found["opaque.unreadable"]
}

_found := lib.first([_hits])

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
