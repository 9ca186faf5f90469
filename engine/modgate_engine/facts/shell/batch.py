"""Translates a line for Windows' `cmd` into the POSIX shell line that would do the same. It is only ever read."""

import re
import shlex

_TOKEN = re.compile(r"""&&|\|\||[&|\n]|\d?>>?(?:&\d)?|(?:"[^"]*+"?|\^.|[^\s"&|>])++""")
_VARIABLE = re.compile(r"%(\w+)%")
_VARIABLES = {
    "userprofile": '"$HOME"',
    "homepath": '"$HOME"',
    "appdata": '"$HOME"/AppData/Roaming',
    "localappdata": '"$HOME"/AppData/Local',
    "temp": "/tmp",
    "tmp": "/tmp",
    "cd": ".",
    "systemroot": "C:/Windows",
    "windir": "C:/Windows",
    "systemdrive": "C:",
}
_SWITCH = re.compile(r"/[a-zA-Z-]{1,2}(?::\S*)?")
_PROGRAMS = {
    "del erase": "rm",
    "rd rmdir": "rmdir",
    "copy xcopy": "cp -r",
    "move ren rename": "mv",
    "type": "cat",
    "dir": "ls",
    "md mkdir": "mkdir",
    "cd chdir pushd": "cd",
    "call start": "",
    "rem": ":",
}
_BY_NAME = {name: program for names, program in _PROGRAMS.items() for name in names.split()}


def batch_as_shell(line: str) -> str:
    parts: list[str] = []
    words: list[str] = []
    for token in [*_TOKEN.findall(line), "\n"]:
        if token[0] in "&|\n":
            parts += [_command(words), "\n" if token == "&" else token]
            words = []
        else:
            words.append(token)
    return " ".join(parts)


def _command(words: list[str]) -> str:
    name = words[0].lower().lstrip("@") if words else "rem"
    if name == "if":
        return _command(words[3 + ("not" in words[1:2]) :])
    if name == "set" and "=" not in "".join(words):
        return "env"
    if name not in _BY_NAME:
        return " ".join(map(_word, words))
    program, is_recursive = _BY_NAME[name], "/s" in map(str.lower, words)
    rest = [word for word in words[1:] if word != '""' and not _SWITCH.fullmatch(word)]
    if not program:
        return _command(rest)
    if program == "rm" and is_recursive:  # `del /s *.obj` reaches into every folder.
        rest = [re.sub(r"[^\\/\"]*\*[^\\/]*$", r"**/\g<0>", word) for word in rest]
    return " ".join(["rm -r" if program.startswith("rm") and is_recursive else program, *map(_word, rest)])


def _word(token: str) -> str:
    if re.fullmatch(r"\d?>>?(?:&\d)?", token):
        return token
    if re.match(r'\\(?:"|[A-Za-z]:)', token):  # A backslash escapes no quote here, and so names the drive's root.
        return "/"
    if token.lower() == "nul":
        return "/dev/null"
    pieces = _VARIABLE.split(token.replace('"', "").replace("^", "").replace("\\", "/"))
    return "".join(
        _VARIABLES.get(piece.lower(), f'"${{{piece}}}"') if number % 2 else _literal(piece)
        for number, piece in enumerate(pieces)
    )


def _literal(text: str) -> str:
    return re.sub(r"[^*?]+", lambda part: shlex.quote(part[0]), text)
