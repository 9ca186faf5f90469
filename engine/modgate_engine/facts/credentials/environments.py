"""Commands that print the environment of something else, such as a container, with the secrets in it."""

import re
from collections.abc import Iterator
from itertools import takewhile

from modgate_engine.facts.credentials.excerpts import is_search
from modgate_engine.facts.model import Command, Credential, Variable
from modgate_engine.facts.trace import Trace
from modgate_engine.redaction.names import seeks_secrets
from modgate_engine.redaction.settings import lines_of, secret_names

_ENGINE = r"(?:docker|podman|nerdctl|finch)"
_PRINTS_ENVIRONMENT = re.compile(
    rf"""(?: {_ENGINE}\ (?:(?:container|service)\ )?inspect(?!.*--type[=\ ](?!container))
    | ps\ (?:[acfjluwx]*e[acfjluwx]*|-[a-z]*E[a-z]*) | (?:systemctl(?:\ --user)?|tmux)\ show-environment$
    | launchctl\ export | netlify\ env:list\ --(?:plain|json)
    | systemctl(?:\ --user)?\ show\ .*\bEnvironment | (?:kubectl|oc)\ .*jsonpath=.*\.env\}}
    | pm2\ (?:env|prettylist) | cf\ env | dokku\ config(?::show|:export)? | railway\ variables(?!.*--set)
    | (?:kubectl|oc)\ set\ env\ .*--list | az\ (?:webapp|functionapp)\ config\ (?:appsettings|connection-string)\ list
    | aws\ lambda\ get-function\S*\ .*--query[=\ ]\S*Environment(?:\.Variables)? )(?:\ |$)""",
    re.VERBOSE,
)
_PRINTS_COMPOSE_FILE = re.compile(rf"{_ENGINE}[ -]compose(?: -\S+(?: [^ -]\S*)?)* (?:config|convert)(?: |$)")
_WITHOUT_VALUES = re.compile(r"-q|--(?:quiet|services|volumes|profiles|images|networks|hash|no-interpolate|variables)")
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_SELECTORS = ("jq", "gojq", "jaq", "yq")
# A template or a filter reaches the variables if it names them, or takes the whole of what holds them.
_REACHES_VARIABLES = re.compile(
    r"(?i)\benv|\.(?:config|spec|services)\b(?!\.)|^json$|\{\{ *(?:json +)?\. *\}\}|^\.(?:\[\d*\])?$|^$"
)


def environments_read(trace: Trace) -> Iterator[Credential]:
    """Adds a read of the whole environment to the trace. Compose shows the project's own, which can be looked at."""
    for number, command in enumerate(trace.commands):
        if not command.to:
            continue
        spelled = " ".join([command.name, *command.args[:16]])[:500]
        is_compose = _PRINTS_COMPOSE_FILE.match(spelled) and not any(map(_WITHOUT_VALUES.match, command.args))
        if not (is_compose or _PRINTS_ENVIRONMENT.match(spelled)) or "--help" in command.args:
            continue
        filters = takewhile(lambda later: later.stdin, trace.commands[number + 1 : number + 5])
        if _leaves_variables_out(command) or any(map(_drops_variables, filters)):
            continue
        if is_compose:
            yield from _through_compose(command, trace)
        else:
            trace.variables.append(Variable("*", "read", to=set(command.to) - {"file"}))


def _leaves_variables_out(command: Command) -> bool:
    templates = [word.removeprefix("--format=") for word in command.args if "{{" in word]
    if queries := [after for flag, after in zip(command.args, command.args[1:], strict=False) if flag == "--query"]:
        return not any(re.search("(?i)value|environment", query) for query in queries)
    return bool(templates) and not any(map(_REACHES_VARIABLES.search, templates))


def _drops_variables(command: Command) -> bool:
    flags = {flag.name: flag.value for flag in command.flags}
    wanted = " ".join(command.args[position] for position in command.operands[:1]) or flags.get("--regexp") or ""
    if command.name in _SELECTORS:
        return not _REACHES_VARIABLES.search(wanted) or bool(re.search(r"\b(?:keys|length)$", wanted))
    if is_search(command.name):
        return not ("--invert-match" in flags or seeks_secrets(wanted) or re.search(r"(?i)\benv|^\W*$", wanted))
    return command.name.startswith("python") and "-c" in command.args and "Env" not in " ".join(command.args)


def _through_compose(command: Command, trace: Trace) -> Iterator[Credential]:
    named = [after for flag, after in zip(command.args, command.args[1:], strict=False) if flag in ("-f", "--file")]
    text = "\n".join(trace.workspace.read(f"{command.folder}/{name}") or "" for name in named or _COMPOSE_FILES)
    path = f"{command.folder}/.env"
    settings = trace.workspace.read(path) or ""
    takes_all = "env_file" in text and ".env" in text and any(line.is_secret for line in lines_of(settings))
    if takes_all or secret_names(settings) & set(re.findall(r"\$\{?(\w+)", text)):
        yield from (Credential("assigned-secret", sink, path) for sink in sorted(command.to & {"output", "network"}))
