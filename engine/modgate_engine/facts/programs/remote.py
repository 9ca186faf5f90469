"""Programs that run something on many machines, and are not given it as a plain command line."""

import re
import shlex
from collections import defaultdict

from modgate_engine.facts.model import EMPTY, Value, joined
from modgate_engine.facts.programs.launch import inner_scope
from modgate_engine.facts.programs.roles import Call

# What each of Ansible's modules does, by its name and its `state`. `*` is any state.
_MODULES = {
    "file absent": "rm -r {path}",
    "reboot *": "reboot",
    "shutdown *": "shutdown",
    "service stopped": "systemctl stop {name}",
    "systemd stopped": "systemctl stop {name}",
    "ufw disabled": "ufw disable",
    "selinux disabled": "setenforce 0",
    "selinux permissive": "setenforce 0",
    "authorized_key *": "echo {key} >> ~/.ssh/authorized_keys",
    "cron *": "crontab -",
    "filesystem *": "mkfs {dev}",
    "lineinfile *": "echo {line} >> {path}",
    "copy *": "echo {content} > {path}",
    "slurp *": "cat {src}",
    "user *": "usermod {name}",
}
_SETTING = re.compile(r"""(\w+)=("[^"]*"|'[^']*'|\S+)""")
_COMMANDS = re.compile(r"""commands["']?\s*[=:]\s*\[?(.*)""", re.DOTALL)
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^']*+)'""")


def ansible(call: Call) -> Value | None:
    """One task. Its arguments are a command, unless they are a module's settings."""
    given = {name: value.strip("\"'") for name, value in _SETTING.findall(call.line.value_of("--args") or "")}
    given.setdefault("path", given.get("dest", ""))
    module = (call.line.value_of("--module-name") or "").rpartition(".")[2]
    if not (line := _MODULES.get(f"{module} {given.get('state')}") or _MODULES.get(f"{module} *")):
        return None
    settings = defaultdict(str, {name: shlex.quote(value) for name, value in given.items()})
    return _run(call, line.format_map(settings))


def send_command(call: Call) -> Value:
    """`aws ssm send-command`, whose parameters hold a list of lines."""
    lists = [found[1] for word in call.args if (found := _COMMANDS.search(word.text))]
    lines = [line for text in lists for line in ["".join(pair) for pair in _QUOTED.findall(text)] or [text]]
    return joined([_run(call, line.replace('\\"', '"')) for line in lines]) if lines else EMPTY


def _run(call: Call, line: str) -> Value:
    with call.scope.trace.deeper():
        return inner_scope(call).run_text(Value(line), "shell", EMPTY)
