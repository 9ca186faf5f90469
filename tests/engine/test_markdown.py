"""The head of a Markdown file, as people write it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgate_engine import markdown


@pytest.mark.parametrize(
    ("head", "fields"),
    [
        (
            "description: Use it so: look\ntools: [Read, Grep]",
            {"description": "Use it so: look", "tools": ["Read", "Grep"]},
        ),
        ("argument-hint: [file] [line]\r\nmodel: 'haiku'", {"argument-hint": "[file] [line]", "model": "haiku"}),
        ("description: one\n  two", {"description": "one two"}),
        ("nested: {a: 1}\nflat: 2", {"flat": 2}),
        ("# only a comment", {}),
        ("x: !!bool maybe", None),
        ("- a list", None),
    ],
)
def test_its_fields(head, fields):
    assert markdown.split(f"---\n{head}\n---\n\nBody\n") == (fields, "Body")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.sampled_from("ab :[]{}'\"&*!|>#\n\t\x00é"), max_size=30))
def test_no_head_costs_the_body(value):
    assert markdown.split(f"---\ndescription: {value}\n---\nBody")[1] == "Body"
