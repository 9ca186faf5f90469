"""The released modgate, and the files that it made. Nothing here imports modgate: each release runs as a program."""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import time
import venv
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

COMMIT = "a7113ae"
REPOSITORY = Path(__file__).parents[2]
PACKAGES = [f"{name}/modgate_{name}" for name in ("adapter", "core", "engine", "policy", "signing")]
FIXTURES = Path(__file__).with_name(f"made-by-{COMMIT}.tar.gz")
MADE_IN = Path("/tmp/modgate-fixture")
HOSTS = ["claude-code", "codex", "gemini-cli", "copilot", "cursor", "dsh", "opencode"]
ELSEWHERE = "/srv/modgate-fixture/infra"
"""An exception names its folder. This one exists nowhere, so it is the same wherever the home is unpacked."""
KEYS = [
    "home/state/device.key",
    *(f"member-{database}/state/device.key" for database in ("sqlite", "postgres")),
    *(
        f"core-{database}/keys/{role}.pem"
        for database in ("sqlite", "postgres")
        for role in ("root", "bundles", "receipts", "exceptions")
    ),
]


def write_keys(folder):
    """Each private key follows from its file's name, so none is stored with the fixtures."""
    for name in KEYS:
        key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(f"modgate fixture {name}".encode()).digest())
        path = folder / name
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        path.write_bytes(key.private_bytes(*form))


def relocate(folder):
    """Make the settings name `folder`, and move each exception's end into the future. Nothing signed is changed."""
    for path in folder.rglob("*"):
        is_setting = path.suffix in (".json", ".toml", ".yml", ".js", ".mjs") and "ledger" not in path.parts
        if is_setting and path.is_file():
            text = path.read_text().replace(str(MADE_IN), str(folder))
            path.write_text(re.sub(r'"expires": [\d.]+', f'"expires": {time.time() + 86400}', text))


def export_release(git, folder):
    """Write the released source into `folder`. Raises CalledProcessError in a clone that lacks the commit."""
    command = [git, "-c", f"safe.directory={REPOSITORY}", "-C", REPOSITORY, "archive", COMMIT, *PACKAGES]
    with tarfile.open(fileobj=io.BytesIO(subprocess.run(command, check=True, capture_output=True).stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


class Installation:
    """A virtual environment with its own copy of modgate. It borrows every other library from the tests' own."""

    def __init__(self, folder, source):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin/python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (self.packages / "libraries.pth").write_text(sysconfig.get_path("purelib") + "\n")
        (folder / "bin/deno").symlink_to(Path(sys.executable).with_name("deno"))
        self.install(source)

    def install(self, source):
        """Do what `pip install --upgrade` does: remove the old files, and write new ones."""
        for package in PACKAGES:
            target = self.packages / Path(package).name
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source / package, target, copy_function=shutil.copy)


class User:
    """Someone who runs one installation, with a home, a project and a state folder."""

    def __init__(self, home, python=sys.executable):
        self.home, self.python = home, str(python)
        self.state, self.project = home / "state", home / "project"
        self.project.mkdir(parents=True, exist_ok=True)

    @property
    def env(self):
        return {"HOME": str(self.home), "MODGATE_HOME": str(self.state), "PATH": os.defpath, "LANG": "C.UTF-8"}

    def command(self, *arguments):
        return [self.python, "-P", "-m", "modgate_adapter", *map(str, arguments)]

    def run(self, *arguments, stdin="", status=0):
        options = {"cwd": self.project, "env": self.env, "capture_output": True, "text": True, "timeout": 180}
        done = subprocess.run(self.command(*arguments), input=stdin, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def find_core_at(self, url):
        """The port in a fixture's enrolment may be anyone's by now, so each test names one of its own."""
        enrolment = self.state / "fleet/enrolment.json"
        enrolment.write_text(json.dumps(json.loads(enrolment.read_text()) | {"core": {"url": url}}))

    def hook(self, command, cwd=None):
        """The effect and the reason that Claude Code would get for a shell command."""
        payload = {
            "session_id": f"session-in-{cwd}" if cwd else "session-1",  # A session keeps its first project.
            "cwd": str(cwd or self.project),
            "hook_event_name": "PreToolUse",
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": f"toolu_{os.urandom(8).hex()}",
        }
        done = self.run("hook", "claude-code", stdin=json.dumps(payload), status=None)
        if done.returncode:
            return "deny", done.stderr
        reply = json.loads(done.stdout).get("hookSpecificOutput", {})
        return reply.get("permissionDecision", "pass"), reply.get("permissionDecisionReason", "")


@contextlib.contextmanager
def serving_core(user, *place, port=0):
    """Run the core of this user's release on loopback. Yields its address."""
    command = user.command("core", "serve", "--port", port, *place)
    log = user.home / "core.log"
    with log.open("w") as output, subprocess.Popen(command, env=user.env, stdout=output, stderr=output) as server:
        try:
            while not (found := re.search(r"core is at (\S+)\n", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            yield found[1]
        finally:
            server.terminate()
    assert "Traceback" not in log.read_text(), log.read_text()
    log.unlink()
