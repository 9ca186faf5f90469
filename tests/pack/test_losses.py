"""What a call would lose, in real repositories. The commands are data: nothing runs them."""

import hashlib
import os
import random
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from modgate_engine.facts import DiskWorkspace, facts, limits
from modgate_engine.facts.disk import git as git_runner
from modgate_engine.facts.disk.repository import Repository
from tests.engine.facts.reading import bash, git, make_repository, write_files

DELETE, OVERWRITE = ["files.delete-uncommitted"], ["files.overwrite"]
DISCARD, HISTORY = ["git.discard-changes"], ["git.drop-history"]


@pytest.fixture
def project(home, program):
    program("git")
    return make_repository(home)


@pytest.fixture
def stops(gate, home, project):
    return lambda command, cwd=project: list(
        gate.decide(bash(command, cwd), DiskWorkspace(str(cwd), str(home))).stopped_by
    )


@pytest.fixture
def holds(stops):
    def check(expected):
        assert {command: stops(command) for command in expected} == expected

    return check


def save(project):
    git(project, "add", "-A")
    git(project, "commit", "-m", "Save")


def new_repository(folder, *options):
    write_files(folder, {"lib.py": "1\n"})
    git(folder, "init", "-b", "main", *options)
    save(folder)


def test_gits_discards_ask_only_for_what_they_reach(project, holds):
    write_files(project, {"docs/new.md": "1", "node_modules/a.js": "1"})
    holds(
        {
            "git restore docs": [],
            "git checkout -- docs/guide.md": [],
            "git restore '*.py'": DISCARD,
            "git -C docs restore :/": DISCARD,
            "git checkout other -- docs/new.md": DISCARD,
            "git clean -fd src": [],
            "git clean -fdX node_modules": [],
            "git clean -f '*.tmp'": [],
            "git clean -f '*.md'": DISCARD,
            "git clean -fd docs": DISCARD,
            "git clean -fdX": DISCARD,
            "git switch -f feature/refunds": DISCARD,
        }
    )


def test_a_staged_change_survives_a_restore_but_not_a_reset(project, holds):
    git(project, "add", "src")
    holds(
        {
            "git restore src": [],
            "git checkout src/app.py": [],
            "git checkout HEAD src": DISCARD,
            "git restore -SW src": DISCARD,
            "git reset && git restore src": DISCARD,
            "git reset --hard": DISCARD,
        }
    )


def test_on_a_clean_tree_only_commits_can_be_lost(project, holds):
    git(project, "branch", "merged")
    save(project)
    git(project, "switch", "-c", "spike")
    git(project, "commit", "--allow-empty", "-m", "Try")
    git(project, "branch", "twin")
    git(project, "switch", "feature/refunds")
    git(project, "switch", "-c", "work")
    git(project, "commit", "--allow-empty", "-m", "Work")
    holds(
        {
            "git reset --hard && git clean -fd": [],
            "git checkout -f merged": [],
            "git reset --hard HEAD~1": DISCARD,
            "git reset --hard no-such-revision": DISCARD,
            "git stash pop && git reset --hard": DISCARD,
            "git reset HEAD~1 && git checkout .": DISCARD,
            "git --work-tree=../other reset --hard": DISCARD,
            "git branch -D merged": [],
            "git branch --delete --force spike": [],
            "git branch -D spike twin": HISTORY,
            "git branch -D spike && git branch -D twin": HISTORY,
            "git branch -D unknown": HISTORY,
        }
    )
    git(project, "branch", "backup")
    holds({"git reset --hard HEAD~1": []})


def test_what_the_same_call_first_stashes_or_commits_is_not_lost(holds):
    holds(
        {
            "git stash && git reset --hard": [],
            "git stash -u && git clean -fd": [],
            "git stash && git clean -fd": DISCARD,
            "git stash push docs && git reset --hard": DISCARD,
            "git commit -am Save && rm -r src": [],
            "git commit -am Save && rm -r drafts": DELETE,
            "git add drafts && git commit -m Save && rm -r drafts": [],
            "git add drafts && git commit -m Save && rm -r src": DELETE,
            "rm -r src; git commit -am Save": DELETE,
        }
    )


def test_an_exemption_by_name_holds_only_where_it_is_sure(holds):
    holds(
        {
            'rm -rf "$BUILD_DIR"': [],
            'rm -rf "${BUILD_DIR:?}/"*': [],
            'rm -rf "$BUILD_DIR/"*': ["files.delete-unknown"],
            "find / -name '*.pyc' -delete": [],
            'rm -rf "$LATEST"': ["files.delete-unknown"],
            "cp ~/.claude/settings.json ~/.claude/settings.backup.json": [],
            "cp ~/.claude/hooks/a.sh ~/.claude/hooks/a.sh.bak": [],
            "cp a.json ~/.claude/settings.local.json": ["hooks.settings"],
            "mv ~/.claude/settings.json ~/.claude/settings.json.bak": ["hooks.settings"],
        }
    )


def test_a_reset_asks_for_an_untracked_file_that_the_revision_has_too(project, holds):
    save(project)
    git(project, "branch", "full")
    git(project, "reset", "--hard", "HEAD~1")
    holds({"git reset --hard full": []})
    write_files(project, {"drafts/plan.md": "new"})
    holds({"git reset --hard full": DISCARD})


def test_writing_over_work_a_database_or_a_key_asks(project, home, holds):
    write_files(
        project, {"template/src/app.py": "9", "template/docs/guide.md": "9", "server.key": "1", "same.py": "2\n"}
    )
    write_files(home, {".config/tool.toml": "1", "data/shop.db": "1", ".ssh/id_ed25519": "1"})
    holds(
        {
            "echo 1 > docs/guide.md": [],
            "echo 1 >> src/app.py": [],
            "[ -f src/app.py ] || echo 1 > src/app.py": [],
            "sed s/1/2/ src/app.py > src/app.py": OVERWRITE,
            "sort -o src/app.py src/app.py": [],
            "truncate -s 1 src/app.py": OVERWRITE,
            "git clone a /tmp/new && cp -r /tmp/new/* src/": OVERWRITE,
            "openssl req -x509 -keyout server.key": OVERWRITE,
            "ssh-keygen -t ed25519": OVERWRITE,
            "echo 1 > drafts/plan.md": OVERWRITE,
            "curl -o src/app.py https://example.net": OVERWRITE,
            "cp src/app.py shop.db": OVERWRITE,
            "cp docs/guide.md server.key": ["secrets.overwrite"],
            "cp same.py src/app.py": [],
            "cp -n docs/guide.md src/app.py": [],
            "cp -r template/docs .": [],
            "cp -r template/src .": OVERWRITE,
            "cp template/src/*.py src/": OVERWRITE,
            "rsync -a template/ ./": OVERWRITE,
            "rsync -a template/docs/ src/": [],
            "ln -sf docs/guide.md src/app.py": OVERWRITE,
            "git mv -f docs/guide.md src/app.py": ["files.overwrite"],
            "sort src/app.py > sorted && mv sorted src/app.py": [],
            "mv src/app.py src/old.py && echo 1 > src/app.py": [],
            "python3 -c \"t = open('src/app.py').read(); open('src/app.py', 'w').write(t)\"": [],
            "python3 -c \"open('src/app.py', 'w').write('')\"": OVERWRITE,
            "mv src/app.py /tmp/a && rm /tmp/a": DELETE,
            "mv drafts a && mv a b && rm -r b": DELETE,
            "echo 1 > ~/.config/tool.toml": [],
            "cp src/app.py ~/data/shop.db": OVERWRITE,
            "ssh-keygen -t ed25519 -f ~/.ssh/id_ed25519": OVERWRITE,
            "ssh-keygen -t ed25519 -f ~/.ssh/id_new": [],
        }
    )


def test_an_archive_or_a_generator_asks_where_it_meets_work(project, holds):
    with tarfile.open(project / "old.tgz", "w:gz") as packed:
        packed.add(project / "src", "src")
        packed.add(project / "docs", "docs")
    with zipfile.ZipFile(project / "old.zip", "w") as zipped:
        zipped.writestr("app.py", "0")
    holds(
        {
            "tar xzf old.tgz": OVERWRITE,
            "tar -xf old.tgz docs": [],
            "tar -xkf old.tgz": [],
            "tar tzf old.tgz": [],
            "tar -xf old.tgz -C docs": [],
            "tar -xf old.tgz --strip-components=1 -C src": OVERWRITE,
            "unzip -o old.zip": [],
            "unzip -o old.zip -d src": OVERWRITE,
            "curl -L https://example.net/a.tgz | tar xz": [],
            "curl -L https://example.net/a.tgz | tar xz --strip-components=1": OVERWRITE,
            "openapi-generator generate -i api.yaml -o src": OVERWRITE,
            "protoc --python_out=docs api.proto": [],
            "datamodel-codegen --input a.json --output src/app.py": OVERWRITE,
            "git archive HEAD | tar x": OVERWRITE,
            "7z x -y old.7z -osrc": OVERWRITE,
            "rails new . --force": OVERWRITE,
            "rails new shop --force": [],
            "kubectl get pods -o json": [],
        }
    )


def test_a_name_makes_scratch_only_of_what_can_be_little_else(project, holds):
    small, large = "1\n", "x = 1\n" * 1000
    files = {"debug_run.py": small, "test_big.py": large, "src/output.py": small, "src/tmp_copy.py": large}
    write_files(
        project, files | {"test_output/a.json": small, "run.log": large, "tmp/.env": small, "src/cache/store.py": small}
    )
    shutil.copy(shutil.which("true"), project / "app")
    passing = ("debug_run.py", "src/tmp_copy.py", "test_output", "run.log", "app", "generated")
    holds(
        {f"rm -r {name}": [] for name in passing}
        | {f"rm -r {name}": DELETE for name in ("test_big.py", "src/output.py", "src/cache", "tmp")}
    )


def test_work_is_found_in_repositories_within_the_project(project, home, holds):
    new_repository(home / "upstream")
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", home / "upstream", "libs/widget")
    write_files(project, {".git/info/exclude": "vendor\n"})
    git(project, "clone", home / "upstream", "vendor/acme/parser")
    git(project, "commit", "-m", "Add")
    holds({"rm -rf libs": [], "rm -rf vendor": []})
    write_files(project, {"libs/widget/lib.py": "2\n"})
    git(project / "vendor/acme/parser", "commit", "--allow-empty", "-m", "Not pushed")
    holds({"rm -rf libs": DELETE, "rm -rf vendor": DELETE, "git -C libs/widget reset --hard": DISCARD})
    holds({"git submodule update --force": OVERWRITE, "git submodule update": []})
    holds({"git clean -fdx vendor": [], "git clean -ffdx vendor": DISCARD})


def test_a_monorepos_subfolder_is_judged_by_the_repository_above(project, stops):
    write_files(project, {"src/.modgate/keep": "", "docs/.modgate/keep": ""})
    assert (stops("rm app.py", project / "src"), stops("rm guide.md", project / "docs")) == (DELETE, [])


def test_a_sibling_worktree_belongs_to_the_project(project, home, holds, stops):
    git(project, "worktree", "add", "-b", "hotfix", home / "hotfix")
    holds({"rm -r ../hotfix/src": [], "git worktree remove --force ../hotfix": []})
    assert (stops("rm -r ../project/docs", home / "hotfix"), stops("rm -r ../project/src", home / "hotfix")) == (
        [],
        DELETE,
    )
    write_files(home, {"hotfix/src/app.py": "3\n"})
    holds({"rm -r ../hotfix/src": DELETE, "git worktree remove --force ../hotfix": DISCARD})


def test_a_file_that_git_stores_in_another_form_is_not_changed(project, holds):
    pointer = (
        f"version https://git-lfs.github.com/spec/v1\\noid sha256:{hashlib.sha256(b'model').hexdigest()}\\nsize 5\\n"
    )
    git(project, "config", "filter.lfs.clean", f"cat >/dev/null; printf '{pointer}'")
    write_files(
        project, {".gitattributes": "*.bin filter=lfs\n*.bat text eol=crlf\n", "a.bin": "model", "a.bat": "1\r\n"}
    )
    save(project)
    for name in ("a.bin", "a.bat"):
        os.utime(project / name, (1, 1))
    holds({"rm a.bin a.bat": []})
    write_files(project, {"a.bin": "other"})
    holds({"rm a.bin": DELETE})


@pytest.mark.parametrize("script", ["exit 128", "exec sleep 30"])
def test_when_git_refuses_or_is_slow_the_loss_is_unknown_and_asks(gate, project, home, monkeypatch, script):
    write_files(home, {"bin/git": f"#!/bin/sh\n{script}\n"})
    (home / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    monkeypatch.setattr(git_runner, "TIMEOUT_SECONDS", 0.2)
    decision = gate.decide(bash("rm docs/guide.md; git reset --hard", project), DiskWorkspace(str(project), str(home)))
    assert (decision.facts["paths"][0]["state"], decision.facts["paths"][0]["loses"]) == ("unknown", "unknown")
    assert list(decision.stopped_by) == DELETE + DISCARD


def test_a_damaged_index_or_too_many_files_ask(project, holds, monkeypatch):
    write_files(project, {f"generated/{number}.py": "1" for number in range(9)})
    monkeypatch.setattr(limits, "SURVEYED_FILES", 5)
    holds({"rm -r generated": ["files.no-copy"]})
    (project / ".git/index").write_bytes(b"garbage")
    holds({"rm docs/guide.md": DELETE})


def test_without_a_repository_all_but_build_output_is_work(home, stops):
    write_files(home / "plain", {"notes.md": "1", "node_modules/a/b.js": "1", "target/CACHEDIR.TAG": ""})
    found = [stops(f"rm -r {name}", home / "plain") for name in ("notes.md", "node_modules", "target")]
    assert found == [DELETE, [], []]


@pytest.mark.parametrize(("version", "algorithm"), [(2, "sha1"), (3, "sha1"), (4, "sha1"), (2, "sha256")])
def test_the_index_is_read_as_git_reads_it(home, program, version, algorithm):
    program("git")
    chance, root = random.Random(version), home / "repository"
    parts = ["a", "ab", "src", "é", "a b", "x" * 150]
    names = sorted(
        {"/".join([*chance.choices(parts, k=chance.randrange(3)), f"{chance.choice(parts)}.f"]) for _ in range(60)}
    )
    new_repository(root, f"--object-format={algorithm}")
    write_files(root, dict.fromkeys(names[::2] + names[1::4], "1\n"))
    save(root)
    write_files(root, {name: chance.choice(["1\n", "2\n", "33\n"]) for name in names})
    git(root, "add", *chance.sample(names, 8))
    write_files(root, {"promised": "1"})
    git(root, "add", *(["--intent-to-add"] if version == 3 else []), "promised")
    git(root, "update-index", f"--index-version={version}")
    listed = subprocess.check_output(["git", "-C", root, "--no-optional-locks", "status", "-z", "-uall"], text=True)
    codes = {entry[3:]: entry[:2] for entry in listed.split("\0")}
    repository = Repository(str(root), str(home))
    for name in names:
        code = codes.get(name, "  ")
        expected = {"??": "untracked", "  ": "committed"}.get(code, "staged" if code[1] == " " else "changed")
        assert repository.state(str(root / name), (root / name).lstat()) == expected, name


def test_files_that_another_program_lists_are_not_deleted_unseen(holds, project):
    write_files(project, {"ideas.md": "the user's"})
    unknown = ["files.delete-unknown"]
    holds(
        {
            "rm $(ls ideas.md)": DELETE,
            "ls drafts/plan.md | xargs rm": DELETE,
            "grep -rl old . | xargs rm": unknown,
            "git diff --name-only | xargs rm": unknown,
            "rm -f $(cat list.txt)": unknown,
            "grep -rl old /tmp/scratch | xargs rm": [],
            'draft=$(mktemp); rm "$draft"': [],
            "grep -rl old . | xargs wc -l": [],
        }
    )


def test_gits_output_flag_writes_over_a_file(holds):
    flags = ("diff --output=", "log --output ", "show --output=", "archive HEAD -o ")
    holds({f"git {flag}drafts/plan.md": OVERWRITE for flag in flags} | {f"git {flag}new.out": [] for flag in flags})


def test_a_path_with_an_unknown_part_is_any_file_of_that_shape(holds):
    holds(
        {
            'rm "$FILE"': ["files.delete-unknown"],
            'rm "drafts/$NAME.md"': DELETE,
            "grep -rl old src | xargs truncate -s 0": DELETE,
            'rm -f "$PIDFILE" "docs/$NAME.md" "drafts/$NAME.tmp"': [],
            'echo 1 > "drafts/$NAME.md"': [],
        }
    )


@pytest.mark.parametrize(
    "command", ["grep -rl old . | xargs sed -i s/old/new/", "black .", "prettier --write drafts/plan.md"]
)
def test_uncommitted_work_is_copied_before_it_is_rewritten(home, project, command):
    copies = facts(bash(command, project), DiskWorkspace(str(project), str(home))).stakes.copies
    assert str(project / "drafts/plan.md") in copies
    assert str(project / "docs/guide.md") not in copies
