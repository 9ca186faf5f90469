"""Whether a command with no row prints a credential, going by its flags and its subcommand."""

import re
from itertools import takewhile

from modgate_engine.facts.model import Command
from modgate_engine.facts.names import words_of
from modgate_engine.facts.programs.table import find_program
from modgate_engine.facts.vocabulary import Vocabulary
from modgate_engine.redaction.names import NAME_HINT, is_secret_name

_HINT = re.compile(rf"{NAME_HINT}|(?i:reveal|mask|redact|sensitive|string|seed|mnemonic|kubeconfig|plaintext)")
_UNHIDES = re.compile(
    r"(?:d?show|reveal|print|expose|display|include|unmask|decode) ?(?:\w+ )?"
    r"(?:secrets?|token|passwords?|credentials?|sensitive|(?:private|api|secret) keys?)(?: values?)?"
    r"|reveal|unmask(?:ed)?|unredacted|no (?:mask|redact)\w*"
)
_CREDENTIAL = (
    r"(?:token|password|passphrase|credentials?|creds|connection string|kubeconfig|mnemonic|apikey|seed phrase"
    r"|oauth tokens|(?:private|api|access|secret|master|admin|signing|stream) key|key string"
    r"|(?:client|signing|webhook) secret)"
)
_GETS = frozenset({"get", "show", "print", "view", "reveal", "display", "export", "dump", "retrieve", "lookup"})
_MAKES = frozenset({"create", "generate", "issue", "mint"})
_BEFORE_ONE = frozenset({"auth", "oauth", "iam", "account", "session", "wallet", "admin", "api", "access"})
_ENDS_IN_ONE = re.compile(rf"(?:^| ){_CREDENTIAL}$")
_IS_GOT = re.compile(
    rf"(?:^| )(?:{_CREDENTIAL} (?:{'|'.join(_GETS)})|secrets (?:print|reveal|dump)|export private"
    r"|(?:print|reveal|dump|show) (?:\w+ )?(?:secrets|passwords|credentials))(?: |$)"
)
_IS_MADE = re.compile(
    rf"(?:^| )(?:(?:tokens?|(?:api|access) keys?) (?:{'|'.join(_MAKES)})"
    rf"|(?:{'|'.join(_MAKES)}) (?:(?:db |o?auth |access |api |admin )+token|(?:api|access) key)"
    r"|account generate token)(?: |$)"
)
# These store a credential, or are about one, without showing it.
_KEEPS_IT = re.compile(
    r"\b(?:get credentials|random|login|log ?out|config(?:ure)?|setup|init|use|save|store|forgot|hash|no)\b"
)
_SETTINGS = re.compile(r"\b(?:config|variables?|vars?|env|settings?|options?|param(?:eter)?|kv)\b")
_SUBCOMMAND = re.compile(r"[A-Za-z][\w:-]*")
_MOST_OPERANDS = 5


def prints_credential(command: Command, vocabulary: Vocabulary) -> bool:
    if not _HINT.search(" ".join([command.name, *command.args[:16]])[:1000]) or command.starts_another:
        return False
    kind = vocabulary.programs.get(command.name.lower(), "")
    operands = [command.args[position] for position in command.operands[:_MOST_OPERANDS]]
    if kind == "plain":
        return command.name == "launchctl" and _gets_secret_setting(operands)
    if _gets_secret_setting(operands) or any(_unhides(word) for word in command.args[:16]):
        return True
    if "--show-tokens" in command.args and "list" in operands:  # Elsewhere they are a lexer's.
        return True
    return not kind and not command.is_followed and _names_a_credential(command, vocabulary)


def _unhides(word: str) -> bool:
    flag, _, value = word.partition("=")
    return flag.startswith("-") and value != "false" and bool(_UNHIDES.fullmatch(" ".join(words_of(flag))))


def _gets_secret_setting(operands: list[str]) -> bool:
    """As in `config get DB_PASSWORD` and `output -raw db_password`."""
    for count, operand in enumerate(operands):
        words = [word for before in operands[:count] for word in words_of(before)]
        is_got = words[-1:] in (["getenv"], ["output"]) or (
            not _GETS.isdisjoint(words) and _SETTINGS.search(" ".join(words))
        )
        if is_got and not re.search("=|-auth$", operand) and is_secret_name(operand.rpartition("/")[2]):
            return True
    return False


def _names_a_credential(command: Command, vocabulary: Vocabulary) -> bool:
    """As in `auth token`, `kubeconfig show` and `tokens create`."""
    is_script = "." in command.name or "/" in command.spelled
    words = list(words_of(command.name.partition(".")[0])) if is_script else []
    subcommands = _subcommands(command)
    for operand, following in zip(subcommands, [*subcommands[1:], ""], strict=False):
        words += words_of(operand)
        said, verbs = " ".join(words), {word for word in words if vocabulary.verbs.of((word,))}
        if _KEEPS_IT.search(said) or not verbs <= _GETS | _MAKES:
            return False
        if _IS_GOT.search(said) or (not is_script and _IS_MADE.search(said)):
            return True
        # A single word may be a thing's name, as in `repo view token`, or a group, as in `token revoke`.
        if len(words_of(operand)) == 1 and (following or (len(words) > 1 and words[-2] not in _BEFORE_ONE)):
            continue
        is_last = not any(vocabulary.verbs.of((word,)) for word in words_of(following)[:1])
        if is_last and _ENDS_IN_ONE.search(said) and verbs.isdisjoint(_MAKES):
            return not is_script or bool(verbs)
    return is_script and bool(_IS_GOT.search(" ".join(words)))


def _subcommands(command: Command) -> list[str]:
    """The plain words at the start. Without a row, it is not known where flags end."""
    has_a_row = bool(find_program(command.name).options)
    words = [command.args[position] for position in command.operands] if has_a_row else command.args
    return list(takewhile(_SUBCOMMAND.fullmatch, words[:_MOST_OPERANDS]))
