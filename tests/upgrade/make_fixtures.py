"""How the released modgate made the fixtures: `python -m tests.upgrade.make_fixtures`, with PostgreSQL on PATH.

The archive stands for what users have on their disks, so never make it again to get a test to pass.
"""

import json
import re
import shutil
import subprocess
import tarfile
import time
from pathlib import Path

from tests.core.servers import api, postgres_server
from tests.upgrade.released import (
    ELSEWHERE,
    FIXTURES,
    HOSTS,
    KEYS,
    MADE_IN,
    Installation,
    User,
    export_release,
    serving_core,
    write_keys,
)

CONFIG = """version = 1

# A comment of the user's.
[policy.modes]
"mine.trial" = "warn"

[evidence]
keep_days = 36500
"""
MOD = """export function register(on) {
  on('tool.call', { tool: 'Bash' }, async ($, e, next) => {
    if (e.command !== 'count') return next(e)
    const count = ((await $.store.get('count')) ?? 0) + 1
    await $.store.set('count', count)
    return { deny: `counted ${count}` }
  })
}
"""
MANAGED = """
import os, pathlib, sys
from modgate_adapter.hosts import HOSTS
from modgate_adapter.hosts.wiring import Site
from modgate_adapter.install.plans import carry_out, plan_install
root = pathlib.Path(sys.argv[1])
site = Site(scope="managed", home=root, state=root, project=root, env={}, root=root)
for host in HOSTS.values():
    if "managed" in host.setup.scopes:
        carry_out(plan_install(host, site))
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_rules(folder, family, **programs):
    rule = """deny contains {{"id": "{}.{}", "reason": "Not here."}} if {{
\tsome c in input.commands
\tc.name == "{}"
}}
"""
    rules = [rule.format(family, name, program) for name, program in programs.items()]
    write(folder / "rules.rego", "\n".join([f"package modgate.rules.{family}\n", *rules]))


def write_mod(folder):
    write(folder / ".claude-plugin/plugin.json", json.dumps({"name": "counter"}))
    write(folder / "hooks/hooks.json", json.dumps({"modules": ["./register.js"]}))
    write(folder / "hooks/register.js", MOD)


def make_home(user):
    write(user.state / "config.toml", CONFIG)
    write(user.home / ".claude/settings.json", '{\n  "model": "opus"\n}\n')
    write_rules(user.state / "policy", "mine", tool="my-tool", trial="my-trial")
    write_rules(user.project / ".modgate/policy", "project", tool="project-tool")
    subprocess.run(["git", "init", "-q", "--template=", user.project], check=True, env=user.env)
    write_mod(user.home / "counter")
    user.run("policy", "trust", user.project / ".modgate/policy")
    user.run("mods", "add", user.home / "counter")
    user.run("install", *HOSTS)
    calls = {"ls": "pass", "my-trial": "pass", "my-tool": "deny", "project-tool": "deny", "cat ~/.ssh/id_rsa": "deny"}
    for command, effect in calls.items():
        assert user.hook(command)[0] == effect, command
    assert "counted 1" in user.hook("count")[1]
    assert user.hook("terraform destroy", ELSEWHERE)[0] == "ask"
    user.run("allow", user.json("log")[0]["id"], "--for", "30d")
    assert user.hook("terraform destroy", ELSEWHERE)[0] == "pass"
    user.run("pause", "1m")
    user.run("resume")
    user.run("daemon", "stop")
    write(MADE_IN / "evidence.jsonl", user.run("evidence", "export").stdout)
    write(MADE_IN / "device.pub", user.run("key", "show").stdout)
    user.run("policy", "build", MADE_IN / "team", "-o", MADE_IN / "bundle.tar.gz")


def make_fleet(name, python, database=None):
    user, data = User(MADE_IN / f"member-{name}", python), MADE_IN / f"core-{name}"
    place = ["--data", data, *(["--database", database] if database else [])]
    admin, enroll = (user.run("core", "token", "--role", role, *place).stdout.strip() for role in ("admin", "enroll"))
    with serving_core(user, *place) as url:
        user.run("policy", "publish", MADE_IN / "team", "--core", url, "--token", admin, "-m", "The team's rule")
        assert user.hook("ls")[0] == "pass"
        user.run("enroll", url, "--token", enroll, "--name", "laptop")
        assert user.hook("team-tool")[0] == "deny"
        assert user.hook("terraform destroy", ELSEWHERE)[0] == "ask"
        user.run("allow", user.json("log")[0]["id"], "--for", "30d", "--reason", "A test stack")
        with api(url, admin) as client:
            client.post("/v1/exceptions/1/grant").raise_for_status()
            user.run("sync")
            assert user.hook("terraform destroy", ELSEWHERE)[0] == "pass"
            user.run("sync")
            user.run("daemon", "stop")
            time.sleep(3)  # Core decides the records again in the background.
            write(MADE_IN / f"export-{name}.jsonl", client.get("/v1/export.jsonl").raise_for_status().text)
            write(MADE_IN / f"root-{name}.pub", client.get("/v1/root").raise_for_status().text)
    assert user.hook("echo offline")[0] == "pass"
    user.run("daemon", "stop")
    if database:
        dump = subprocess.run(["pg_dump", "--inserts", "--no-owner", database], check=True, capture_output=True)
        # psql's own commands, and settings that differ by server version, are left out.
        write(MADE_IN / "core-postgres.sql", re.sub(r"(?m)^(\\\w*restrict |SET ).*\n", "", dump.stdout.decode()))


def kept(member):
    is_passing = Path(member.name).name in ("run", "daemon.log", ".cache")
    if member.name in KEYS or is_passing:
        return None
    member.uname = member.gname = ""
    return member


def main():
    MADE_IN.mkdir()
    python = Installation(MADE_IN / "venv", export_release("git", MADE_IN / "source")).python
    write_keys(MADE_IN)
    write_rules(MADE_IN / "team", "team", tool="team-tool")
    write_mod(MADE_IN / "team/mods/counter")
    make_home(User(MADE_IN / "home", python))
    subprocess.run([python, "-I", "-c", MANAGED, MADE_IN / "root"], check=True)
    make_fleet("sqlite", python)
    with postgres_server(shutil.which("initdb")) as new_database:
        make_fleet("postgres", python, new_database())
    with tarfile.open(FIXTURES, "w:gz") as archive:
        for path in sorted(MADE_IN.iterdir()):
            if path.name not in ("venv", "source"):
                archive.add(path, path.name, filter=kept)
    shutil.rmtree(MADE_IN)


if __name__ == "__main__":
    main()
