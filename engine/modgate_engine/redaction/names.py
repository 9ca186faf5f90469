"""Which names hold a secret, and which values could be one."""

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
    "|scanning|scan|list|pattern|regex|label|error|namespace|algorithm"
)
_SWITCH_WORDS = frozenset({"no", "ask", "with", "without", "use", "show", "skip", "prompt", "is", "has", "print"})
_CURSOR_WORDS = frozenset({"page", "next", "continuation", "pagination", "starting", "max", "eos", "bos", "pad"})

_NO_SECRET = re.compile(
    r"""
      (?i:true|false|yes|no|on|off|none|null|nil|undefined|[01-]|\*+|)\Z | (?i:bearer|basic|token)(?:\Z|[ ]\$)
    | \$(?:env:)?[A-Za-z_]\w*(?:\Z|[/:$]) | \$[0-9@*]\Z | \$[({] | ` | \{\{ | %\w+%\Z | <[\w -]+>\Z
    | @?(?:~|\.\.?)/ | @?/(?:[a-z][a-z0-9_.-]*|Users|Library|Volumes)/ | /(?:tmp|etc|root|home|app|)\Z
    | (?:op|vault|file):// | (?:env|file|fd):[\w/.~] | \[redacted[]:]
    """,
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change.?(me|this|it)|replace|your|redacted|x{5}|\*{3}|\.{3}|0{8}"
    r"|1234567|abcdefg|password|secret|[<>{}]"
)
_LIKE_CODE = re.compile(r"[\s()\[\]\\]|://|Private|Public|Token|Credential|Auth|Key\b|(?i:_key|_token)")


def is_secret_name(name: str) -> bool:
    """Whether a variable, key, header or flag of this name holds a secret."""
    return len(name) <= GLANCE and _is_secret_name(name)


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[0] in _SWITCH_WORDS or name == "PWD":
        return False
    if name.startswith("-p") and not name.startswith(("-pass", "-pw", "-proxy")):  # a value, as in `-pMyPassword`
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


def could_be_secret(value: str) -> bool:
    """False for what only points at a secret, such as `$TOKEN` or a path, and for switches such as `true`."""
    return not _NO_SECRET.match(value, 0, GLANCE)


def is_placeholder(value: str) -> bool:
    """Whether a value is the kind that documentation and templates hold."""
    return bool(_PLACEHOLDER.search(value, 0, GLANCE))


def looks_generated(value: str) -> bool:
    """Whether a value mixes letters and digits as keys do, and as words, identifiers and expressions do not."""
    head = value[:GLANCE]
    if len(head) < 8 or not could_be_secret(head) or is_placeholder(head) or _LIKE_CODE.search(head):
        return False
    return len(re.findall(r"[A-Za-z][0-9]|[0-9][A-Za-z]", head)) >= 3
