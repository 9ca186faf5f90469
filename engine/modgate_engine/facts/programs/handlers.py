"""Programs whose behaviour a row cannot state. A handler gives the output, or None to let the row's roles apply."""

from collections.abc import Callable

from modgate_engine.facts.model import Value
from modgate_engine.facts.programs import builtins, listings, remote, repository, streams, tasks, transfers, windows
from modgate_engine.facts.programs.roles import Call

HANDLERS: dict[str, Callable[[Call], Value | None]] = {
    "cd": builtins.change_folder,
    "nothing": builtins.nothing,
    "echo": builtins.echo,
    "printf": builtins.printf,
    "read": builtins.read,
    "eval": builtins.evaluate,
    "source": builtins.source,
    "set": builtins.set_arguments,
    "unset": builtins.unset,
    "alias": builtins.alias,
    "environment": builtins.environment,
    "name": builtins.name,
    "lookup": builtins.look_up,
    "cat": streams.concatenate,
    "tee": streams.tee,
    "decode": streams.decode,
    "filter": streams.select,
    "grep": streams.search,
    "crontab": streams.crontab,
    "ls": listings.list_folder,
    "find": listings.find,
    "fd": listings.fd,
    "xargs": listings.xargs,
    "copy": transfers.copy,
    "link": transfers.link,
    "tar": transfers.tar,
    "dd": transfers.dd,
    "download": transfers.download,
    "serve": transfers.serve,
    "socket": transfers.socket,
    "git": repository.git,
    "package": tasks.package_script,
    "make": tasks.make,
    "ansible": remote.ansible,
    "ssm": remote.send_command,
    "cmd": windows.cmd,
    "powershell": windows.powershell,
    "robocopy": windows.robocopy,
}
