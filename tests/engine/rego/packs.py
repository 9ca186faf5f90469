"""Small packs and calls for these tests."""

import json

from modgate_engine import Event, Pack, StaticWorkspace
from modgate_engine.facts import facts

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project", "main")
DATA = {
    "team": {
        "names": ["rm", "git"],
        "by_name": {"rm": ["-rf"]},
        "rows": [{"name": "rm", "why": "deletes"}, {"name": "git", "why": "pushes", "unless": ["status"]}],
        "expressions": ["(?i)^RM$"],
        "none": [],
    },
    "patterns": {"force": {"on": "command", "regex": "--force"}},
}
HELPERS = """
is_flag(arg) if startswith(arg, "-")
flag_value(command, flag) := value if {
	some index, arg in command.args
	arg == flag
	value := command.args[index + 1]
}
names contains command.name if some command in input.commands
is_busy if count(input.commands) > 0
"""
BODY_LINE = 3


def rule(body, rule_id="team.rule"):
    return f'deny contains {{"id": "{rule_id}", "reason": "No."}} if {{\n\t{body}\n}}\n'


def pack_of(rules, data=DATA):
    """The rules start on line 2 of team.rego."""
    return Pack.of({"team.rego": f"package modgate.rules.team\n{rules}\n{HELPERS}", "data.json": json.dumps(data)})


def document(tool="Bash", **tool_input):
    return facts(Event(tool, tool_input, cwd=WORKSPACE.root), WORKSPACE).document | {"matches": []}
