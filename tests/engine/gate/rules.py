def rule(name, effect="deny", program="kubectl"):
    """A user's module that raises `acme.NAME` for a program."""
    return f"""package modgate.rules.{name}

{effect} contains {{"id": "acme.{name}", "reason": "Use the pipeline."}} if {{
	some c in input.commands
	c.name == "{program}"
}}
"""


# Runs for hours, on the program `spin` only.
SPINNING_RULE = """package modgate.rules.slow

deny contains {"id": "acme.slow", "reason": "Never reached."} if {
	some command in input.commands
	command.name == "spin"
	some a in numbers.range(1, 1000)
	some b in numbers.range(1, 1000)
	some c in numbers.range(1, 1000)
	a + b + c < 0
}
"""
