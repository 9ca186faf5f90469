"""Where programs take a password on their command line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from modgate_engine.redaction.names import is_secret_name
from modgate_engine.redaction.values import could_be_secret


@dataclass(frozen=True)
class Program:
    """How a program takes secrets, beyond flags with a telling name such as `--password`."""

    flags: tuple[str, ...] = ()  # `-p SECRET`, `-pSECRET` or `-p=SECRET`
    attached: tuple[str, ...] = ()  # `-pSECRET` only: a bare `-p` prompts
    pairs: tuple[str, ...] = ()  # `-u USER:SECRET`
    separator: str = ":"
    login: bool = False  # an operand `USER/SECRET@DATABASE`
    switches: str = ""  # letters that may come first in a cluster, as in `-su USER:SECRET`
    subcommand: str = ""  # the flags count only after this word
    operands: tuple[tuple[str, int], ...] = ()  # the secret stands this many words after that word


_BY_NAMES = {
    "mysql mysqldump mysqlimport mysqlshow mysqlcheck mysqlpump mysqlsh mysqlbinlog mysqlslap mariadb mariadb-dump "
    "7z 7za 7zz rar unrar": Program(attached=("-p",)),
    "mysqladmin mariadb-admin": Program(attached=("-p",), operands=(("password", 1),)),
    "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell sshpass useradd usermod groupadd "
    "rabbitmqadmin twine": Program(flags=("-p",)),
    "redis-cli valkey-cli redis-benchmark": Program(
        flags=("-a",), operands=(("AUTH", 1), ("auth", 1), ("requirepass", 1))
    ),
    "sqlcmd bcp osql zip unzip mosquitto_pub mosquitto_sub ipmitool": Program(flags=("-P",)),
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami": Program(flags=("-w",)),
    "ldappasswd": Program(flags=("-w", "-s", "-a")),
    "ssh-keygen": Program(flags=("-N", "-P")),
    "snmpwalk snmpget snmpset": Program(flags=("-c", "-A", "-X")),
    "openssl": Program(flags=("-k", "-K", "-hmac", "-passin", "-passout"), operands=(("passwd", -1),)),
    "curl": Program(
        flags=("-b",), pairs=("-u", "--user", "-U", "--proxy-user", "-E", "--cert"), switches="sSfLkvIigGnN"
    ),
    "http https xh": Program(pairs=("-a",)),
    "lftp": Program(pairs=("-u",), separator=","),
    "smbclient rpcclient": Program(pairs=("-U", "--user"), separator="%"),
    "az": Program(flags=("-p", "--connection-string")),
    "docker podman nerdctl buildah skopeo helm oras crane oc cf": Program(flags=("-p",), subcommand="login"),
    "gh": Program(flags=("-b", "--body"), subcommand="secret"),
    "aws": Program(flags=("--value",), subcommand="put-parameter"),
    "security": Program(flags=("-w", "-p", "-P")),
    "vault bao": Program(operands=(("login", 1), ("unseal", 1), ("lookup", 1), ("unwrap", 1), ("token", 2))),
    "ansible-vault": Program(operands=(("encrypt_string", 1),)),
    "ngrok": Program(operands=(("add-authtoken", 1), ("authtoken", 1))),
    "wandb cargo": Program(operands=(("login", 1),)),
    "nuget": Program(flags=("-k",)),
    "xdotool ydotool": Program(operands=(("type", -1),)),
    "sqlplus expdp impdp sqlldr rman": Program(login=True),
    "nmcli": Program(operands=(("password", 1), ("wifi-sec.psk", 1))),
    "mc": Program(operands=(("set", 4),), subcommand="alias"),
    "rabbitmqctl": Program(operands=(("add_user", 2), ("change_password", 2))),
    "htpasswd": Program(operands=tuple((flag, -1) for flag in ("-b", "-bc", "-cb", "-nb", "-bn", "-Bbn", "-nbB"))),
}
PROGRAMS = {name: program for names, program in _BY_NAMES.items() for name in names.split()}

# Their operands are names, so `find /var/lib/mysql -print` runs no mysql.
_TAKE_NAMES = re.compile("find|mkdir|ls|cp|mv|rm|rmdir|chown|chmod|tar|rsync|grep|rg|ps|pgrep|systemctl|journalctl|man")
# Their `--password` prompts, so the next word is a database.
_PROMPT = re.compile(r"psql|pg_\w+|createdb|dropdb|createuser|dropuser|mysql\w*|mariadb[\w-]*")
# Their `--secret` takes the name of one.
_NAME_SECRETS = frozenset({"gcloud", "docker", "podman", "buildah", "kubectl"})
_TAKE_ASSIGNMENTS = frozenset({"env", "export", "declare", "local", "-e", "--env", "--build-arg", "--set", "-var"})
_SETTING = ("set", "config")
_ASSIGNMENT = re.compile(r"(?:--(?:from-literal|env|build-arg|set)=)?([\w.-]+)=")
_PORTS = re.compile(r"[\d.]+(?::\d+)+(?:/\w+)?")

# Whatever the program, these words name a store of secrets, and the verbs after them put a value into it.
STORE = r"(?:user-)?secrets?(?::set|:put)?|keyring|credentials?|kv"
_STORE = re.compile(rf"{STORE}|vault|bao|--secret")
_STORING = re.compile(r"(?:secrets?:)?(?:set|put|add|create|update|write|patch|store|insert|edit)")
_VALUE_FLAGS = frozenset({"--value", "--body", "--data", "--plaintext", "--string-value", "--secret-value", "--patch"})
_STORED_PAIR = re.compile(r"(?:--from-literal=)?[\w.\[\]-]+=(?!@)")

STDIN_READER = (
    r"chpasswd|sudo(?: +-\w+)* +(?:-[a-z]*S[a-z]*|--stdin)|passwd|smbpasswd|kinit|cryptsetup|htpasswd"
    r"|(?:go)?pass +insert"
    r"|[^|;&\n]*(?:--password-stdin|--with-token|--with-api-key|--passphrase-fd|-pass(?:in)? +stdin|--token-stdin"
    r"|\b(?:secrets?|secret-tool|keyring|credential|env|kv|vault)[ :]+(?:versions +)?"
    r"(?:set|put|add|create|store|write|approve|login|encrypt_string))"
)
_STDIN_READER = re.compile(rf"(?:{STDIN_READER})\b")


def reads_secret(name: str, args: Sequence[str]) -> bool:
    """Whether this command reads a password from standard input, which makes a secret of whatever feeds it."""
    return bool(_STDIN_READER.match(" ".join([name, *args[:32]])[:2048]))


def names_a_secret(name: str, arg: str) -> bool:
    """Whether `arg` refers to a stored secret by name."""
    return name in _NAME_SECRETS and arg.startswith("--secret=")


def secret_arguments(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Those of `secret_places` that hold a value, and not a variable or a path."""
    return ((index, start) for index, start in secret_places(words) if could_be_secret(words[index][start:]))


def secret_places(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield each word that stands where a secret does, by index, and the offset at which the secret starts.

    A program counts wherever it stands, so wrappers such as `sudo` and `docker exec` need no table.
    """
    seen: dict[str, Program] = {}
    active: dict[str, Program] = {}
    only_names = False
    yield from _stored_values(words)
    for index, word in enumerate(words):
        is_bare = not active and word[:1] != "-" and "=" not in word and words[index - 1] not in _SETTING
        for place, start in () if is_bare else _candidates(words, index, active):
            secret = words[place][start:] if 0 < place < len(words) else ""
            if secret and not _PORTS.fullmatch(secret):
                yield place, start
        if word.startswith("-"):
            only_names = only_names and word not in ("-exec", "-execdir")
            continue
        name = word.rpartition("/")[2]
        if active and index and words[index - 1] != "-p":
            active.pop("sshpass", None)  # its own flags end where its command starts
        if name in PROGRAMS and not only_names:
            seen[name] = PROGRAMS[name]
        elif (
            not (seen or only_names)
            and _TAKE_NAMES.fullmatch(name)
            and not (index and words[index - 1].startswith("-"))
        ):
            only_names = True
        for key, row in seen.items():
            if word == row.subcommand or (key == name and not row.subcommand):
                active[key] = row


def _stored_values(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The values in commands such as `vault kv put app key=VALUE` and `dotnet user-secrets set Key VALUE`."""
    if not any(map(_STORING.fullmatch, words[1:16])):
        return
    verb = next(index for index, word in enumerate(words) if index and _STORING.fullmatch(word))
    if words[0] in ("git", "echo") or not any(map(_STORE.fullmatch, words[: verb + 2])):
        return
    operands = []
    for index in range(verb + 1, len(words)):
        word, before = words[index], words[index - 1]
        flag, _, attached = word.partition("=")
        follows_flag = before.startswith("-") and "=" not in before and before not in ("--secret", "--from-literal")
        if before in _VALUE_FLAGS or (before == "-p" and words[verb] == "patch"):
            yield from [(index, 0)] if word else ()
        elif flag in _VALUE_FLAGS and attached:
            yield index, len(flag) + 1
        elif follows_flag:
            continue
        elif (pair := _STORED_PAIR.match(word)) and (word[0] != "-" or flag == "--from-literal"):
            yield from [(index, pair.end())] if pair.end() < len(word) else ()
        elif word and word[0] not in "-<>" and not before.endswith(("<", ">")) and ">" not in word[:2]:
            operands.append(index)
    if words[verb].endswith(("set", "put")) and len(operands) == 2:
        yield operands[1], 0


def _candidates(words: Sequence[str], index: int, active: dict[str, Program]) -> Iterator[tuple[int, int]]:
    word = words[index]
    following = words[index + 1] if index + 1 < len(words) else "-"
    if assignment := _ASSIGNMENT.match(word):
        whole = word.startswith("-") or words[0] in _TAKE_ASSIGNMENTS or words[index - 1] in _TAKE_ASSIGNMENTS
        if whole and is_secret_name(assignment[1]) and not names_a_secret(words[0], word):
            yield index, assignment.end()
    elif word.startswith("-"):
        if not following.startswith("-") and _takes_secret(words[0], word):
            yield index + 1, 0
    elif index and words[index - 1] in _SETTING and is_secret_name(word) and not following.startswith("-"):
        yield index + 1, 0  # `aws configure set aws_secret_access_key SECRET`
    for program in active.values():
        yield from _program_candidates(program, words, index)


def _takes_secret(name: str, flag: str) -> bool:
    if flag == "--password" and _PROMPT.fullmatch(name):
        return False
    if flag == "--secret" and name in _NAME_SECRETS:
        return False
    return flag == "--secret-string" or (len(flag) > 4 and is_secret_name(flag))


def _program_candidates(program: Program, words: Sequence[str], index: int) -> Iterator[tuple[int, int]]:
    word = words[index]
    for marker, distance in program.operands:
        place = index + distance if distance > 0 else len(words) + distance
        if word == marker and index < place < len(words) and not words[place].startswith("-"):
            yield place, 0
    if program.login and (user := re.match(r"\w+/", word)):
        yield index, user.end()
    if not word.startswith("-"):
        return
    for flag in (*program.flags, *program.attached, *program.pairs):
        end = _end_of_flag(word, flag, program.switches)
        if not end:
            continue
        place, start = (index, end) if end < len(word) else (index + 1, 0)
        if place == len(words) or (place > index and (flag in program.attached or words[place].startswith("-"))):
            continue
        if flag not in program.pairs:
            yield place, start
        elif (separator := words[place].find(program.separator, start)) >= 0:
            # An API key is often given as the user, with no password.
            yield place, start if separator == len(words[place]) - 1 else separator + 1


def _end_of_flag(word: str, flag: str, switches: str) -> int:
    """The offset past `flag` in `word`, or 0 if the word is another flag."""
    if word == flag:
        return len(flag)
    if word.startswith(flag + "="):
        return len(flag) + 1
    if len(flag) > 2 or word.startswith(("-key", "-kdf")):  # OpenSSL's long flags have one dash
        return 0
    rest = word[1:].lstrip(switches)
    return len(word) - len(rest) + 1 if rest.startswith(flag[1]) else 0
