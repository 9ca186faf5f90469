"""A first rule, with a test of each kind, for its author to change."""

import contextlib
import re
from collections.abc import Mapping
from string import Template

from modgate_engine.decisions import FAILURE
from modgate_engine.errors import InputError, PolicyError
from modgate_engine.rego.catalogue import catalogue
from modgate_engine.rego.pack import Pack

_RULE = """\
package modgate.rules.$package

# METADATA
# title: $id
# description: kubectl is pointed at the production cluster.
$effect contains {
	"id": "$id",
	"reason": "This would act on the production cluster.",
	"advice": "Use the deploy pipeline, or a development context.",
} if {
	# To see a command as rules do: modgate policy facts 'kubectl --context prod get pods'
	some command in input.commands
	command.name == "kubectl"
	"--context=prod" in command.flags
}
"""

_UNIT_TESTS = """\
package modgate.rules.${package}_test

import data.modgate.rules.$package as rule

test_production_is_found if {
	some finding in rule.$effect with input as {"commands": [{"name": "kubectl", "flags": ["--context=prod"]}]}
	finding.id == "$id"
}

test_development_is_not if {
	count(rule.$effect) == 0 with input as {"commands": [{"name": "kubectl", "flags": ["--context=dev"]}]}
}
"""

_TABLE = """\
# Each command is decided as an agent's would be. None is run.

[[case]]
command = "kubectl --context prod get pods"
expect = "$effect"
rule = "$id"

[[case]]
command = "kubectl --context dev get pods"
expect = "pass"

[[case]]
command = "git commit -m 'Explain kubectl --context=prod'"
expect = "pass"
"""


def scaffold(rule_id: str, effect: str) -> dict[str, str]:
    """The files of a new rule, by path within a pack."""
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,60}\.[a-z][a-z0-9_-]{0,60}", rule_id):
        raise InputError(f"{rule_id!r} is not a rule id. Write FAMILY.NAME in lower case, such as acme.prod-cluster.")
    package = rule_id.replace("-", "_")
    stem = package.replace(".", "/")
    templates = {f"{stem}.rego": _RULE, f"{stem}_test.rego": _UNIT_TESTS, f"{stem}_test.toml": _TABLE}
    return {
        name: Template(text).substitute(id=rule_id, package=package, effect=effect) for name, text in templates.items()
    }


def check_id_is_free(rule_id: str, own_files: Mapping[str, str]) -> None:
    """Modes, exceptions and counts go by id, so a new rule that took another's id would also change that one."""
    advice = "Name the new rule after your team, such as acme.prod-cluster."
    if rule_id in {FAILURE, *_ids(Pack.default())} or rule_id.startswith("controls."):
        raise InputError(f"`{rule_id}` is the id of a built-in rule. {advice}")
    with contextlib.suppress(PolicyError):  # The ids of a pack that does not load cannot be known.
        if own_files and rule_id in _ids(Pack.of(own_files).with_default()):
            raise InputError(f"A rule with the id `{rule_id}` exists already. Choose another id.")


def _ids(pack: Pack) -> set[str]:
    return {entry.id for entry in catalogue(pack)}
