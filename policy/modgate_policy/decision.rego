# METADATA
# description: |
#   The decision of one layer. Every pack gets this module, and a generated one that
#   gathers the sets of its rule packages in `data.modgate.raised`.
package modgate

# METADATA
# description: The strictest finding wins.
# entrypoint: true
decision := {"effect": _effect, "findings": _findings}

_findings contains object.union(finding, {"effect": effect}) if {
	some raised_as, finding_set in data.modgate.raised
	some finding in finding_set
	effect := _under_mode(_mode(finding.id), raised_as)
}

default _effect := "pass"

_effect := "deny" if {
	some finding in _findings
	finding.effect == "deny"
} else := "ask" if {
	some finding in _findings
	finding.effect == "ask"
}

_under_mode("enforce", raised_as) := raised_as

_under_mode("approve", _) := "ask"

_under_mode(mode, _) := mode if mode in {"ask", "warn"}

_mode(id) := mode if {
	mode := _mode_in(data.modes, id)
} else := mode if {
	mode := _mode_in(data.profiles[_profile], id)
} else := "enforce"

_mode_in(modes, id) := mode if {
	mode := modes[id]
} else := modes[concat(".", [split(id, ".")[0], "*"])]

default _profile := "default"

_profile := data.profile
