import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.engine.facts.reading import HOME, PROJECT, paths
from tests.engine.facts.test_tools import found

PIECES = [*"(){}|;&,'\"`$@#<>=\\\n ", "@'\n", "\n'@", "$(", "Remove-Item ", "-Path ", "foreach ", "$x", " in ", "a"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("Remove-Item -LiteralPath 'it''s here' -Rec", [("delete", f"{PROJECT}/it's here")]),
        ("del a,`\n b", [("delete", f"{PROJECT}/a"), ("delete", f"{PROJECT}/b")]),
        ('$d = "~\\x"; ri "$d/y"', [("delete", f"{HOME}/x/y")]),
        ("Set-Location src\nAdd-Content -Value 1 -Path .\\a.txt", [("write", f"{PROJECT}/src/a.txt")]),
        ("@'\nrm /a\n'@ > b <# rm /c #>", [("write", f"{PROJECT}/b")]),
        ("Remove-Item /a -WhatIf:$false", [("delete", "/a")]),
    ],
)
def test_a_script_gives_the_paths_that_powershell_would_touch(script, expected):
    assert paths(found("PowerShell", {"command": script}).document) == expected


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_a_deletion_is_seen_whatever_follows_it(pieces):
    document = found("PowerShell", {"command": "Remove-Item /a\n" + "".join(pieces)}).document
    assert ("delete", "/a") in paths(document) or document["unresolved"]


def test_nesting_past_the_limit_is_a_fact():
    assert found("PowerShell", {"command": "(" * 5000}).document["unresolved"][0]["kind"] == "limit"
