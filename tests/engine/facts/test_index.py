"""git's index as we read it, against what git says of it."""

import random

import pytest

from modgate_engine.facts.disk.git import Unreadable
from modgate_engine.facts.disk.index import Index
from modgate_engine.facts.disk.repository import Repository
from tests.engine.facts.reading import git


def committed(root, names, algorithm="sha1"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("1\n")
    for step in (["init", "-q", f"--object-format={algorithm}"], ["add", "."], ["commit", "--allow-empty", "-qm", "a"]):
        git(root, *step)
    return Index((root / ".git/index").read_bytes(), 0, algorithm)


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
@pytest.mark.parametrize("count", [0, 1, 32, 33, 500])
def test_every_name_is_found_and_no_other(tmp_path, algorithm, count):
    chance = random.Random(count)
    folders = ["", "a/", "a.b/", "a/a/", "a0/", "é/", "z/" * 20]
    names = [f"{folder}{'f' * length}{end}" for folder in folders for length in range(1, 40) for end in ("", ".c")]
    held = set(chance.sample(names, count))
    index = committed(tmp_path / "repository", held, algorithm) if held else Index(b"", 0, algorithm)
    assert {name for name in names if index.entry(name) is not None} == held
    for folder in [*folders[1:], "b/", "f/", "z/", "\uffff/"]:
        assert index.has_under(folder[:-1]) == any(name.startswith(folder) for name in held), folder
    assert index.tree() == (git(tmp_path / "repository", "rev-parse", "HEAD^{tree}") if held else "")


def test_an_index_that_is_cut_short_is_unreadable(tmp_path):
    committed(tmp_path, [f"file{number}" for number in range(100)])
    with pytest.raises(Unreadable):
        Index((tmp_path / ".git/index").read_bytes()[:5000], 0, "sha1").entry("file1")


@pytest.mark.parametrize("then", [["status"], ["write-tree"], ["commit", "-qm", "b"]])
def test_a_staged_file_is_told_from_a_committed_one_whether_or_not_git_has_noted_the_tree(tmp_path, then):
    committed(tmp_path, ["a", "b"])
    (tmp_path / "a").write_text("22\n")
    git(tmp_path, "add", "a")
    git(tmp_path, *then)
    if then[0] == "commit":
        git(tmp_path, "reset", "--soft", "HEAD~")
    repository = Repository(str(tmp_path), str(tmp_path / "home"))
    states = [repository.state(str(tmp_path / name), (tmp_path / name).lstat()) for name in "ab"]
    assert states == ["staged", "committed"]
