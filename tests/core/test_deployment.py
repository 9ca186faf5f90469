"""TLS, a proxy, and the compose file."""

import contextlib
import datetime
import ipaddress
import json
import os
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from modgate_core.server import listen
from modgate_core.services.audit import CONSOLE
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import CoreProcess, api, eventually, serving
from tests.product import modgate

REPOSITORY = Path(__file__).parents[2]


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=core"), datetime.timedelta(days=1)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(loopback, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return {"ssl_certfile": str(folder / "cert.pem"), "ssl_keyfile": str(folder / "key.pem")}


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_private_ca_is_named_once_and_the_daemon_uses_it(core, machines, tmp_path):
    laptop, (_, token) = machines.new(), core.access.create_token(CONSOLE, "enroll")
    with serving(core, **write_certificate(tmp_path)) as url:
        assert "name it with --ca" in laptop.run("enroll", url, "--token", token, status=2).stderr
        laptop.run("enroll", url, "--token", token, "--ca", tmp_path / "cert.pem")
        core.policies.roll_back(CONSOLE, "default", 1)
        eventually(lambda: laptop.held.revision == 2)
        laptop.run("daemon", "stop")


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_proxy_comes_from_the_option_and_never_from_the_environment(core, machines, monkeypatch):
    through = []

    def as_proxy(app):
        async def forward(scope, receive, send):
            if scope.get("path", "").startswith("http://core.test"):
                through.append(path := scope["path"].removeprefix("http://core.test"))
                scope = scope | {"path": path, "raw_path": path.encode()}
            await app(scope, receive, send)

        return forward

    laptop, (_, token) = machines.new(), core.access.create_token(CONSOLE, "enroll")
    with serving(core, as_proxy) as url:
        monkeypatch.setenv("HTTP_PROXY", url)
        laptop.enrol(core, url)
        assert not through
        laptop.run("enroll", "http://core.test", "--token", token, "--proxy", url, "--allow-http")
        laptop.run("daemon", "stop")
    assert "/v1/device/orders" in through


def test_serving_says_what_is_wrong_with_its_options(tmp_path):
    serve = ["core", "serve", "--port", "0", "--data", tmp_path / "core"]
    assert "postgresql://USER@HOST/NAME" in modgate(*serve, "--database", "mysql://u:hunter2@h/d", status=2).stderr
    missing = ["--tls-cert", tmp_path / "none.pem", "--tls-key", tmp_path / "none.pem"]
    assert "TLS certificate" in modgate(*serve, *missing, status=2).stderr
    (tmp_path / "core/core.db").write_bytes(b"not a database" * 100)
    for extra in ("-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            (tmp_path / f"core/core.db{extra}").unlink()
    assert "cannot use its database" in modgate(*serve, status=2).stderr


def test_in_a_container_the_log_and_the_pages_name_the_hosts_port_and_command(tmp_path, monkeypatch):
    monkeypatch.setenv("MODGATE_CORE_EXEC", "docker compose exec core")
    assert modgate("core", "token", "--role", "viewer", "--data", tmp_path / "core").stderr == ""
    with listen("127.0.0.1", 0) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("MODGATE_CORE_PUBLISHED_PORT", f"{port}-{port + 1}")
    process, command = CoreProcess(tmp_path / "core"), "docker compose exec core modgate core token --role admin"
    process.port = port
    with process:
        assert f"one port each, from {port} to {port + 1}" in process.log.read_text()
        assert command in process.log.read_text() and command in api(process.url, "none").get("/portal/sign-in").text


def test_git_ignores_backups_keys_and_local_compose_settings():
    ignored = (REPOSITORY / ".gitignore").read_text().split()
    assert {"*.dump", "keys.tar", "/*.pem", ".env", "/compose.override.yaml"} <= {*ignored}


def test_the_compose_file_is_valid_and_closed_by_default(program):
    def services_with(**variables):
        command = [program("docker-compose"), "config", "--format", "json"]
        done = subprocess.run(command, cwd=REPOSITORY, env=os.environ | variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["services"]

    core = services_with(MODGATE_PORT="9000-9001", FORWARDED_ALLOW_IPS="192.0.2.1")["core"]
    assert core["ports"][0]["published"] == core["environment"]["MODGATE_CORE_PUBLISHED_PORT"] == "9000-9001"
    assert core["environment"]["FORWARDED_ALLOW_IPS"] == "192.0.2.1"
    services = services_with()
    assert [port["host_ip"] for service in services.values() for port in service.get("ports", ())] == ["127.0.0.1"]
    assert services["postgres"]["user"] == "postgres" and "POSTGRES_PASSWORD" not in services["postgres"]["environment"]
    assert all(services[name]["healthcheck"]["test"] and services[name]["volumes"] for name in ("core", "postgres"))
