import json

from hypothesis import given
from hypothesis import strategies as st

from modgate_core.portal.merging import Clash, merge

BASE = [f"line {number}" for number in range(12)]
REWRITES = st.dictionaries(st.integers(0, len(BASE) - 1), st.integers(0, 2))
MODES = st.dictionaries(st.sampled_from(["a.x", "a.y", "b.*"]), st.sampled_from(["off", "ask", "shadow"]))


def rewritten(**sides):
    """Each side replaces some lines of the base with up to two of its own."""
    changes = {place: (side, count) for side, places in sides.items() for place, count in places.items()}
    lines = []
    for place, line in enumerate(BASE):
        side, count = changes.get(place, ("", 1))
        lines += [f"{side} {place}.{n}" if side else line for n in range(count)]
    return {"a.rego": "".join(f"{line}\n" for line in lines)}


@given(REWRITES, REWRITES)
def test_changes_to_different_lines_are_all_kept_and_to_one_line_are_named(ours, theirs):
    merged, clashes = merge(rewritten(), rewritten(ours=ours), rewritten(theirs=theirs))
    if not ours.keys() & theirs.keys():
        assert (merged, clashes) == (rewritten(ours=ours, theirs=theirs), [])
    assert {line for line in rewritten(ours=ours)["a.rego"].split("\n") if "ours" in line} <= {
        *merged["a.rego"].split("\n")
    }
    assert clashes or merged["a.rego"].count("theirs") == sum(theirs.values())


@given(MODES, MODES, MODES)
def test_json_is_joined_key_by_key_and_a_missing_file_is_an_empty_one(base, ours, theirs):
    sides = [{"data.json": json.dumps({"modes": modes})} if modes else {} for modes in (base, ours, theirs)]
    merged, clashes = merge(*sides)
    modes = json.loads(merged.get("data.json", "{}")).get("modes", {})
    for key in {*base, *ours, *theirs}:
        was, mine, other = base.get(key), ours.get(key), theirs.get(key)
        assert modes.get(key) == (other if mine == was else mine)
        assert (Clash("data.json", f"modes.{key}") in clashes) == (len({was, mine, other}) == 3)


def test_a_file_that_one_side_deleted_and_the_other_changed_is_a_clash():
    assert merge({"a.rego": "1"}, {}, {"a.rego": "2"}) == ({}, [Clash("a.rego", "")])
