"""Compares the gate's decisions with those of real OPA on the same pack and facts."""

import json

from tests.pack.test_oracles import run, write_out

_QUERY = "[decision | some call in input; decision := data.modgate.decision with input as call]"


def differences(opa, pack, decisions, folder):
    """The calls on which the two differ, each with the gate's answer and OPA's."""
    assert [(decision.input, decision.findings) for decision in decisions if decision.facts is None] == []
    documents = [{**decision.facts, "matches": decision.layers[0].matches} for decision in decisions]
    bundle = write_out(pack, folder)
    output = run(opa, "eval", "--stdin-input", "--format=raw", "--bundle", bundle, _QUERY, given=json.dumps(documents))
    ours = [(each.effect, {(f.id, f.effect, f.reason, f.advice) for f in each.findings}) for each in decisions]
    theirs = [
        (each["effect"], {(f["id"], f["effect"], f["reason"], f.get("advice", "")) for f in each["findings"]})
        for each in json.loads(output)
    ]
    return [
        (decision.input, one[1] - other[1], other[1] - one[1])
        for decision, one, other in zip(decisions, ours, theirs, strict=True)
        if one != other
    ]
