"""Decide calls in your own program, with the default pack and one rule of your own."""

from modgate_engine import Event, Gate, Pack, StaticWorkspace

RULE = """package modgate.rules.acme

deny contains {"id": "acme.prod-cluster", "reason": "Use the deploy pipeline for production."} if {
	some c in input.commands
	c.name == "kubectl"
	"--context=prod" in c.args
}
"""

gate = Gate(user=Pack.of({"acme.rego": RULE}))
workspace = StaticWorkspace(home="/home/dev", root="/home/dev/project")

for command in ("npm test", "cat .env", "sudo kubectl --context=prod get pods"):
    decision = gate.decide(Event("Bash", {"command": command}, cwd=workspace.root), workspace)
    print(decision.effect, *(finding.id for finding in decision.findings))
