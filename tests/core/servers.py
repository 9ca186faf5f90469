"""Core on loopback, in a thread or as its own process, and a PostgreSQL server of the tests' own."""

import contextlib
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import uvicorn

from modgate_core.api.app import create_app
from modgate_core.server import listen
from tests.product import modgate


def eventually(check, seconds=90):
    """The first true value that `check` gives."""
    give_up = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < give_up, f"nothing came of {check} within {seconds} s"
        time.sleep(0.05)
    return value


def serving(core, wrap=lambda app: app, **options):
    """Yields the URL. No record is decided again unless the test calls `core.review`."""
    return serving_app(wrap(create_app(core)), **options)


@contextlib.contextmanager
def serving_app(app, port=0, **options):
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1, **options))
    with listen("127.0.0.1", port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http{'s' * ('ssl_certfile' in options)}://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            eventually(lambda: server.started)
            yield url
        finally:
            server.should_exit = True
            thread.join()


class CoreProcess:
    """`modgate core serve`. It comes back on the same port."""

    def __init__(self, data, database=None, *options):
        self.place = ["--data", str(data), *(["--database", database] if database else [])]
        self.log = Path(tempfile.mkstemp(dir=Path(data).parent, suffix=".log")[1])
        self.port = 0
        self._options = options
        self.process = None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [sys.executable, "-m", "modgate_adapter", "core", "serve", "--port", str(self.port)]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, *self.place, *self._options], stdout=log, stderr=log)
        self.port = int(eventually(self._announced)[1])
        assert httpx.get(f"{self.url}/healthz", timeout=60).status_code == 200
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def token(self, role):
        return modgate("core", "token", "--role", role, *self.place).stdout.strip()

    def _announced(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"core is at http://127\.0\.0\.1:(\d+)\n", self.log.read_text())

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


def api(url, token):
    return httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False)


@contextlib.contextmanager
def postgres_server(initdb, fsync=False):
    """Yields a function that makes an empty database and gives its URL. The server listens on a private socket."""
    import psycopg

    programs = Path(initdb).resolve().parent
    folder = Path(tempfile.mkdtemp(prefix="modgate-pg-", dir="/tmp"))  # A socket's path must be short.
    options = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    made = 0

    def connect():
        with contextlib.suppress(psycopg.OperationalError):
            return psycopg.connect(host=str(folder), user="modgate", dbname="postgres", autocommit=True)

    def new_database(copy_of=None):
        nonlocal made
        made += 1
        template = re.search(r"/(test\d+)\?", copy_of)[1] if copy_of else "template1"
        with eventually(connect) as connection:
            connection.execute(f"CREATE DATABASE test{made} TEMPLATE {template}")
        return f"postgresql://modgate@/test{made}?host={folder}"

    try:
        create = [programs / "initdb", "--no-sync", "--auth=trust", "--username=modgate", "--encoding=UTF8", "data"]
        subprocess.run(create, check=True, **options)
        serve = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-c", f"fsync={fsync}"]
        with subprocess.Popen(serve, **options) as server:
            try:
                yield new_database
            finally:
                server.send_signal(signal.SIGQUIT)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
