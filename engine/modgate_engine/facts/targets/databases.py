"""The servers that database clients connect to, and whether what they send only reads."""

import re

from modgate_engine.facts.model import EMPTY
from modgate_engine.facts.targets.addresses import is_url
from modgate_engine.facts.targets.connections import DATABASE_SCHEMES
from modgate_engine.facts.targets.found import UNKNOWN
from modgate_engine.facts.targets.site import Site, Words

# Each family's flags that name a server, and the variable that does so when no flag does.
_POSTGRES, _MYSQL = ("-h|--host", "PGHOST"), ("-h|--host", "MYSQL_HOST")
CLIENTS = {
    **dict.fromkeys(("psql", "pgcli", "usql", "pg_dump", "pg_dumpall", "pg_restore", "pg_isready"), _POSTGRES),
    **dict.fromkeys(("dropdb", "dropuser", "createdb", "createuser", "pgbench", "vacuumdb", "reindexdb"), _POSTGRES),
    **dict.fromkeys(("mysql", "mariadb", "mycli", "mysqladmin", "mariadb-admin", "mysqldump", "mysqlimport"), _MYSQL),
    **dict.fromkeys(("redis-cli", "valkey-cli", "keydb-cli"), ("-h|-u|--host", "")),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongoexport", "mongorestore"), ("-h|--uri|--host", "")),
    **dict.fromkeys(("mongoimport", "clickhouse-client", "clickhouse", "cqlsh"), ("-h|--uri|--host", "")),
    **dict.fromkeys(("cockroach", "trino", "presto", "influx"), ("--url|--server|-host|--host", "")),
    "sqlcmd": ("-S|--host", "SQLCMDSERVER"),
    "beeline": ("-u|--host", ""),
    "sqlplus": ("--host", ""),
}
_ONLY_READ = frozenset({"pg_dump", "pg_dumpall", "pg_isready", "mysqldump", "mongodump", "mongoexport"})
_DATABASE_URL = re.compile(rf"(?i){DATABASE_SCHEMES}://")
_URL_VARIABLE = re.compile(r"(?:DATABASE|DB|POSTGRES|MONGO(?:DB)?|REDIS)_UR[LI]$")
_HOST_VARIABLE = re.compile(r"(?:^PG|(?:DB|DATABASE|POSTGRES|MYSQL|REDIS|MONGO)_)HOST$")
_KEYWORD = re.compile(r"(?i)(?:^|[\s;?&])(?:host(?:addr)?|server|data source)\s*=\s*'?(?:tcp:)?([^\s;&']+)")

_NOT_CODE = re.compile(r"'[^']*+'|\"[^\"]*+\"|--[^\n]*+|/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/|$)")
_SQL_READ = re.compile(
    r"(?i)\(*(?:select|show|explain|describe|desc|with|table|values|use|begin|commit|rollback)\b|\\[dlxtq?]"
    r"|set (?:search_path|statement_timeout|transaction read only)|\\conninfo|\\?copy\b.*\bto\b(?! program)"
)
_SQL_WRITE = re.compile(
    r"(?i)\b(?:insert|update|delete|merge|into|drop|alter|truncate|setval|nextval|pg_(?:terminate|cancel)\w*)\b|\\gexec"
)
_REDIS_READ = re.compile(
    r"(?i)(?:[hm]?get|h?mget|hgetall|h?keys|hvals|[hsz]?scan|exists|type|p?ttl|info|ping|dbsize|select|monitor|strlen"
    r"|[lhx]len|[sz]card|[lzx](?:rev)?range\w*|smembers|sismember|zscore|config get|client list|slowlog get)\b"
)
_MONGO_READS = frozenset(
    {"find", "findOne", "count", "countDocuments", "estimatedDocumentCount", "distinct", "aggregate", "stats", "limit"}
    | {"sort", "skip", "pretty", "toArray", "explain", "getCollectionNames", "getIndexes", "getCollection", "version"}
    | {"getSiblingDB", "serverStatus", "printjson", "print", "ObjectId", "ISODate", "stringify"}
)


def client(site: Site) -> None:
    flags, variable = CLIENTS[site.name]
    words = Words(site.call.line)
    databases = words.operands[:1] + words.values("--dbname") if "redis" not in site.call.line.program.language else []
    hosts = [
        re.sub(r"^tcp:|[,\\]\d*\w*$(?<=\d)|^[\w-]+/(?=\w)", "", host) for host in site.words(flags).values("--host")
    ]
    hosts = [server for text in databases for server in servers_in(text)] or hosts
    if not hosts and databases:
        # An operand that is not known may be a whole URL.
        first = databases[0]
        names_host = site.name == "cqlsh" or (site.name.startswith("mongo") and re.match(r"[\w.-]+[:/]", first))
        could_be_url = first.startswith("$") and variable != "MYSQL_HOST"
        hosts = [first] if names_host or could_be_url else re.findall(r"@(?://)?(\S+)", first)
    if not hosts and (site.variable("PGSERVICE") or any("service=" in text for text in databases)):
        hosts = [UNKNOWN]
    for host in hosts or [site.variable(variable)]:
        site.reach(host, changes=_changes(site))


def servers_in(text: str) -> list[str]:
    """What a connection string names, as a URL or as keywords."""
    return _KEYWORD.findall(text) or ([text] if is_url(text) else [])


def _changes(site: Site) -> bool:
    call, language = site.call, site.call.line.program.language
    if not language:
        return site.name not in _ONLY_READ
    texts = [word.text for word in call.line.values("code")] + [" ".join(word.text for word in call.line.rest)]
    texts += [site.text(word.text) or UNKNOWN for word in call.line.values("queries")]
    texts += [call.stdin.text] if call.stdin is not EMPTY else []
    return not all(only_reads(text, language) for text in texts) or (
        language == "redis" and "--eval" in call.line.names
    )


def only_reads(text: str, language: str) -> bool:
    """Whether each statement is one that is known to change nothing."""
    if language == "mongo":
        is_shown = text.lstrip()[:1] != "$" and not re.search(r"\$out|\$merge|\]\s*\(", text)
        return is_shown and _MONGO_READS.issuperset(re.findall(r"\b(\w++)\s*+\(", text))
    if language == "redis":
        return all(_REDIS_READ.match(line.strip()) for line in text.splitlines() if line.strip())
    statements = [statement.strip() for statement in _NOT_CODE.sub(" ", text).split(";") if statement.strip()]
    return all(_SQL_READ.match(statement) and not _SQL_WRITE.search(statement) for statement in statements)


def connection_variables(site: Site) -> None:
    """A database that the call hands to a program, as in `DATABASE_URL=… alembic upgrade head`."""
    for assignment in site.call.scope.env:
        name, _, value = assignment.partition("=")
        if (
            _DATABASE_URL.match(value)
            or _HOST_VARIABLE.search(name)
            or (_URL_VARIABLE.search(name) and value[:1] == "$")
        ):
            site.reach(value, changes=True)
