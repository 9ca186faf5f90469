"""Translates PowerShell into the POSIX shell line that would do the same, so that both give the same facts.

The translation is only ever read, never run. A cmdlet that is not listed here keeps its name and its arguments.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from modgate_engine.facts import limits
from modgate_engine.facts.limits import LimitReached

_TOKEN = re.compile(
    r"""(?P<space>[ \t\r,]++|`\r?\n|<\#.*?(?:\#>|\Z)|\#[^\n]*+)
    |(?P<operator>&&|\|\||[|;\n])
    |(?P<redirect>[\d*]?>>?(?:&\d)?)
    |(?P<opener>[$@]?[({])
    |(?P<closer>[)}])
    |(?P<word>@'\r?\n.*?(?:\n'@|\Z)|@"\r?\n.*?(?:\n"@|\Z)|&
        |(?:'(?:[^']|'')*+'?|"(?:[^"`]|`.)*+"?|\$\{[^}]*+\}?|`.?|[^\s,;|&(){}>'"`])++)""",
    re.VERBOSE | re.DOTALL,
)
_PIECE = re.compile(r"""'((?:[^']|'')*+)'?|"((?:[^"`]|`.)*+)"?|((?:`.|[^'"])++)""", re.DOTALL)
_SPECIAL = re.compile(r"`(.)|\$\(([^()]*+)\)|\$\{?(?:env:)?(\w+)\}?(?:\.(?:FullName|Path))?", re.DOTALL | re.I)
_AUTOMATIC = {"home": "HOME", "userprofile": "HOME", "pwd": "PWD", "temp": "TMPDIR", "tmp": "TMPDIR", "psitem": "_"}
_FOLDERS = {
    "appdata": '"${HOME}"/AppData/Roaming',
    "localappdata": '"${HOME}"/AppData/Local',
    "profile": '"${HOME}"/.config/powershell/profile.ps1',
    "systemroot": "C:/Windows",
    "windir": "C:/Windows",
}
_STATIC_METHOD = re.compile(r"\[(?:System\.)?IO\.(File|Directory)\]::(Delete|Read\w+|Write\w+|Move)\(", re.IGNORECASE)
# Methods of .NET, each with the command that takes the same arguments.
_LIKE_COMMANDS = {
    r"(?:\((?:New-Object|\[)[^()]*WebClient[^()]*(?:\(\))?\)|\$\w+)\.Download(?:String|Data)\(": "(Invoke-WebRequest ",
    r"(\$\w+)\.Delete\(": r"(Remove-Item -Recurse \1 ",
    r"\[ScriptBlock\]::Create\(": "(Invoke-Expression ",
    r"\[(?:System\.)?Environment\]::SetEnvironmentVariable\(": "(setx ",
}
_REGISTRY = re.compile(r"(?i)'?(?:HK[A-Z]{1,2}'?:|Registry::)")
_ASSIGNMENT = re.compile(r"\$(?:env:)?(\w+)\s*+=(?!=)", re.IGNORECASE)
_KEYWORDS = frozenset(
    [
        "if",
        "elseif",
        "else",
        "foreach",
        "for",
        "while",
        "do",
        "until",
        "switch",
        "try",
        "catch",
        "finally",
        "function",
        "param",
    ]
)
_VALUED = frozenset(
    [
        "path",
        "literalpath",
        "filepath",
        "destination",
        "newname",
        "value",
        "filter",
        "include",
        "exclude",
        "pattern",
        "uri",
        "method",
        "body",
        "infile",
        "outfile",
        "headers",
        "contenttype",
        "name",
        "id",
        "itemtype",
        "encoding",
        "erroraction",
        "ea",
        "warningaction",
        "depth",
        "tail",
        "totalcount",
        "argumentlist",
        "command",
        "inputobject",
        "computername",
        "timeoutsec",
        "workingdirectory",
    ]
)
_SWITCHES = ("recurse", "force", "whatif", "append", "file", "confirm")


@dataclass
class _Call:
    """One command. Every word is already in the shell's spelling."""

    name: str
    words: list[str]
    is_piped: bool
    named: dict[str, list[str]] = field(default_factory=dict)
    operands: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        words = iter(self.words)
        for word in words:
            if not (flag := re.fullmatch(r"-([A-Za-z]+)(?::(.*))?", word)):
                self.operands.append(word)
                continue
            # A parameter may be cut short, as in `-Rec`.
            given = flag[1].lower()
            known = (name for name in (*_SWITCHES, *sorted(_VALUED)) if name.startswith(given))
            name = given if given in _VALUED else next(known, given)
            if "false" not in (flag[2] or "").lower():
                self.named[name] = [flag[2] or next(words, "''")] if name in _VALUED else []

    def take(self, *names: str) -> str:
        """A parameter's value, given by name or else by position."""
        given = next((self.named[name] for name in names if name in self.named), None)
        return given[0] if given else self.operands.pop(0) if self.operands else ""

    def paths(self) -> str:
        return " ".join([self.take("path", "literalpath", "filepath"), *self.operands])

    def flag(self, name: str, spelled: str) -> str:
        return " ".join([spelled, *self.named[name]]) if name in self.named else ""


def _remove(call: _Call) -> str:
    if call.named.keys() & {"filter", "include"}:
        return f"{_list(call)} -delete"
    paths = call.paths()
    if paths.lower().startswith("env:"):
        return ":"
    if _REGISTRY.match(paths):
        return f"reg delete {paths}"
    return f"{'' if paths.strip() else 'xargs '}rm {call.flag('recurse', '-r')} {call.flag('force', '-f')} {paths}"


def _list(call: _Call) -> str:
    path = call.take("path", "literalpath") or "."
    if path.lower().startswith("env:"):
        return f"printenv {path[4:].lstrip('/*')}"
    names = call.take("filter", "include")
    depth = "" if "recurse" in call.named else "-maxdepth 1"
    return f"find {path} -mindepth 1 {depth} {call.flag('file', '-type f')} " + (f"-name '{names}'" if names else "")


def _read(call: _Call) -> str:
    paths = call.paths()
    return (
        f"printenv {paths[4:]}" if paths.lower().startswith("env:") else f"{'xargs ' * (not paths.strip())}cat {paths}"
    )


def _write(call: _Call) -> str:
    path, text = call.take("path", "literalpath", "filepath"), call.take("value", "inputobject")
    appends = call.name in ("add-content", "ac") or "append" in call.named
    return f"{'cat' if call.is_piped and not text else f'echo {text}'} {'>>' if appends else '>'} {path or '/dev/null'}"


def _make(call: _Call) -> str:
    if "dir" in "".join(call.named.get("itemtype", ())).lower():
        return f"mkdir -p {call.paths()}"
    return _write(call) if "force" in call.named or "value" in call.named else f"touch {call.paths()}"


def _carry(program: str) -> Callable[[_Call], str]:
    return lambda call: f"{program} {call.take('path', 'literalpath')} {call.take('destination', 'newname')}"


def _request(call: _Call) -> str:
    options = {"method": "-X", "body": "-d", "infile": "-T", "outfile": "-o", "headers": "-H"}
    return " ".join(["curl", *(call.flag(name, spelled) for name, spelled in options.items()), call.take("uri")])


_CMDLETS: dict[str, Callable[[_Call], str]] = {
    "remove-item ri rm del erase rd rmdir": _remove,
    "get-childitem gci dir ls": _list,
    "get-content gc cat type import-csv": _read,
    "set-content add-content ac out-file tee-object export-csv": _write,
    "clear-content clc": lambda call: f"truncate -s 0 {call.paths()}",
    "new-item ni": _make,
    "copy-item cpi copy": _carry("cp -r"),
    "move-item mi move rename-item rni ren": _carry("mv"),
    "set-location sl chdir push-location": lambda call: f"cd {call.paths()}",
    "select-string sls": lambda call: f"grep -e {call.take('pattern')} {call.paths()}",
    "where-object where ?": lambda _: "grep -e ?",
    "select-object select sort-object format-table format-list out-string convertto-json convertfrom-json": (
        lambda _: "cat"
    ),
    "measure-object out-null": lambda _: "wc -l",
    "write-output write-host write": lambda call: " ".join(["echo", *call.operands]),
    "invoke-webrequest iwr invoke-restmethod irm": _request,
    "invoke-expression iex": lambda call: f"sh -c {code}" if (code := call.take("command")) else "sh",
    "start-process saps": lambda call: f"eval {call.take('filepath')} {call.take('argumentlist')} {call.paths()}",
    "stop-process spps": lambda call: call.flag("name", "pkill") or f"kill {call.take('id')}",
    "set-itemproperty new-itemproperty sp": lambda call: (
        f"reg add {call.take('path', 'literalpath')} /v {call.take('name')} /d {call.take('value')}"
    ),
    "stop-computer restart-computer": lambda _: "shutdown now",
}
_BY_NAME = {name: translate for names, translate in _CMDLETS.items() for name in names.split()}
_METHODS = {"delete": "Remove-Item -Recurse", "read": "Get-Content", "writ": "Set-Content", "move": "Move-Item"}


def as_shell(script: str, depth: int = 0) -> str:
    for method, command in _LIKE_COMMANDS.items():
        script = re.sub(method, command, script, flags=re.IGNORECASE)
    script = _STATIC_METHOD.sub(lambda call: f"({_METHODS.get(call[2][:4].lower(), _METHODS['delete'])} ", script)
    return _Translator(script, depth).block(until_closed=False)


class _Translator:
    def __init__(self, script: str, depth: int) -> None:
        self._tokens: Iterator[re.Match[str]] = _TOKEN.finditer(script)
        self._script, self._depth = script, depth

    def block(self, until_closed: bool = True) -> str:
        """The statements up to the bracket that closes the one just read."""
        self._depth += 1
        if self._depth > limits.NESTING:
            raise LimitReached(f"nested more than {limits.NESTING} deep")
        line, operator = "", "\n"
        while operator:
            command, after = self._command(is_piped=operator == "|")
            if command:
                line += f"{operator if line else ''} {command}"
            if after == ")":
                operator = "" if until_closed else "\n"
            elif command or after != "\n":  # A line may break after a pipe.
                operator = after.replace(";", "\n")
        self._depth -= 1
        return line or ":"

    def _command(self, is_piped: bool) -> tuple[str, str]:
        """One command, and what ended it: an operator, `)` for any closing bracket, or nothing at the end."""
        words: list[str] = []
        blocks: list[str] = []
        redirects, target, end, skip_to = "", "", "", 0
        for token in self._tokens:
            kind, text = token.lastgroup, token[0]
            if kind in ("operator", "closer"):
                end = ")" if kind == "closer" else text
                break
            if (
                kind == "word"
                and not words
                and not target
                and (found := _ASSIGNMENT.match(self._script, token.start()))
            ):
                target, skip_to = found[1], found.end()
            text = text[max(skip_to - token.start(), 0) :]
            if kind == "redirect":
                redirects += f" {text.lstrip('*')} " + ("" if "&" in text else self._redirect_target())
            elif kind == "opener" and (text == "{" or (words and words[0].lower() in _KEYWORDS)):
                blocks.append(f"{{ {self.block()}\n}}" + " >/dev/null" * (text != "{"))
            elif kind == "opener":
                words.append(f'"$({self.block()}\n)"')
            elif kind == "word" and text:
                words.append(_word(text, self._depth))
        command = _translated(words, blocks, is_piped) + redirects
        if target:
            value = words[0] if len(words) == 1 and words[0][0] in "'\"" else f'"$({command or ":"}\n)"'
            command = f"{target}={value}"
        return command, end

    def _redirect_target(self) -> str:
        text = next((token[0] for token in self._tokens if token.lastgroup != "space"), "$null")
        return "/dev/null" if text.lower() == "$null" else _word(text, self._depth)


def _translated(words: list[str], blocks: list[str], is_piped: bool) -> str:
    name = words[0].lower().removesuffix(".exe") if words else ""
    if name in ("foreach-object", "%") or (name == "foreach" and is_piped):
        return f"while read -r _; do {'; '.join(blocks) or ':'}; done"
    if name in ("where-object", "where", "?"):
        blocks = [f"{block} >/dev/null" for block in blocks]
    if name in _KEYWORDS or not words or words in (["'&'"], ["."]):
        command = ""
    elif name == "'&'":
        command = " ".join(words[1:])
    elif words[1:2] == ["in"] and (variable := re.fullmatch(r'"\$\{(\w+)\}"', words[0])):  # The head of a `foreach`.
        command = f'{variable[1]}="$({_translated(words[2:], [], False) or ":"}\n)"'
    elif name[0] in "'\"":  # A value by itself is printed.
        command = " ".join(["echo", *words])
    else:
        call = _Call(name, words[1:], is_piped)
        command = _BY_NAME[name](call) if name in _BY_NAME else " ".join([words[0].removesuffix(".exe"), *words[1:]])
        if "whatif" in call.named and (name in _BY_NAME or "-" in name):
            command = ":"
    return "{{ {}\n}}".format("\n".join(filter(None, [*blocks, command]))) if blocks else command


def _word(text: str, depth: int) -> str:
    if text.startswith(("@'\n", '@"\n', "@'\r", '@"\r')):  # A here-string.
        body = text[2:-2].strip("\r\n")
        return _quoted(body) if text[1] == "'" else _expanded(body, _quoted, depth)
    pieces = [
        _expanded(bare, _bare, depth)
        if bare
        else _expanded(double, _quoted, depth) or _quoted(single.replace("''", "'"))
        for single, double, bare in _PIECE.findall(text)
    ]
    # Cmdlets expand `~` and take `\` for `/` even inside quotes.
    word = re.sub(r"^'~(?=[/\\'])", '"$HOME"\'', "".join(pieces))
    return word.replace("\\", "/") if re.match(r"""['"]?(?:[.~]|\$|\w+\\)""", word) else word


def _expanded(text: str, spell: Callable[[str], str], depth: int) -> str:
    parts, position = [], 0
    for found in _SPECIAL.finditer(text):
        escaped, inner, variable = found.groups()
        parts.append(spell(text[position : found.start()]) if found.start() > position else "")
        if variable:
            parts.append(_FOLDERS.get(variable.lower()) or f'"${{{_AUTOMATIC.get(variable.lower(), variable)}}}"')
        else:
            parts.append(
                _quoted("\n" if escaped == "n" else escaped) if escaped else f'"$({as_shell(inner, depth)}\n)"'
            )
        position = found.end()
    return "".join(parts) + (spell(text[position:]) if position < len(text) else "")


def _quoted(text: str) -> str:
    return "'{}'".format(text.replace("'", "'\"'\"'"))


def _bare(text: str) -> str:
    return re.sub(r"[^\w*?~/.:=@%+-]+", lambda special: _quoted(special[0]), text.replace("\\", "/"))
