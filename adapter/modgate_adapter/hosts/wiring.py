"""How a host describes its settings: which files `install` writes, and what goes into them. Nothing here writes."""

import json
import re
import sys
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from modgate_adapter.transport.client import BY_UID
from modgate_adapter.transport.command import IfGone, fastest_client, lasting_line, python_client, shell_line

Scope = Literal["user", "project", "managed"]
SCOPES: tuple[Scope, ...] = ("user", "project", "managed")

PACKAGE = Path(__file__).absolute().parents[1]
MCP_SERVER = "modgate"
OUR_STATUS_LINE = r'"env .?MODGATE_HOME=[^|;&]* -m modgate_adapter mods status-line --show"'
"""Finds, in JSON, the command that `install` writes. One that a person has joined to their own is theirs."""

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\r\n]*|/\*.*?\*/)|/\*.*', re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where one install goes, and what it must serve."""

    scope: Scope
    home: Path
    state: Path
    project: Path
    env: Mapping[str, str]
    """Read only for the variables by which a host moves its own folder."""
    root: Path = Path("/")
    python: str = sys.executable
    masks: bool = True
    mods: bool = False
    mods_read_usage: bool = False
    """Whether a mod wants figures that a host may give only to its status line."""
    locks_mods: bool = False
    """Whether to keep the host from loading users' mods by itself, where it has a setting for that."""
    first_release: bool = False
    """Whether to keep the commands that the first release wrote. Only `install` replaces those."""

    def folder(self, variable: str, default: str) -> Path:
        """A host's folder: where `variable` says, or at `default` under the home."""
        return Path(self.env[variable]).absolute() if self.env.get(variable) else self.home / default

    def system_folder(self, linux: str, macos: str = "") -> Path:
        return self.root / (f"Library/Application Support/{macos}" if macos and sys.platform == "darwin" else linux)

    @property
    def places(self) -> tuple[str, str]:
        """STATE and HOME, as an entry names them."""
        return (BY_UID, BY_UID) if self.scope == "managed" else (str(self.state), str(self.home))

    @property
    def client(self) -> list[str]:
        had_no_shell_client = self.first_release and (self.scope == "managed" or sys.platform != "linux")
        return python_client(self.python) if had_no_shell_client else fastest_client(self.python)

    def command(self, host: str, event: str, if_gone: IfGone, runs_in_sh: bool) -> str:
        if self.first_release:
            return shell_line([*self.client, host, event, *self.places])
        return lasting_line(self.python, [host, event, *self.places], if_gone, runs_in_sh)

    def way_out(self, host: str, settings: Path) -> str:
        """What a person must do once modgate has been moved or removed. Its own commands may be gone too."""
        who = "an administrator" if self.scope == "managed" else "the user"
        scope = "" if self.scope == "user" else f" --scope {self.scope}"
        return (
            f"modgate has been moved or removed. Ask {who} to install it again and run "
            f"`modgate install {host}{scope}`, or to take modgate out of {settings}"
        )

    @property
    def mcp_server(self) -> dict[str, Any] | None:
        """The server that offers mods' tools. One that served every user could not name a user's state."""
        if not self.mods or self.scope == "managed":
            return None
        # Not -I, which would leave out the user's site folder; -P keeps the project's modules from being imported.
        arguments = ["-E", "-P", "-m", "modgate_adapter", "mcp"]
        env = {"MODGATE_HOME": str(self.state), "HOME": str(self.home)}
        return {"command": self.python, "args": arguments, "env": env}

    @property
    def status_line(self) -> str:
        program = [self.python, "-E", "-P", "-m", "modgate_adapter"]
        return shell_line(["env", f"MODGATE_HOME={self.state}", *program, "mods", "status-line", "--show"])

    def script(self, host: str, template: str, settings: Path, **more: Any) -> str:
        """One of our plugins, with its `modgate` constant filled in. `settings` is what makes the host load it."""
        state, home = self.places
        entry = {"python": self.python, "client": [*self.client, host], "state": state, "home": home}
        if not self.first_release:
            entry["gone"] = f"modgate blocked this call: {self.way_out(host, settings)}."
        constant = json.dumps(entry | more)
        text = (PACKAGE / "hosts" / "plugins" / template).read_text(encoding="utf-8")
        return text.replace("const modgate = {}\n", f"const modgate = {constant}\n")


@dataclass(frozen=True)
class Item:
    """One entry of ours: an element of the array at `parent`, or the member `key` of the object there."""

    parent: tuple[str, ...]
    value: Any
    key: str | None = None


@dataclass(frozen=True)
class SharedFile:
    """A file that also holds other people's settings. Its suffix gives its syntax."""

    path: Path
    items: tuple[Item, ...]
    comments: bool = False
    """Whether the host reads comments in this JSON."""
    bom: bool = True
    """Whether the host reads this file when it starts with a byte order mark."""
    needs: tuple[Item, ...] = ()
    """Members that the host requires of the file, whoever writes it."""


@dataclass(frozen=True)
class OwnFile:
    path: Path
    text: str


File = SharedFile | OwnFile


@dataclass(frozen=True, kw_only=True)
class Setup:
    programs: tuple[str, ...]
    """The host's commands. One of them on PATH, or its folder, shows that it is present."""
    folder: Callable[[Site], Path]
    variables: tuple[str, ...] = ()
    """Those that move its files."""
    scopes: tuple[Scope, ...] = SCOPES
    files: Callable[[Site], list[File]]
    """The one with the hooks first. A file stays listed when it needs no item, so that stale ones are removed."""
    canary: Callable[[str, str, str], tuple[str, Mapping[str, Any]]]
    """From a session, a folder and a shell command: the event and the payload that the host would send."""
    obstacles: Callable[[Site], Iterable[str]] = lambda site: ()
    """What in the host's other settings keeps the hook from firing or holding, each with its remedy."""
    is_trusted: Callable[[Site], bool] | None = None
    """For a host that skips a hook until its user has trusted it."""
    after_replacing: str = ""
    """What the user must do once entries that were already there have new commands."""
    unchecked: str = ""
    """What only the host's own command line or window would show."""


def mcp_items(site: Site, parent: str = "mcpServers", **more: Any) -> tuple[Item, ...]:
    return (Item((parent,), {**site.mcp_server, **more}, MCP_SERVER),) if site.mcp_server else ()


def without_comments(text: str) -> str:
    """JSON with its comments blanked, so that every offset stays."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


def setting(path: Path, *keys: str) -> Any:
    """A value in one of a host's JSON or TOML files. None if the host could not read it there either."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        value = tomllib.loads(text) if path.suffix == ".toml" else json.loads(without_comments(text))
    except (OSError, ValueError, RecursionError):
        return None
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
