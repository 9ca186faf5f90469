"""Where secrets stand in text. `SUSPECTED` serves the record, and `CERTAIN` serves text that is still worked with."""

import re
from functools import partial

from modgate_engine.redaction import programs
from modgate_engine.redaction.names import GLANCE, NAME_HINT
from modgate_engine.redaction.readers import (
    Accept,
    command_lines,
    last_group,
    named_group,
    named_values,
    url_passwords,
)
from modgate_engine.redaction.scanner import Detector, Scanner
from modgate_engine.redaction.tokens import PRIVATE_KEY, TOKENS, WEBHOOKS
from modgate_engine.redaction.values import could_be_secret, is_placeholder, looks_chosen, looks_generated

# The second part of the token that the documentation of nearly every JWT library shows: {"sub":"1234567890"
_SAMPLE_JWT = "." + "eyJzdWIiOiIxMjM0NTY3ODkw"
_TASK_NAME = re.compile(r"(?:reset|change|update|set|get|show|generate|hash|check|rotate|main|master)\b|[/=:]")


def _is_real_token(value: str) -> bool:
    """A long token holds a short word such as `fake` by chance now and then, so such a word must stand apart."""
    if len(set(value[:GLANCE])) <= 8 or _SAMPLE_JWT in value:
        return False
    return not is_placeholder(re.sub(r"(?i)(?<=[a-z0-9])(?:fake|your)", "", value[:GLANCE]))


def _is_real_password(value: str) -> bool:
    """False for a plain word or a format field, as in `postgres://app:postgres@db` and `%s:%s@`."""
    plain = re.search(r"^[a-z_]+$|%[s(]|[][<>{}]", value)
    return looks_generated(value) or (
        len(value) > 5 and could_be_secret(value) and not (is_placeholder(value) or plain)
    )


def _is_no_task(value: str) -> bool:
    """False for the second half of `password:reset`."""
    return could_be_secret(value) and not _TASK_NAME.match(value)


def _is_key(value: str) -> bool:
    """Digests and ids are in one letter case, and rules may need to see them."""
    return looks_generated(value) and value not in (value.lower(), value.upper())


def _shapes(accept: Accept) -> list[Detector]:
    read = partial(last_group, accept)
    return [
        *(Detector(kind, rf"(?:\b|_|\\[nt]|%[0-9A-F]{{2}})({shape})", read) for kind, shape in TOKENS.items()),
        *(Detector(kind, shape, read) for kind, shape in WEBHOOKS.items()),
        Detector("private-key", PRIVATE_KEY, partial(last_group, lambda body: len(body) > 40)),
    ]


_NAME = rf"[\w.-]*{NAME_HINT}[\w.-]*"
_QUOTE = r"""\\?["']?"""
_ASSIGNMENT = (
    rf"""({_NAME})(?:\\?["']\]?)?(?:[ \t]*(?:=>|:=|={{1,3}})[ \t]*|:[ \t]*(?i:string|str)[ \t]*=[ \t]*"""
    r"""|[ \t]*:[ \t]+|:-|:\\?["'])"""
)
_FLAG = rf"""(?:^|[\s'"])(--?{_NAME})(?:[ \t]+|["'], *)"""
_SETTING = rf"\b(?:set|config|ENV|setenv)[ \t]+(?:\S*/:)?({_NAME})[ \t]+"
_ELEMENT = rf"<({_NAME})>"
_NETRC = r"\blogin[ \t]+\S+\s+(password)[ \t]+"
# Kubernetes, ECS and .NET give a variable as two fields: in YAML, in JSON, in XML or as Go prints a map.
_LABEL = rf"(?:[nN]ame|[kK]ey){_QUOTE}[:=][ \t]*{_QUOTE}(?:[\w./:-]*[/:])?({_NAME}){_QUOTE}"
_NEXT_FIELD = r"(?:[\s,+>]|\\n|\n *\d+[\t?:|-]|\n[\w./-]+[:-]\d+[:-])+"
_OTHER_FIELD = rf"""(?:{_QUOTE}[tT]ype{_QUOTE}:[ \t]*{_QUOTE}\w+{_QUOTE}{_NEXT_FIELD})?"""
_VALUE_FIELD = rf"{_QUOTE}(?:Parameter)?[vV]alue{_QUOTE}[:=][ \t]*"
_PAIR = _LABEL + _NEXT_FIELD + _OTHER_FIELD + _VALUE_FIELD
_REVERSED_PAIR = rf"""(?:- |\{{\s*){_VALUE_FIELD}{_QUOTE}([^\s"'\\]+){_QUOTE}{_NEXT_FIELD}{_QUOTE}{_LABEL}"""
# In a settings file, and in what `env` and `ps` print, no character but a space ends a value.
_VARIABLE = rf"""(?:^|[\s:?+-])([A-Z0-9_]*{NAME_HINT.replace("?i:", "?:").upper()}[A-Z0-9_]*)=([^\s"']\S*)"""
_LINE = rf"""(?m)(?:^|[\s:?+])({_NAME})(?:=|: +| = )([^\s"']\S*[^\s,;]|[^\s"']\S{{14}}[,;])\r?$"""
_MYSQL = r"""\b(?:mysql|mariadb)[\w-]* (?:[^\n|;&]* )?-p([^\s"']\S*[^\s"'`,;])"""
_QUOTED_VARIABLE = rf'"({_NAME})=([^\s"]+)"'
_URL_PASSWORD = r"""://([^\s/:'"#]*):([^\s/'"]+)@"""
_AUTHORIZATION = r"""(?i)authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:[a-z][\w-]*[ \t]+)?([^\s'"\\]+)"""
_BEARER = r"\bBearer[ \t]+([\w.~+/=-]{8,})"
_ARGUMENT = r"""(?:'([^'\n]+)'|"([^"\n]+)"|([^\s'"|;&]+))"""
_STRING = r"""(?:\\"([^"\\\n]+)|\\'([^'\\\n]+)|'((?:[^'\s]|'')(?:[^'\n]|'')*)'|"([^"\s][^"\n]*)")"""
_IDENTIFIED = rf"(?i)\bidentified\s+(?:with\s+\w+\s+)?(?:by|as)\s+(?:password\s+)?{_STRING}"
_SQL_PASSWORD = rf"(?i)\bpassword(?:\s+for\s+\S+\s*=\s*|\s+E?|\s*\(\s*){_STRING}"
_ECHO = r"""\b(?:echo|printf)(?: +-\w+| +["']?%s[\\n]*["']?)* +"""
_STDIN_READER = rf"(?:sudo +)?(?:{programs.STDIN_READER})\b"
_COMMAND = rf"\b({'|'.join(programs.PROGRAMS)}|{programs.STORE})[ \t]"
_FIELD = r"""(?i:passw|passphrase|pwd|secret|token|api.?key|\botp\b|\bpin\b|cvv|cvc)[^\n"']{0,40}\\?["']"""
_TYPES = r"(?:fill|type|send_?[kK]eys|setValue|press_?[sS]equentially)"


def _suspects(pattern: str, accept: Accept = could_be_secret) -> Detector:
    return Detector("password", pattern, partial(last_group, accept))


def _suspects_value(pattern: str, accept: Accept = could_be_secret) -> Detector:
    return Detector("password", pattern, partial(named_values, accept))


SUSPECTED = Scanner(
    *_shapes(bool),
    Detector("password", _COMMAND, partial(command_lines, could_be_secret)),
    *map(_suspects_value, (_ASSIGNMENT, _FLAG, _SETTING, _ELEMENT, _NETRC, _PAIR)),
    _suspects_value(rf"(?i)\b(x-{_NAME}|api-?key|private-token):"),
    _suspects_value(r"""(?i)(?:^|[\s'"{,;=])(\w*(?:password|passwd|pwd)):""", _is_no_task),
    _suspects_value(rf"""(?:^|[\s'"{{,;=])({_NAME}):""", looks_chosen),
    _suspects(r"""(?:^|[\s;&(])(?i:key|k|tok)=["']?([^\s"';&|]+)""", looks_generated),
    _suspects(r"""(?:^|[\s;&(])\w+=["']?([A-Za-z0-9+]{16,}={0,2})(?:["'\s;&]|$)""", _is_key),
    Detector("password", _URL_PASSWORD, partial(url_passwords, could_be_secret)),
    *map(_suspects, (_AUTHORIZATION, _BEARER, _IDENTIFIED, _SQL_PASSWORD)),
    _suspects(r"""://[\w.-]+:([A-Za-z+][\w+=]*/[\w+/=]*)@[\w.-]+[:/]"""),
    _suspects(r"https?://([\w-]{20,}):?@"),
    _suspects(r"[?&](?:key|code|appid|[\w-]*[Ss]ignature)=([^\s&#'\"]{16,})"),
    _suspects(r"[?&]key=([^\s&#'\"]+)", looks_chosen),
    _suspects(r"""(?i)\bcookie:[ \t]*([^\s=]+=[^\s'";]*(?:; ?[^\s=]+=[^\s'";]*)*)"""),
    _suspects(r"(?i)\bidentified\s+by\s+([\w#$]+)"),
    _suspects(rf"(?i)\b\w*(?:auth\w*|login)\s*[=(]\s*\(?{_ARGUMENT}\s*,\s*{_STRING}\s*\)"),
    _suspects(rf"{_ECHO}{_ARGUMENT} *\|(?: *(?:base64|tr)\b[^|;&\n]*\|)? *{_STDIN_READER}"),
    _suspects(rf"""{_ECHO}["']?[\w.@-]*:([^\s'"|/][^\s'"|]*)["']? *\| *(?:openssl +(?:enc +-)?)?base64\b"""),
    _suspects(r"""\bbase64[^\n|;&<]*<<< *["']?[\w.@-]*:([^\s'"|)]+)"""),
    _suspects(rf"(?:\b|\s)(?:{programs.STDIN_READER})[^\n|;&<]*<<< *{_ARGUMENT}"),
    _suspects(r"\bchpasswd[^\n|;&<]*<<[^\n<]*\n((?:[\w.-]+:[^\n]*\n)*[\w.-]+:[^\n]*)"),
    _suspects(rf"""{_TYPES}[( ]\s*[^\n,]{{0,40}}{_FIELD}[\]"']*[, ]\s*{_STRING}"""),
    _suspects(rf"""{_FIELD}[\]"' }})]*\)\s*\.{_TYPES}\(\s*{_STRING}"""),
    _suspects(r"(?i)\b(?:password|passphrase) is:? +(\S+[^\s.,])", looks_chosen),
)

CERTAIN = Scanner(
    *_shapes(_is_real_token),
    Detector("url-password", _URL_PASSWORD, partial(url_passwords, _is_real_password)),
    *(Detector("authorization", each, partial(last_group, looks_generated)) for each in (_AUTHORIZATION, _BEARER)),
    *(
        Detector("assigned-secret", each, partial(named_values, looks_generated))
        for each in (_ASSIGNMENT, _SETTING, _ELEMENT, _NETRC)
    ),
    Detector("assigned-secret", _LINE, partial(named_group, looks_generated)),
    *(
        Detector("assigned-secret", each, partial(named_group, looks_chosen))
        for each in (_VARIABLE, _QUOTED_VARIABLE, rf"""(?m){_PAIR}([^\s"'\\]\S*)\r?$""")
    ),
    Detector("assigned-secret", _PAIR, partial(named_values, looks_chosen)),
    Detector("assigned-secret", _REVERSED_PAIR, partial(named_group, looks_chosen, name=2, value=1)),
    Detector("password", _COMMAND, partial(command_lines, looks_chosen)),
    Detector("password", _FLAG, partial(named_values, looks_chosen)),
    Detector("password", rf"""\s(--?{_NAME})(?:=| +)([^\s"'-]\S*[^\s"'`,;])""", partial(named_group, looks_chosen)),
    Detector("password", _MYSQL, partial(last_group, looks_chosen)),
    *(Detector("password", each, partial(last_group, looks_generated)) for each in (_IDENTIFIED, _SQL_PASSWORD)),
    Detector("password", r"(?i)\bpassword(?: is:?)? +([^\s\"'`]\S+[^\s.,])", partial(last_group, _is_key)),
)
