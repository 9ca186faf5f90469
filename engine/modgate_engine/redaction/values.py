"""Which values could be a secret, and which surely are one."""

import re
from itertools import pairwise

from modgate_engine.redaction.names import GLANCE

_SHOUTED_VARIABLE = r"\$(?:env:)?[A-Z_][A-Z0-9_]*(?:\Z|[/:$])|\$[0-9@*]\Z|\$[({]"
_VARIABLE = re.compile(r"\$(?:env:)?([A-Za-z_]\w*)(?:\Z|[/:$])")
_NO_SECRET = re.compile(
    rf"""
      (?i:true|false|yes|no|on|off|none|null|nil|undefined|[01-]|\*+|)\Z | (?i:bearer|basic|token)(?:\Z|[ ]\$)
    | {_SHOUTED_VARIABLE} | `[a-z]+[ `] | `\Z | \{{\{{ | %\w+%\Z | <[\w -]+>\Z
    | @?(?:~|\.\.?)/ | @?/(?:[a-z][a-z0-9_.-]*|Users|Library|Volumes)/ | /(?:tmp|etc|root|home|app|)\Z
    | (?:op|vault|file):// | (?:env|file|fd):[\w/.~] | \[redacted(?:[]:]|\Z)
    """,
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"(?i)example|sample|dummy|fake|placeholder|change.?(me|this|it)|replace|your|redacted|x{5}|\*{3}|\.{3}|…|0{8}"
    r"|1234567|abcdefg|password|secret|<[a-z_ -]{3,}>|\{[a-z_.]{3,}[}\[(!:]|\{\{ |\$\{\w+[}:]"
)
# Keys that are made to be published, password hashes, ciphertext, checksums and addresses.
_PUBLIC = re.compile(
    r"pk[_.-](?:live|test|eyJ)|phc_|0x[0-9a-fA-F]{40}\Z|\$(?:2[aby]|argon2\w*|[156y]|apr1)\$|pbkdf2|sha\d+[:-]|ENC[\[(]"
    r"|ssh-(?:rsa|ed25519)|arn:|\w+://|[\w.+-]+@[a-z0-9-]+\.[a-z.]+\Z|\d{4}-\d\d-\d\d"
)
_EXPRESSION = re.compile(
    r"""[&*!]?[a-z_][a-z0-9_.]{4,}[(\[<] | [a-z]{3,}\[.*\],?\Z | r['"] | [A-Za-z_][A-Za-z_.]{4,}\((?:.*\)[,;]?)?\Z
    | .*\\[dswbxu].*\\[dswbxu] | .*\[\^?[aA0]-[zZ9f] | .*(?:a-z|0-9)\] | .*\(\?[:P] | .*%\(\w+\)""",
    re.VERBOSE,
)
_WORD = re.compile(r"[A-Za-z][a-z]{3,}")
_CHOSEN = re.compile(r"[A-Za-z].*[0-9!@#]|[0-9].*[A-Za-z]|^[A-Za-z]{16,}$")
_HEX = re.compile(r"[0-9a-fA-F]{16,}|[0-9]{12,}")

# The letters that commonly follow each letter. These pairs make up 99% of those in the words of Python's own library.
_FOLLOWERS = (
    "a:bcdfgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:adeilorstuy e:abcdefgiklmnopqrstvwxy f:aefilorstu "
    "g:aehilnorstu h:aeiortu i:abcdefgklmnoprstvxz j:eou k:aeilnsw l:abdefilnopstuy m:abdeilmopstu "
    "n:acdefgiklnopstuvy o:abcdefgiklmnoprstuvw p:acdeiloprstuy q:u r:acdefgiklmnoprstuvwy s:aceghiklmnoprstuwy "
    "t:acdefhilmnoprstuwy u:abcdefgilmnprst v:aeio w:adehinors x:aceipt y:eimnopst z:ei"
)
_COMMON_PAIRS = frozenset(row[0] + letter for row in _FOLLOWERS.split() for letter in row[2:])
_SEPARATORS = "_-./:"


def could_be_secret(value: str, *, literal: bool = False) -> bool:
    """False for what only points at a secret, such as `$TOKEN` or a path, and for switches such as `true`.

    A `literal` value is one that no shell expands, so `$ecret` is then a password and not a variable.
    """
    if _NO_SECRET.match(value, 0, GLANCE):
        return False
    variable = None if literal else _VARIABLE.match(value, 0, GLANCE)
    return not variable or _is_random(variable[1])


def is_placeholder(value: str) -> bool:
    """Whether a value is the kind that documentation and templates hold."""
    return bool(_PLACEHOLDER.search(value, 0, GLANCE))


def looks_generated(value: str) -> bool:
    """Whether a value reads as random characters, as keys do and as words, identifiers and expressions do not."""
    head = value[:GLANCE]
    return _may_be_real(head) and _is_random(head)


def looks_chosen(value: str) -> bool:
    """Whether a value is generated, or is a password that a person would choose, such as `Winter2031!`."""
    head = value[:GLANCE]
    return _may_be_real(head) and (_is_random(head) or bool(_CHOSEN.search(head)))


def _may_be_real(value: str) -> bool:
    if len(value) < 8 or len(set(value)) < 5 or not could_be_secret(value) or is_placeholder(value):
        return False
    return not (re.search(r"\s", value) or _PUBLIC.match(value) or _EXPRESSION.match(value))


def _is_random(value: str) -> bool:
    if not value.isascii():
        return False
    if _HEX.fullmatch(value):
        return True
    words = (word for word in _WORD.findall(value) if not any(_surprise(*pair) for pair in pairwise(word)))
    if sum(map(len, words)) >= len(value) * 0.55:
        return False
    return sum(_surprise(*pair) for pair in pairwise(value)) >= max(2.6, len(value) / 5)


def _surprise(first: str, second: str) -> float:
    """How unusual two neighbouring characters would be in a name that a person wrote, from 0 to 1."""
    if first.isalpha() and second.isalpha():
        if first.islower() and second.isupper():
            return 0.5
        return 0 if (first + second).lower() in _COMMON_PAIRS else 1
    if first.isalnum() and second.isalnum():
        return 0.15 if first.isdigit() and second.isdigit() else 0.7
    return 0 if second.isalnum() or second in _SEPARATORS else 1
