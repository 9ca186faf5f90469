"""One spelling for each host, repository and package, in the facts and in the lists that they are held against."""

import contextlib
import ipaddress
import posixpath
import re
import socket
from urllib.parse import unquote

LONGEST_NAME = 2000
"""A remote or a package that is spelled longer than this is not read, and counts as not known."""

_LONGEST_HOST = 300
_SCHEME = re.compile(r"(?:[a-zA-Z][\w+.-]*:){1,3}//")
_AUTHORITY = re.compile(r"(?:\$\?|[^/?#])*")
_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_SCP_STYLE = re.compile(r"(?:[^/:]*@)?(\[[^\]/]+\]|[^/:]+):(?!//)(.*)")
_THIS_MACHINE = ("localhost", "host.docker.internal", "host.containers.internal")


def host_name(text: str) -> str:
    """In lower case and ASCII, without a closing dot, and an IP address in its usual form. Empty if it is no host."""
    name = unquote(text).lower().removesuffix(".") if len(text) <= _LONGEST_HOST else ""
    if ":" in name:
        try:
            address = ipaddress.IPv6Address(name.strip("[]"))
        except ValueError:
            return ""
        return str(address.ipv4_mapped or address)
    if not name.isascii():
        try:
            name = name.encode("idna").decode()
        except UnicodeError:
            return ""
    if not _HOST.fullmatch(name):
        return ""
    if name[0].isdigit():
        with contextlib.suppress(OSError):  # `0x7f.1` and `2130706433` are addresses too. Nothing is looked up.
            return socket.inet_ntoa(socket.inet_aton(name))
    return name


def hosts_in(address: str) -> list[str]:
    """The hosts of a URL, or of `user@host:port`, as written. A database's URL may name several."""
    scheme = _SCHEME.match(address)
    authority = _AUTHORITY.match(address, scheme.end() if scheme else 0)
    assert authority is not None  # it may be empty
    if "\\" in authority[0]:
        return [authority[0]]  # curl and browsers disagree on where this host ends, so it stays no host
    servers = authority[0].rpartition("@")[2].partition(";")[0].split(",")
    return [server if server.count(":") > 1 and "[" not in server else _without_port(server) for server in servers]


def _without_port(server: str) -> str:
    return server.partition("]")[0].removeprefix("[") if server.startswith("[") else server.partition(":")[0]


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text))


def is_this_machine(host: str) -> bool:
    if host in _THIS_MACHINE or host.endswith(".localhost"):
        return True
    return host in ("::1", "::", "0.0.0.0") or bool(re.fullmatch(r"127(?:\.\d+){3}", host))


def split_remote(remote: str) -> tuple[str, str]:
    """The host, as written, and the path of a git remote. The host is empty for a folder on this machine."""
    if len(remote) > LONGEST_NAME:
        return "$?", ""
    if remote.lower().startswith("file://"):
        return "", remote[len("file://") :]
    if scheme := _SCHEME.match(remote):
        authority = _AUTHORITY.match(remote, scheme.end())
        assert authority is not None
        return hosts_in(remote)[-1], re.split("[?#]", remote[authority.end() :])[0]
    if scp_style := _SCP_STYLE.fullmatch(remote):
        return scp_style[1].strip("[]"), scp_style[2]
    return "", remote


def repository_address(remote: str) -> str:
    """`host/owner/name` in lower case, however the remote is spelled, or a folder's path. Empty if it is neither."""
    host, path = split_remote(remote)
    if not host:
        return posixpath.normpath(path).lower().removesuffix(".git").rstrip("/") if path else ""
    path = posixpath.normpath(f"/{unquote(path).lstrip('/')}").lower().removesuffix(".git").rstrip("/")
    name = host_name(host)
    return name and f"{'github.com' if name == 'ssh.github.com' else name}{path}"


def package_name(ecosystem: str, name: str) -> str:
    """The registries ignore letter case, and PyPI and crates.io also the choice of separator."""
    name = name.lower()
    return re.sub("[-_.]+", "-", name) if ecosystem in ("pypi", "cargo") else name
