"""What the manual points to exists."""

import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_each_promise_names_a_test_that_exists():
    named = re.findall(r"`([\w/]+/test_\w+\.py)(?:::(\w+))?`", (REPOSITORY / "docs/security.md").read_text())
    assert len(named) > 20
    for file, test in named:
        assert f"def {test}" in (REPOSITORY / "tests" / file).read_text()
