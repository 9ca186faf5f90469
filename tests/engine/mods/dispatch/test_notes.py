"""The lines that mods log."""

import pytest

from modgate_engine.mods.dispatch.notes import MAX_NOTE_CHARACTERS, Notes
from modgate_engine.redaction import start_of
from tests.credentials import MADE_UP


@pytest.mark.parametrize("kind", ["log", "problem"])
def test_a_secret_is_hidden_where_a_long_note_is_cut(kind):
    delivered, token = [], MADE_UP["github"]
    Notes(delivered.append).add("a", kind, " " * (MAX_NOTE_CHARACTERS - 25) + token + " " * 100)
    (note,) = delivered
    assert len(note.text) == MAX_NOTE_CHARACTERS and note.text.strip().startswith("[redacted")


def test_half_a_secret_does_not_move_into_view_when_those_before_it_shrink():
    keys, token = (MADE_UP["pem"] + "\n") * 80, MADE_UP["github"]
    length = len(keys) + 25 - 10_000
    assert token[:20] not in start_of(keys + token + " and so on" * 9, length)
