"""Short ways to ask for a call's facts. No command in these tests is ever run."""

import subprocess

from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace, facts
from tests.programs import needed

HOME = "/home/dev"
PROJECT = "/home/dev/project"
STATE = "/home/dev/.local/state/modgate"


def workspace(**fields):
    return StaticWorkspace(HOME, PROJECT, "feature/refunds", guarded=(STATE,), **fields)


def bash(command, cwd=PROJECT):
    return Event("Bash", {"command": command}, cwd=str(cwd))


def read(command, **fields):
    return facts(bash(command), workspace(**fields)).document


def lines(command, **fields):
    return [" ".join([found["name"], *found["args"]]) for found in read(command, **fields)["commands"]]


def paths(document):
    return [(path["access"], path["path"]) for path in document["paths"]]


def git(folder, *args):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    done = subprocess.run([needed("git"), "-C", folder, *identity, *map(str, args)], check=True, capture_output=True)
    return done.stdout.decode(errors="replace").strip()


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_repository(home):
    """A project on `feature/refunds`, with committed, changed, untracked and ignored files."""
    project = home / "project"
    committed = {".gitignore": "generated/\nnode_modules/\n*.db\n", "src/app.py": "1\n", "docs/guide.md": "1\n"}
    write_files(project, committed)
    git(project, "init", "-b", "feature/refunds")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    write_files(project, {"src/app.py": "2\n", "drafts/plan.md": "1\n", "generated/api.py": "1\n", "shop.db": "1\n"})
    return project
