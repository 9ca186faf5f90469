"""The hosts that ssh, file transfers, proxies, container tools and unknown programs connect to."""

import re

from modgate_engine.facts.programs.roles import is_remote
from modgate_engine.facts.targets.addresses import hosts_in, is_url
from modgate_engine.facts.targets.found import READING_METHODS, UNKNOWN
from modgate_engine.facts.targets.git_config import ssh_settings
from modgate_engine.facts.targets.site import Site, Words, read_words

DATABASE_SCHEMES = (
    r"(?:jdbc:\w+(?::\w+)?|(?:postgres(?:ql)?|mysql2?|mariadb|mssql|sqlserver|oracle|cockroachdb|clickhouse|mongodb"
    r"|rediss?|neo4j|bolt|amqps?|nats|kafka|cassandra)(?:\+\w+)?)"
)
_OTHER_SCHEMES = r"(?:(?:\w+\+)?(?:https?|ssh)|wss?|s?ftps?|git|svn|rsync|tcp|grpcs?|oci|docker|smtps?|ldaps?|mqtts?)"
ADDRESS = re.compile(rf"(?i)(?:{DATABASE_SCHEMES}|{_OTHER_SCHEMES})://")
_IN_WORD = re.compile(rf"(?i)(?:-{{0,2}}[\w.-]+=|\w+:(?=http))?({DATABASE_SCHEMES}|{_OTHER_SCHEMES})://")
_HOST_FLAGS = "--host --hostname --server --endpoint --endpoints --broker --broker-list --bootstrap-server -connect"
_DOTTED = re.compile(r"(?:[\w-]+\.)+[\w-]+\.?(?::\d+)?(?:,|$)")
_PROXIES = ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")
_SSH = "-i -F -p -l -o -L -R -D -J -b -c -E -e -m -O -Q -S -W -w -P"
_BUCKETS = {"s3": "{}.s3.amazonaws.com", "gs": "storage.googleapis.com"}
_DOCKER_HUB = "docker.io"


def named_addresses(site: Site) -> None:
    """A program of which nothing more is known reaches the URLs and the servers that its words name."""
    texts = [word.text for word in site.args]
    for before, text in zip(["", *texts], texts, strict=False):
        flag, equals, value = text.partition("=")
        flag, value = (flag, value) if equals else (before, text)
        if url := _IN_WORD.match(text):
            site.reach(text[url.start(1) :], changes=True)
        elif flag.startswith("-") and flag in _HOST_FLAGS.split() and _DOTTED.match(value):
            site.reach(value, changes=True)


def proxies(site: Site) -> None:
    """A proxy that the call itself sets sees all that the command sends. The user's own is theirs to choose."""
    for name in _PROXIES:
        if name in site.call.scope.variables:
            site.reach(site.variable(name))


def download(site: Site) -> None:
    """curl and wget."""
    line, words = site.call.line, Words(site.call.line)
    sends = bool(line.values("data", "send")) and not words.has("-G", "--get")
    method = words.value("--request").upper() or ("POST" if sends else "GET")
    for url in line.values("url"):
        if not url.text.lower().startswith("file:"):
            site.reach(url.text, changes=method not in READING_METHODS)
    detours = site.words("--preproxy --socks4 --socks4a --socks5 --socks5-hostname --doh-url --connect-to")
    for address in words.values("--proxy") + detours.values(*detours.line.program.options.keys() - {"--connect-to"}):
        site.reach(address)
    for detour in words.values("--resolve") + detours.values("--connect-to"):
        site.reach(detour.split(":", 2)[-1])
    for file in words.values("--config", "--input-file"):
        text = site.call.stdin.text if file == "-" else site.text(file)
        for url in re.findall(r"(?i)\b(?:https?|ftp)://[^\s\"']+", text or "") or [UNKNOWN]:
            site.reach(url, changes=site.name == "curl")
    for setting in words.values("-e"):
        site.reach(setting.partition("_proxy=")[2])


def httpie(site: Site) -> None:
    operands = Words(site.call.line).operands
    method = operands.pop(0) if operands and operands[0].isalpha() and operands[0].isupper() else ""
    sends = any(re.match(r"[\w\[\].-]+(?::?=(?!=)|@)", field) for field in operands[1:])
    if operands:
        site.reach(operands[0], changes=method not in READING_METHODS if method else sends)


def ssh(site: Site) -> None:
    words = Words(site.call.line) if site.name == "ssh" else site.words(_SSH)
    if words.operands and not words.has("-G", "-V"):
        _over_ssh(site, words, words.operands[0], changes=None if site.name == "ssh" else True)
    for forward in words.values("-L", "-W"):
        site.reach(":".join(forward.split(":")[-2:]), changes=True)


def copy(site: Site) -> None:
    """scp and rsync, which change the last place that they name."""
    line = site.call.line
    shell = Words(line).value("--rsh").split()
    words = read_words([site.args[0].with_text(word) for word in shell[1:]], _SSH) if shell else Words(line)
    is_local = not any(map(is_remote, line.operands))
    for word in line.operands:
        is_last = word is line.operands[-1]
        if is_remote(word) or word.text.startswith("["):
            _over_ssh(site, words, word.text, changes=is_last and "--dry-run" not in line.names)
        elif is_local and re.fullmatch(r"\$[\w?]+", word.text) and (site.name == "scp" or is_last):
            site.reach(word.text, changes=is_last)  # It may hold `host:path`.


def _over_ssh(site: Site, words: Words, destination: str, *, changes: bool | None) -> None:
    host = hosts_in(destination.replace("::", ":") if "[" not in destination else destination)[0]
    file = words.value("-F")
    settings = dict(ssh_settings(site.workspace, host, file and site.path(file))) if site.is_here else {}
    for option in words.values("-o"):
        keyword, value = re.findall(r"(\w*)[\s=]*(.*)", option)[0]
        settings[keyword.lower()] = value
    site.reach(settings.get("hostname", host), changes=changes)
    jumps = words.value("-J") or settings.get("proxyjump", "")
    for jump in hosts_in(jumps) if jumps != "none" else ():
        site.reach(ssh_settings(site.workspace, jump).get("hostname", jump) if jump else "")
    for word in settings.get("proxycommand", "").split()[1:]:
        if _DOTTED.match(word.rpartition("@")[2]):
            site.reach(word)


def first_operand(site: Site) -> None:
    """A client whose first operand is its server."""
    for operand in site.words("-p -P -u -l -e -c -d -H -o").operands[:1]:
        site.reach(operand, changes=True)


def buckets(site: Site, *, changes: bool) -> None:
    for word in site.args:
        scheme, _, path = word.text.partition("://")
        if path and scheme in _BUCKETS:
            site.reach(_BUCKETS[scheme].format(path.partition("/")[0]), changes=changes)


def rclone(site: Site) -> None:
    """Its remotes are named in a file of credentials, which is not read."""
    if any(map(is_remote, site.call.line.operands)):
        site.reach(UNKNOWN, changes=True)


def docker(site: Site) -> None:
    line, words = site.call.line, Words(site.call.line)
    operands = [site.args[position].text for position in line.positions]
    verb, *rest = [word for word in operands[:1] if word not in ("image", "container", "buildx")] + operands[1:] or [""]
    daemon = site.words("-H|--host", starts_command=True).value("--host") or site.variable("DOCKER_HOST")
    if verb and not daemon.startswith(("unix:", "npipe:", "fd:")):
        site.reach(daemon, changes=verb not in ("ps", "images", "logs", "inspect", "info", "version", "stats", "ls"))
    if verb in ("pull", "push"):
        for image in site.words("--platform -H|--host -c|--context --config").operands[-1:] if rest else ():
            site.reach(_registry(image), changes=verb == "push")
    elif verb in ("run", "create") and rest and ("/" in rest[0] or "$" in rest[0].partition(":")[0]):
        site.reach(_registry(rest[0]))  # A bare name is as likely to be an image that was built here.
    elif verb in ("login", "search"):
        site.reach(rest[0] if rest and verb == "login" else _DOCKER_HUB)
    elif verb == "build":
        for image in words.values("--tag") if words.has("--push") else ():
            site.reach(_registry(image), changes=True)
        file = site.text(words.value("--file") or f"{rest[-1] if rest else '.'}/Dockerfile") or ""
        for image in re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)*([^\s$]+/\S+)", file):
            site.reach(_registry(image))
        for context in filter(is_url, rest):
            site.reach(context)


def images(site: Site) -> None:
    """Tools that work on a registry without a daemon."""
    verb, *operands = site.words("--platform -u -p -o --creds --src-creds --dest-creds").operands or [""]
    for word in operands:
        if word.startswith("docker://") or (site.name != "skopeo" and re.match(r"[\w-]+\.[\w.:-]+/", word)):
            writes = verb in ("push", "delete", "tag") or (verb in ("copy", "cp", "sync") and word == operands[-1])
            site.reach(_registry(word.removeprefix("docker://")), changes=writes)


def _registry(image: str) -> str:
    first, slash, _ = image.partition("/")
    if "$" in (first if slash else first.partition(":")[0]):
        return first
    return first if slash and (first == "localhost" or "." in first or ":" in first) else _DOCKER_HUB
