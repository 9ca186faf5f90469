"""The entries of each kind of list: what an author may write, and the expression that it becomes.

Each function takes one entry as written, and raises ValueError with the way to write it instead.
"""

import ipaddress
import re
import unicodedata

from modgate_engine.controls.lists import Entry
from modgate_engine.controls.wildcards import check_text, expression, literal
from modgate_engine.facts.targets.addresses import host_name, package_name, repository_address

ECOSYSTEMS = ("npm", "pypi", "cargo", "go", "gem")
_OTHER_NAMES = {"pip": "pypi", "golang": "go", "gems": "gem", "rubygems": "gem", "crates": "cargo", "crate": "cargo"}
_PATH_PIECE = re.compile(r"\*+|\?|\[[!^]?[\w.-]+\]|.", re.ASCII | re.DOTALL)


def hosts(written: str) -> list[Entry]:
    check_text(written)
    text = re.sub("^https?://", "", written.lower()).removesuffix("/")
    if re.fullmatch(r"[\d.]+/\d+", text):
        return _network(text)
    if re.fullmatch(r"[\d.]+\*[\d.*]*", text):
        return [_entry(text, "[0-9.]*")]  # `10.0.*` must not let `10.0.evil.example` by
    if text.startswith("."):
        raise ValueError(f"starts with a dot; write `*{text}`")
    name = host_name(text.replace("*", "0wildcard0")) if "*" in text else host_name(text)
    if not name:
        alone = re.split("[/:]", text.rpartition("://")[2].rpartition("@")[2])[0]
        example = alone if host_name(alone.replace("*", "a")) else "github.com"
        raise ValueError(f"is not a host; write the host alone, without a port or a path, as in `{example}`")
    return [_entry(name.replace("0wildcard0", "*"))]


def _network(text: str) -> list[Entry]:
    try:
        network = ipaddress.IPv4Network(text)
    except ValueError:
        raise ValueError("is not a range of addresses; write one as `10.0.0.0/8`") from None
    octets = max(1, -(-network.prefixlen // 8))
    starts = [str(part.network_address).split(".")[:octets] for part in network.subnets(new_prefix=octets * 8)]
    return [_entry(".".join([*start, "*"][:4]), "[0-9.]*") for start in starts]


def repositories(written: str) -> list[Entry]:
    """An entry without a wildcard is that repository, or all under that host or owner."""
    check_text(written)
    text = written if ":" in written or written.startswith(("/", "*")) else f"https://{written}"
    address = repository_address(text.replace("*", "0wildcard0")).replace("0wildcard0", "*")
    if not address:
        raise ValueError("is not a repository's address; write it as `github.com/acme/*`")
    if written.startswith("*"):
        address = address.lower()
    host = address.partition("/")[0]
    if "*" in host and host != "*":
        # A wildcard in the host must not reach into the path, or `*.acme.dev` would let `evil.example/x.acme.dev` by.
        path = address.removeprefix(host)
        rest = f"{expression(path)}(/.*)?" if path else "/.*"
        return [{"pattern": f"{address}*", "regex": f"^{expression(host, '[^/]*')}{rest}$"}]
    return [_entry(address)] if "*" in address else [_entry(address), _entry(f"{address}/*")]


def packages(written: str) -> list[Entry]:
    check_text(written)
    kind, colon, name = written.partition(":")
    ecosystem = _OTHER_NAMES.get(kind.lower(), kind.lower())
    if not colon or not name or ecosystem not in (*ECOSYSTEMS, "*"):
        raise ValueError(f"must be ECOSYSTEM:NAME, as in `npm:left-pad`; the ecosystems are {', '.join(ECOSYSTEMS)}")
    if re.search(r"(?<=.)@|[=<> ]", name):
        raise ValueError("holds a version; write the name alone, which denies every version")
    names = [f"{each}:{package_name(each, name)}" for each in ECOSYSTEMS if ecosystem in (each, "*")]
    # A Go module is also installed by the path of any package in it.
    return [_entry(each) for each in [*names, *(f"{each}/*" for each in names if each.startswith("go:"))]]


def tools(written: str) -> list[Entry]:
    """`SERVER.TOOL`. A server's name alone, or an agent's `mcp__SERVER__TOOL`, is taken too."""
    check_text(written)
    text = written.removeprefix("mcp__").replace("__", ".", 1) if written.startswith("mcp__") else written
    text = text if "." in text else f"{text}.*"
    return [{"pattern": text.lower(), "regex": f"^{expression(text, any_case=True)}$"}]


def branches(written: str) -> list[Entry]:
    return names(written.removeprefix("refs/heads/"))


def names(written: str) -> list[Entry]:
    check_text(written)
    return [{"pattern": written.lower(), "regex": f"^{expression(written, any_case=True)}$"}]


def paths(written: str) -> list[Entry]:
    """A line of a `.gitignore`, as an expression for `paths[].short`. It matches all under what it names, too."""
    check_text(written)
    # macOS keeps an accent apart from its letter, and takes a name in either form.
    forms = dict.fromkeys((unicodedata.normalize("NFC", written), unicodedata.normalize("NFD", written)))
    return [entry for form in forms for entry in _paths(form)]


def _paths(written: str) -> list[Entry]:
    text = written.removeprefix("!")
    parts = [part for part in text.split("/") if part not in ("", ".")]
    if ".." in parts:
        raise ValueError("leaves the project with `..`; start it with `~/` or `/` instead")
    if parts[:1] == ["~"]:
        roots, parts = ["~"], parts[1:]
    elif text.startswith("/"):
        roots = [".", ""]  # To git this is the project's root, and to most people the disk's. Both hold.
    else:
        roots, parts = ["."], parts if "/" in text.rstrip("/") or text in (".", "./") else ["**", *parts]
    # `folder/**` takes in the folder itself, whose removal is that of all in it.
    while parts[-1:] == ["**"]:
        parts.pop()
    fixed = parts[: next((index for index, part in enumerate(parts) if re.search(r"[*?\[]", part)), len(parts))]
    regex = "".join("(.*/)?" if part == "**" else _path_part(part.lower()) for part in parts)
    return [
        {
            "pattern": written,
            "regex": f"^{literal(root)}/{regex}",
            "base": "/".join([root, *fixed]) or "/",
            "negated": written.startswith("!"),
        }
        for root in roots
    ]


def _path_part(part: str) -> str:
    return "".join(map(_path_piece, _PATH_PIECE.findall(part))) + "/"


def _path_piece(piece: str) -> str:
    if piece.startswith("*"):
        return "[^/]*"
    if piece == "?":
        return "[ -.0-~]"  # One byte to regopy is one character to OPA only in ASCII.
    if len(piece) == 1:
        return literal(piece)
    members = piece[1:-1].lstrip("!^")
    try:
        chosen = re.compile(f"[{members}]")
    except re.error:
        raise ValueError(f"has the range `{piece}`, which runs backwards") from None
    ordinary = [character for character in map(chr, range(32, 127)) if character not in '/"\\']
    fitting = [character for character in ordinary if bool(chosen.match(character)) != (piece[1] in "!^")]
    return f"({'|'.join(map(literal, fitting))})"


def _entry(pattern: str, star: str = ".*") -> Entry:
    return {"pattern": pattern, "regex": f"^{expression(pattern, star)}$"}
