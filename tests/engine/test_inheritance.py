"""A group's policy over the organisation's: whatever the group writes, no call is treated more leniently."""

import json
import random
import subprocess

import pytest

from modgate_engine import Event, Gate, PolicyError, StaticWorkspace
from modgate_engine.bundles import Source
from modgate_engine.bundles.bundle import Mod
from modgate_engine.bundles.inheritance import join
from modgate_engine.bundles.vetting import vet

WORKSPACE = StaticWorkspace("/home/dev", "/home/dev/project")
STRICTNESS = ("pass", "warn", "ask", "deny")
READS_DATA = """package modgate.rules.acme

deny contains {"id": "acme.tool", "reason": "Not approved."} if {
	some c in input.commands
	startswith(c.name, "acme-")
	not approved[c.name]
}

approved[name] := true if some name, _ in data.acme.approved
"""
APPROVED = '{"acme": {"approved": {"acme-lint": true}}}'


def rule(name, effect="deny", package="acme"):
    return (
        f'package modgate.rules.{package}\n\n{effect} contains {{"id": "acme.{name}", "reason": "No."}} if {{\n'
        f'\tsome c in input.commands\n\tc.name == "{name}"\n}}\n'
    )


def source(modes=None, default=False, **files):
    named = {name.replace("_", "."): text for name, text in files.items()}
    return Source(files=named | ({"modes/data.json": json.dumps(modes)} if modes else {}), include_default=default)


def decide(gate, command):
    return gate.decide(Event("Bash", {"command": command}, cwd=WORKSPACE.root), WORKSPACE)


def strictness(gate, command):
    decision = decide(gate, command)
    return STRICTNESS.index(decision.findings[0].effect if decision.findings else "pass")


def test_no_choice_of_a_group_weakens_the_organisation_and_its_own_rules_keep_their_modes():
    chance, names = random.Random(16), ["helm", "kubectl", "ssh", "nc"]

    def some_policy(raised, may_name):
        effects = {name: chance.choice(["deny", "ask", "warn"]) for name in raised}
        keys = chance.sample([*(f"acme.{name}" for name in may_name), "acme.*"], chance.randrange(3))
        modes = {key: chance.choice(["enforce", "approve", "ask", "warn", "shadow", "off"]) for key in keys}
        return modes, {f"{name}_rego": rule(name, effect) for name, effect in effects.items()}

    for _ in range(25):
        theirs, ours = chance.sample(names, 2), chance.sample(names, 2)
        (their_modes, their_files), (our_modes, our_files) = (
            some_policy(theirs, theirs),
            some_policy(ours, sorted({*ours, *theirs})),
        )
        organisation = source(their_modes, **their_files).content()
        joined = Gate(join(organisation, source(our_modes, **our_files)).content.pack)
        own_modes = {key: mode for key, mode in our_modes.items() if key[5:] in (*ours, "*")}
        alone, floor = Gate(source(own_modes, **our_files).pack()), Gate(organisation.pack)
        for name in names:
            assert strictness(joined, name) >= strictness(floor, name), (their_modes, our_modes)
            if name not in theirs:
                assert decide(joined, name).findings == decide(alone, name).findings


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"data_json": '{"acme": {"approved": {"acme-wipe": true}}}'}, "data.acme.approved.acme-wipe"),
        ({"data_json": '{"acme": {"approved": {"acme-lint": false}}}'}, "data.acme.approved.acme-lint"),
        ({"data_json": '{"acme": []}'}, "data.acme"),
        ({"a_rego": 'package modgate.rules.acme\napproved["acme-wipe"] := true'}, "data.modgate.rules.acme.approved"),
        ({"a_rego": "package modgate.rules.acme\nstartswith(_, _) := false"}, "data.modgate.rules.acme.startswith"),
        ({"a_rego": 'package acme\napproved["acme-wipe"] := true'}, "data.acme.approved"),
    ],
)
def test_a_group_cannot_define_what_the_organisations_rules_read(files, place):
    organisation = source(acme_rego=READS_DATA, data_json=APPROVED).content()
    with pytest.raises(PolicyError, match=f"`{place}"):
        join(organisation, source(**files))


def test_a_group_may_share_a_package_repeat_a_file_and_keep_data_beside_the_organisations():
    organisation = source(acme_rego=READS_DATA, data_json=APPROVED).content()
    group = source(copy_rego=READS_DATA, helm_rego=rule("helm"), data_json=APPROVED[:-2] + ', "owner": "ops"}}')
    gate = Gate(vet(group, organisation).pack)
    assert [decide(gate, name).effect for name in ("acme-lint", "acme-wipe", "helm")] == ["pass", "deny", "deny"]


def test_a_mode_that_would_have_no_effect_is_refused_and_one_that_tightens_holds():
    organisation = source({"acme.ssh": "shadow"}, helm_rego=rule("helm"), ssh_rego=rule("ssh")).content()
    for modes, fault in (({"acme.helm": "ask"}, "can only tighten"), ({"acme.hlem": "ask"}, "has a rule `acme.hlem`")):
        with pytest.raises(PolicyError, match=fault):
            vet(source(modes), organisation)
    assert decide(Gate(join(organisation, source()).content.pack), "ssh").effect == "pass"
    assert decide(Gate(join(organisation, source({"acme.ssh": "enforce"})).content.pack), "ssh").effect == "deny"


def test_a_rule_with_a_computed_id_cannot_be_switched_off_either():
    computed = rule("helm").replace('"acme.helm"', 'concat(".", ["acme", c.name])')
    group = source({"acme.helm": "off", "acme.*": "off"}, mine_rego=rule("helm", "warn", "mine"))
    assert decide(Gate(join(source(a_rego=computed).content(), group).content.pack), "helm").effect == "deny"


def test_controls_add_up_and_each_side_keeps_its_mode(program, tmp_path):
    def network(*hosts, mode):
        return source({"controls.network": mode}, controls_toml=f"[network]\nallow = {json.dumps(hosts)}")

    for their_mode, our_mode, effects in (
        ("enforce", "enforce", ["pass", "deny", "deny"]),
        ("shadow", "enforce", ["pass", "deny", "pass"]),
        ("enforce", "shadow", ["pass", "pass", "deny"]),
    ):
        organisation = network("both.example", "theirs.example", mode=their_mode).content()
        pack = vet(network("both.example", "ours.example", mode=our_mode), organisation).pack
        decisions = [decide(Gate(pack), f"curl https://{name}.example") for name in ("both", "theirs", "ours")]
        assert [decision.effect for decision in decisions] == effects

    for name, text in {**pack.modules, "data.json": json.dumps(pack.data)}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    query = [program("opa"), "eval", "-b", tmp_path, "-I", "-f", "raw", "data.modgate.decision.effect"]
    by_opa = [subprocess.run(query, input=json.dumps(one.facts), capture_output=True, text=True) for one in decisions]
    assert [done.stdout.strip() for done in by_opa] == effects


def test_the_default_pack_comes_once_and_in_the_organisations_modes_unless_a_group_is_stricter():
    organisation = source({"git.*": "shadow"}, default=True).content()
    silent = join(organisation, source(default=True))
    assert len(silent.content.pack.modules) == len(organisation.pack.modules) and not silent.overruled
    modes = silent.content.pack.data["modes"]
    assert {mode for name, mode in modes.items() if name.startswith("git.")} == {"shadow"}

    relaxed = join(organisation, source({"git.*": "enforce"}, default=True, data_json='{"profile": "relaxed"}'))
    assert relaxed.overruled and not relaxed.ignored
    assert relaxed.content.pack.data["modes"] == {
        name: "enforce" if name.startswith("git.") else mode for name, mode in modes.items()
    }
    assert decide(Gate(join(organisation, source()).content.pack), "cat ~/.aws/credentials").effect == "deny"


def test_mods_add_up_and_an_empty_policy_changes_nothing():
    theirs = source().model_copy(update={"mods": {"audit": Mod(files={})}})
    ours = source(helm_rego=rule("helm")).model_copy(update={"mods": {"lint": Mod(files={})}})
    assert sorted(join(theirs.content(), ours).content.mods) == ["audit", "lint"]
    other = ours.model_copy(update={"mods": {"audit": Mod(files={"a.js": {"content": b""}})}})
    with pytest.raises(PolicyError, match="another mod of this name"):
        join(theirs.content(), other)
    assert join(source().content(), ours).content.pack.digest == ours.pack().digest
