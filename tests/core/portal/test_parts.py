import json
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modgate_core.portal import charts, diffs, formats
from modgate_engine.rego.choices import read_choices, with_choices

LINES = st.lists(st.sampled_from("abcd"), max_size=40)


def joined(lines):
    return {"file": "".join(f"{line}\n" for line in lines)}


@given(LINES, LINES)
def test_a_diff_turns_the_old_text_into_the_new(old, new):
    lines = [line for file in diffs.compare(joined(old), joined(new)) for hunk in file.hunks for line in hunk]
    removed = {line.old_number for line in lines if line.sign == "-"}
    patched = [text for number, text in enumerate(old, 1) if number not in removed]
    for line in lines:
        if line.sign == "+":
            patched.insert(line.new_number - 1, line.text)
    assert patched == new
    assert all(old[line.old_number - 1] == line.text for line in lines if line.old_number)


def test_one_change_in_a_long_file_is_one_small_hunk():
    old = [str(number) for number in range(50_000)]
    (file,) = diffs.compare(joined(old), joined([*old[:30_000], "new", *old[30_000:]]))
    assert [(line.new_number, line.sign) for line in file.hunks[0]][2:5] == [
        (30_000, " "),
        (30_001, "+"),
        (30_002, " "),
    ]
    assert len(file.hunks[0]) == 7


@given(st.lists(st.tuples(st.integers(0, 10**9), st.integers(0, 50)), min_size=1, max_size=90))
def test_columns_fit_under_a_scale_that_they_mostly_fill(counts):
    days = {date(2026, 1, 1) + timedelta(n): {"deny": deny, "ask": ask} for n, (deny, ask) in enumerate(counts)}
    top, tallest = charts.column_chart(days).grid[-1][0], max(map(sum, counts))
    assert tallest <= top <= max(4, 2 * tallest)


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(1, "1 second"), (90, "90 seconds"), (3600, "1 hour"), (5400, "90 minutes"), (190_000, "2 days")],
)
def test_durations(seconds, words):
    assert formats.duration(seconds) == words


def test_a_mode_is_written_where_the_files_already_keep_modes():
    files = {"Data.json": '\ufeff{"modes": {"a.b": "ask"}, "x": 1}', "modes/data.json": '{"c.d": "off", "e.f": "off"}'}
    changed = with_choices(files, {"mode:a.b": "warn", "mode:c.d": "", "mode:g.*": "shadow", "profile": "strict"})
    assert json.loads(changed["Data.json"]) == {"modes": {"a.b": "warn"}, "x": 1, "profile": "strict"}
    assert json.loads(changed["modes/data.json"]) == {"e.f": "off", "g.*": "shadow"}
    assert read_choices(changed) == {"profile": "strict", "mode:a.b": "warn", "mode:e.f": "off", "mode:g.*": "shadow"}
    assert with_choices(files, {}) == files
