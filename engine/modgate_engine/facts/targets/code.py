"""The hosts that inline code connects to. A function is known by its last name, whatever object it belongs to."""

import re
from collections.abc import Mapping, Sequence

from modgate_engine.facts.model import Value
from modgate_engine.facts.targets.connections import ADDRESS
from modgate_engine.facts.targets.databases import servers_in
from modgate_engine.facts.targets.found import READING_METHODS, UNKNOWN, Context, Targets

_VERBS = frozenset({"get", "head", "post", "put", "patch", "delete", "options"})
_FETCHES = frozenset(
    {"urlopen", "urlretrieve", "Request", "fetch", "request", "stream", "get_response", "post_form", "curl_init"}
    | {"axios", "got", "goto", "read_csv", "read_json", "read_parquet", "getstore", "getprint", "WebSocket", "import"}
)
_CONNECTS = frozenset(
    {"connect", "connect_ex", "create_connection", "createConnection", "open_connection", "create_engine", "from_url"}
    | {"HTTPConnection", "HTTPSConnection", "SMTP", "SMTP_SSL", "FTP", "FTP_TLS", "IMAP4_SSL", "Telnet", "fsockopen"}
    | {"MongoClient", "Redis", "StrictRedis", "createClient", "createPool", "Pool", "Client", "AsyncClient", "PDO"}
    | {"create_async_engine", "create_pool", "Elasticsearch", "ClientSession"}
)
_HTTP_LIBRARIES = re.compile(
    r"(?:^|\.)(?:requests|httpx|axios|https?|urllib3?|got|HTTP)\.|^(?:fetch|urlopen)$|\.urlopen$"
)
_NETWORK_LIBRARIES = re.compile(
    r"(?i)psycopg|pg\b|mysql|mongo|redis|socket|net\b|tls|smtp|ftp|http|create_(?:async_)?engine|create_connection"
)
_HOST_KEYS = ("host", "hostname", "server")
_URL_KEYS = ("url", "uri", "dsn", "base_url", "conninfo")
_IN_OBJECT = re.compile(r"\b(?:host(?:name)?|url|connectionString|baseURL)['\"]?\s*(?::|=>)\s*(?:['\"]([^'\"]+)|\w)")
_HOST = re.compile(r"(?:[\w-]+\.)+[\w-]+(?::\d+)?")
_METHOD = re.compile(r"(?i)method['\"]?\s*[:=]\s*['\"](\w+)|^\(\s*['\"](post|put|patch|delete)['\"]|\b(data)\s*=")


def read_function(
    targets: Targets, name: str, args: Sequence[Value], keywords: Mapping[str, Value], spelled: str, language: str
) -> None:
    """`spelled` is the arguments as written, in which an object's fields are looked for."""
    last = name.rpartition(".")[2]
    if "profile_name" in keywords and last == "Session":
        targets.contexts[Context("cloud", keywords["profile_name"].text, language, True)] = None
    connects = last in _CONNECTS or name.endswith(("Socket.new", "Socket.open", "HTTP.new", "HTTP.start", "INET.new"))
    if not (connects or last in _VERBS or last in _FETCHES or name == "URI") or re.search("sqlite|duckdb", name):
        return
    given = [
        (word.items or [word])[0] for word in (*args[:2], *(keywords[key] for key in _URL_KEYS if key in keywords))
    ]
    addresses = [word.text for word in given if ADDRESS.match(word.text)]
    if connects or _HTTP_LIBRARIES.search(name):
        addresses += [keywords[key].text for key in _HOST_KEYS if key in keywords]
        addresses += [found or UNKNOWN for found in _IN_OBJECT.findall(spelled) if spelled.lstrip("( ").startswith("{")]
    if connects and not addresses:
        addresses = [server for word in given for server in servers_in(word.text)]
        addresses += [word.text for word in given if _HOST.fullmatch(word.text) and not word.text.endswith(".db")]
    if not addresses and given and _is_an_unknown_address(given, name, spelled, connects):
        addresses = [given[-1].text if last in ("request", "stream") else given[0].text]
    method = next(
        (text for found in _METHOD.findall(spelled) for text in found if text), last if last in _VERBS else ""
    )
    for address in addresses:
        targets.reach(address, language, None if connects else (method.upper() or "GET") not in READING_METHODS)


def _is_an_unknown_address(given: list[Value], name: str, spelled: str, connects: bool) -> bool:
    first = given[-1] if name.endswith(("request", "stream")) and given[0].known else given[0]
    # `urlopen(request)` follows a `Request(url)`, which has been read already.
    is_built = name.endswith("urlopen") and re.match(r"\(\s*(?:req\w*|r\b|[\w.]*Request\()", spelled)
    library = _NETWORK_LIBRARIES if connects else _HTTP_LIBRARIES
    return first.text.startswith("$") and bool(library.search(name)) and not is_built and spelled[1:2] != "{"
