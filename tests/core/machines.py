"""Several real homes in one test."""

import contextlib
import json
import os
import subprocess
import sys
from unittest import mock

from modgate_adapter.guard.guard import Guard
from modgate_adapter.state import enrolment as state
from modgate_adapter.state.home import Home
from modgate_adapter.sync import membership
from modgate_adapter.sync.client import core_address
from modgate_adapter.transport.command import fastest_client
from modgate_adapter.transport.control import stop_daemon
from modgate_core.services.audit import CONSOLE
from modgate_engine import Event
from modgate_signing.keys import key_id
from tests import product

SQLITE_ONLY = ("database", [None])
"""For `pytest.mark.parametrize`, where the database plays no part."""


class Machine:
    """`run` and `hook` go through the command and the daemon. The other methods stay in this process."""

    def __init__(self, folder):
        self.home = Home(folder / "state", folder)
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.home.create()
        self.guard = Guard(self.home)

    @property
    def id(self):
        return key_id(self.guard.recorder.key.public_key())

    @property
    def held(self):
        return state.read_enrolment(self.home).bundle

    @property
    def refused(self):
        return state.read_progress(self.home).refused

    def enrol(self, core, url, group=None):
        _, token = core.access.create_token(CONSOLE, "enroll", group=group)
        membership.enrol(self.home, core_address(url), token, self.home.user.name)
        return self

    def sync(self):
        return membership.sync(self.home)

    def decide(self, command):
        return self.guard.decide(Event("Bash", {"command": command}, cwd=str(self.project), host="codex"), can_ask=True)

    def effect(self, command):
        return self.decide(command).delivered

    def run(self, *arguments, **options):
        with self._as_its_user():
            return product.modgate(*arguments, **options)

    def json(self, *arguments, **options):
        with self._as_its_user():
            return product.modgate_json(*arguments, **options)

    def hook(self, command):
        with self._as_its_user():
            return product.decide(command, self.project)[0]

    def started(self, *arguments):
        """The command, left running, with pipes for its output."""
        return self._running([sys.executable, "-m", "modgate_adapter", *arguments], "")

    def started_hook(self, command):
        client = [*fastest_client(), "claude-code", "", self.home.state, self.home.user]
        return self._running(client, json.dumps(product.tool_call(self.project, command=command)))

    def close(self):
        stop_daemon(self.home)
        self.guard.close()

    @contextlib.contextmanager
    def _running(self, command, stdin):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self._as_its_user(), subprocess.Popen(command, text=True, **pipes) as process:
            try:
                process.stdin.write(stdin)
                process.stdin.close()
                yield process
            finally:
                process.kill()

    def _as_its_user(self):
        return mock.patch.dict(os.environ, HOME=str(self.home.user), MODGATE_HOME=str(self.home.state))


class Machines(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    def new(self, name="laptop"):
        return self.enter_context(contextlib.closing(Machine(self._folder.resolve() / name)))
