"""Which names hold a secret. Redaction, masking and the facts all ask here."""

import re
from functools import lru_cache

# Longer names are not names, and a value shows within this many characters what it is.
GLANCE = 256

# Every secret name holds one of these, so the scanner looks at no other.
NAME_HINT = r"(?i:pass|pw|secret|token|key|auth|cred|cookie|sig|sess|jwt|bearer|psk|pat)"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"""
      .*(password|passwd|passphrase|passcode|secret|token|apikey|accesskey|secretkey|privatekey|authkey)
    | (ssh|db|pg|store|key|require|root|admin|user|smtp|ftp|mysql|bind|srcstore|deststore)pass
    | (db|root|bind|admin|user)pwd? | masterauth | authorization | phpsessid | jsessionid | sessionid
    """,
    re.VERBOSE,
)
# Too common as a first word (`pass_rate`, `auth_host`) to count anywhere but last.
_SECRET_LAST_WORD = re.compile(r"pass|pwd?|auth|credentials?|creds|cookie|jwt|bearer|psk|pat|sig")
_KIND_OF_KEY = re.compile(
    "api|access|secret|private|priv|signing|encryption|master|account|shared|license|licence|auth|app|application"
    "|client|subscription|session|service|role|admin|deploy|consumer|hmac|jwt|storage"
)
_LOOK_UP_KEY = re.compile("primary|foreign|sort|partition|hash|range|cache|object|s|public|pub|project|issue|state|ssh")
# A name with one of these after the secret word says something about the secret: `TOKEN_FILE`, `password_length`.
_ABOUT = re.compile(
    "file|filename|path|dir|directory|folder|name|id|arn|ref|url|uri|endpoint|host|port|type|kind|format|mode|method"
    "|len|length|size|count|limit|max|min|budget|usage|ttl|expiry|expires|expiration|timeout|lifetime|age|duration"
    "|stdin|fd|env|var|command|cmd|helper|program|provider|manager|store|backend|engine|source|header|field|prefix"
    "|policy|required|enabled|disabled|authentication|encryption|reset|prompt|version|index|region|scope|user|username"
    "|scanning|scan|list|pattern|regex|label|error|namespace|algorithm|address|symbol|checksum|fingerprint|digest"
    "|days|hours|minutes|seconds|ms|at|issuer|audience|rounds|domain|interval|attempts|sock|socket|alias"
)
_PUBLIC_WORDS = frozenset({"public", "publishable"})
_NOT_SECRET = frozenset({"PWD", "GOOGLE_APPLICATION_CREDENTIALS"})
_ADDRESS_WITH_LOGIN = re.compile(
    r"(?:^|_)(?:(?:database|db|postgres|postgresql|pg|mysql|mongo|mongodb|amqp|webhook)_ur[li]|dsn|connection_string)$"
)
_SOUGHT = re.compile(r"(?i)key|token|secret|pass|pwd|cred|auth|aws(?!_?[a-z])|api(?!_?[a-z])|stripe|database|private")
_SWITCH_WORDS = frozenset({"no", "ask", "with", "without", "use", "show", "skip", "prompt", "is", "has", "print"})
_CURSOR_WORDS = frozenset({"page", "next", "continuation", "pagination", "starting", "max", "eos", "bos", "pad"})


def words_of(name: str) -> list[str]:
    """The lower-case words of a name in any style, such as `dbPassword` or `DB_PASSWORD`."""
    return [word.lower() for word in _WORD.findall(name, 0, GLANCE)]


def is_secret_name(name: str) -> bool:
    """Whether the whole value of a variable, key, header or flag of this name is a secret."""
    return len(name) <= GLANCE and _is_secret_name(name)


def may_hold_secret(name: str) -> bool:
    """Also true for an address that usually has a password in it, such as `DATABASE_URL`."""
    return is_secret_name(name) or bool(_ADDRESS_WITH_LOGIN.search("_".join(words_of(name))))


def seeks_secrets(pattern: str) -> bool:
    """Whether a search for this pattern among names and values is likely to turn up a secret."""
    names = re.findall(r"\w+", pattern[:GLANCE])
    return any(may_hold_secret(name) or (_SOUGHT.search(name) and not _is_about_a_secret(name)) for name in names)


def is_secret_variable(name: str) -> bool:
    """As `may_hold_secret`, where `*` is the whole environment and `*TEXT*` is what a search keeps of it."""
    return name == "*" or (seeks_secrets(name) if name.startswith("*") else may_hold_secret(name))


def _is_about_a_secret(name: str) -> bool:
    words = words_of(name)
    return len(words) > 1 and bool(_ABOUT.fullmatch(words[-1]))


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = words_of(name)
    if not words or words[0] in _SWITCH_WORDS or name in _NOT_SECRET:
        return False
    if name.startswith("-p") and not name.startswith(("-pass", "-pw", "-proxy")):  # a value, as in `-pMyPassword`
        return False
    if _PUBLIC_WORDS.intersection(words) and words[-1] in ("key", "token"):
        return False
    for index in reversed(range(len(words))):
        word, before = words[index], words[index - 1] if index else ""
        if _ABOUT.fullmatch(word):
            return False
        if _SECRET_WORD.fullmatch(word):
            return before not in _CURSOR_WORDS
        if word == "key" and _KIND_OF_KEY.fullmatch(before):
            return True
        if name.endswith("_KEY") and name.isupper():  # an environment variable, such as `SENTRY_KEY`
            return not _LOOK_UP_KEY.fullmatch(before)
        if index == len(words) - 1 and _SECRET_LAST_WORD.fullmatch(word):
            return True
    return False
