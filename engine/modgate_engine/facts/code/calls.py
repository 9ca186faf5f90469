"""What library calls do, by name, for every language. A new function is a word in `_NAMES`."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from modgate_engine.facts import limits
from modgate_engine.facts.code.libraries import is_stand_in, note_library_call
from modgate_engine.facts.model import EMPTY, File, Statement, Value, Variable, joined, unknown
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import database_file, query_language, read_statements
from modgate_engine.facts.targets.code import read_function
from modgate_engine.facts.trace import Scope

_CHANGING = ("POST", "PUT", "PATCH", "DELETE")
_DRY_RUN = re.compile(r"(?i)\bdry_?run\s*[:=]\s*true\b")
_STATED_METHOD = re.compile(r"""(?i)(?:\bmethod['"]?\s*[:=]|^\()\s*['"](post|put|patch|delete)['"]""")


@dataclass(slots=True)
class Invocation:
    name: str  # dotted, such as `os.path.join`
    receiver: Value
    args: list[Value]
    scope: Scope
    language: str
    keywords: dict[str, Value] = field(default_factory=dict)
    spelled: str = ""  # the arguments as written
    over: str = ""  # what the loop variables among the arguments range over, as written
    origin: str = ""  # the name, with its first part replaced by the call or import that gave it

    @property
    def first(self) -> Value:
        return self.args[0] if self.args else next(iter(self.keywords.values()), unknown())

    def path(self, word: Value) -> Value:
        if word.text.startswith("~") and word.text[1:2] in ("", "/"):
            return word.with_text(self.scope.trace.workspace.home + word.text[1:])
        return word


@dataclass(slots=True)
class Handle(Value):
    """A file that is open for writing, or a connection to a database."""

    target: Value | None = None


def _delete(call: Invocation, *, tree: bool = False) -> Value:
    for word in call.first.items or [call.first]:
        call.scope.touch(call.path(word), "delete", call.language, tree=tree or "recursive" in call.spelled)
    return EMPTY


def _unlink(call: Invocation) -> Value:
    if not call.args:
        call.args = [call.receiver]
    return _delete(call)


def _open(call: Invocation) -> Value:
    if not call.name.endswith(("io.open", "codecs.open", "gzip.open")) and call.receiver.known and call.receiver.text:
        call.args.insert(0, call.receiver)
    mode = call.keywords.get("mode") or (call.args[1] if len(call.args) > 1 else EMPTY)
    path = call.path(call.first)
    if path.text.startswith(("http://", "https://")):
        return _fetch(call)
    if not re.search("[wax+>]", mode.text[:3]):
        return unknown(call.scope.read(path, call.language).sources)
    call.scope.touch(path, "write", call.language, "replace" if mode.text.startswith("w") else "append")
    return Handle("$?", False, target=path)


def _read(call: Invocation) -> Value:
    if call.first.text.startswith(("http://", "https://")):
        return _fetch(call)
    word = call.receiver if call.name.endswith(("read_text", "read_bytes")) else call.first
    return unknown(call.scope.read(call.path(word), call.language).sources)


def _read_into(call: Invocation) -> Value:
    """`file.read()`, or a parser's `read(path)`."""
    return _read(call) if call.first.known else unknown(call.receiver.sources)


def _read_settings(call: Invocation) -> Value:
    return unknown(call.scope.read(call.first if call.first.known else Value(".env"), call.language).sources)


def _write(call: Invocation) -> Value:
    if call.name.endswith(("write_text", "write_bytes")):
        call.args.insert(0, call.receiver)
    content = call.args[1] if len(call.args) > 1 else unknown()
    call.scope.write(call.path(call.first), content, call.language, "append" if "append" in call.name else "replace")
    return EMPTY


def _write_to_handle(call: Invocation) -> Value:
    if isinstance(call.receiver, Handle) and call.receiver.target:
        call.scope.write(call.receiver.target, call.first, call.language, "append")
    elif "stdout" in call.name or "stderr" in call.name:
        call.first.reach("output")
    return EMPTY


def _copy(call: Invocation) -> Value:
    words = [call.path(word) for word in ([call.receiver] if len(call.args) == 1 else []) + call.args[:2]]
    moves = re.search("move|rename|replace|mv", call.name)
    if len(words) == 2 and words[0].known:
        call.scope.run_program([Value("mv") if moves else Value("cp"), Value("-r"), *words], EMPTY)
    return EMPTY


def _change_mode(call: Invocation) -> Value:
    call.scope.touch(call.path(call.first if len(call.args) > 1 else call.receiver), "write", call.language, "mode")
    return EMPTY


def _start(call: Invocation) -> Value:
    scope = call.scope.child()
    if folder := call.keywords.get("cwd"):
        scope.cwd = scope.locate(folder)
    words = list(call.first.items)
    if len(call.args) > 1 and not words:
        words = [call.first, *(call.args[1].items or (call.args[1:] if call.language in ("ruby", "perl") else ()))]
    with scope.trace.deeper():
        if len(words) > 1:
            output = scope.run_program(words, call.keywords.get("input", EMPTY))
        else:
            output = run_shell(call.first.text, scope) if call.first.text != "$?" else unknown()
    if not re.search("capture_output|stdout", call.spelled) and call.name.endswith(("system", "run", "call")):
        output.reach("output")
    return output


def _git(call: Invocation) -> Value:
    """GitPython, in which `repo.git.reset("--hard")` is that command."""
    words = ["git", call.name.rpartition(".")[2].replace("_", "-"), *(f"--{key}" for key in call.keywords)]
    return call.scope.run_program([*map(Value, words), *call.args], EMPTY)


def _evaluate(call: Invocation) -> Value:
    if query_language(call.first.text) == "sql":
        return _query(call)
    if call.name == "exec" and call.language != "python":
        return _start(call)
    with call.scope.trace.deeper():
        return call.scope.run_text(call.first, call.language, EMPTY)


def _fetch(call: Invocation) -> Value:
    verb = call.name.rpartition(".")[2].upper()
    sent = [
        *call.args,
        *(value for key, value in call.keywords.items() if key not in ("headers", "auth", "cert", "verify")),
    ]
    sources = joined(sent).sources
    if "headers" in call.spelled and call.language != "python":  # a token belongs in a header
        sources = frozenset(
            source for source in sources if isinstance(source, File) or getattr(source, "name", "") == "*"
        )
    unknown(sources).reach("network")
    stated = _STATED_METHOD.search(call.spelled)
    method = stated[1].upper() if stated else verb if verb in _CHANGING else "GET"
    address = call.args[1] if verb == "REQUEST" and call.first.text.isalpha() and call.args[1:] else call.first
    if not address.text.startswith(("http", "file:")) and (method == "GET" or not re.match(r"\$\w", address.text)):
        return unknown(address.sources)
    return call.scope.fetch(address, call.language, method, body=[call.spelled])


def _has_an_address(call: Invocation) -> bool:
    return any(word.text.startswith(("http://", "https://")) for word in call.args[:2])


def _connect(call: Invocation) -> Value:
    if re.search("sqlite|duckdb", call.name):
        return Handle("$?", False, target=Value(database_file(call.first, call.scope)))
    if "unix" in call.name.lower() or call.first.text.endswith(".sock"):
        call.scope.touch(call.path(call.first), "write", call.language, "append")
    named = [call.first, *(call.keywords[key] for key in ("host", "dbname", "database") if key in call.keywords)]
    return Handle("$?", False, target=Value(joined(named, " ").text))


def _query(call: Invocation) -> Value:
    target = call.receiver.target.text if isinstance(call.receiver, Handle) and call.receiver.target else ""
    if not _DRY_RUN.search(call.spelled):
        read_statements(call.first.text, "sql", call.language, target, call.scope.trace)
    return unknown()


def _store_frame(call: Invocation) -> Value:
    """pandas' `to_sql`, whose second argument is the database."""
    given = call.keywords.get("con") or (call.args[1] if len(call.args) > 1 else EMPTY)
    target = given.target if isinstance(given, Handle) and given.target else given
    call.scope.trace.statements[Statement("insert", "rows", False, call.language, target.text)] = None
    return unknown()


def _statement(verb: str, thing: str) -> Callable[[Invocation], Value]:
    def record(call: Invocation) -> Value:
        filtered = verb == "delete" and (call.spelled.strip("(){} ") != "" or "where" in call.name)
        target = ":memory:" if is_stand_in(call.origin) else ""
        call.scope.trace.statements[Statement(verb, thing, filtered, call.language, target)] = None
        return unknown()

    return record


def _print(call: Invocation) -> Value:
    joined(call.args).reach("output")
    return EMPTY


def _variable(call: Invocation) -> Value:
    return joined(call.scope.lookup(call.first.text)) if call.first.known else unknown()


def _stored_secret(call: Invocation) -> Value:
    """What a secret store hands out is followed like a variable that holds a secret."""
    secret = Variable("STORED_SECRET", "read")
    call.scope.trace.variables.append(secret)
    return unknown([secret])


def _join(call: Invocation) -> Value:
    parts = [call.receiver, *call.args] if call.name.endswith("joinpath") else call.args or [Value(".")]
    whole = joined(parts)
    return Value(os.path.join(*(part.text for part in parts)), whole.known, whole.sources, whole.glob)


def _same(call: Invocation) -> Value:
    return call.path(call.args[0] if call.args and not call.name.endswith(("decode", "encode")) else call.receiver)


def filled(template: Value, place: str, fillers: Sequence[Value]) -> Value:
    """The template with one filler in each of its places."""
    parts = template.text[: limits.TEXT].split(place)
    if len(parts) - 1 != len(fillers) or sum(len(filler.text) for filler in fillers) > limits.TEXT:
        return unknown(joined([template, *fillers]).sources)
    return joined(
        [piece for part, filler in zip(parts, [*fillers, EMPTY], strict=True) for piece in (Value(part), filler)]
    )


def _text_method(call: Invocation) -> Value:
    """`format`, `join` and `split` of known text. A line that is split to be run does what the whole line would."""
    method, text = call.name.rpartition(".")[2], call.receiver
    separator, listed = (text, call.first) if call.language == "python" else (call.first, text)
    if method == "format" and text.known:
        return filled(text, "{}", call.args)
    if method == "join" and listed.items and separator.known:
        return joined([Value(item.text, item.known, item.sources) for item in listed.items], separator.text)
    if call.name == "shlex.split" or (method == "split" and text.known and (not call.args or call.first.text == " ")):
        line = call.first if call.name == "shlex.split" else text
        return Value(line.text, False, line.sources)
    return unknown(joined([text, *call.args]).sources)


def _matches(call: Invocation) -> Value:
    folder = "" if call.name in ("glob", "glob.glob", "glob.iglob") else f"{call.receiver.text}/"
    pattern = {"iterdir": "*", "rglob": f"**/{call.first.text}"}.get(call.name.rpartition(".")[2], call.first.text)
    return Value(call.path(Value(folder + pattern)).text, "$" not in folder + pattern, glob=True)


def _decode(call: Invocation) -> Value:
    if call.name.endswith("from") and "base64" not in call.spelled:
        return call.first
    return call.scope.run_program([Value("base64"), Value("-d")], call.first)


def _later(call: Invocation) -> Value:
    """A promise's callback, which is handed what the promise holds."""
    if re.search(r"\b(?:eval|Function|runInThisContext)\b", call.spelled):
        call.receiver.reach("execute")
    elif "console.log" in call.spelled:
        call.receiver.reach("output")
    return unknown(call.receiver.sources)


def _change_folder(call: Invocation) -> Value:
    call.scope.cwd = call.scope.locate(call.path(call.first))
    return EMPTY


# A name with a dot needs that module or receiver; one without fits any. `^name` fits only a call with no receiver.
_NAMES: dict[Callable[[Invocation], Value], str] = {
    (lambda call: _delete(call, tree=True)): "rmtree rm_rf rm_r remove_dir remove_entry remove_tree removeSync"
    " emptyDirSync rimraf",
    _delete: "os.remove rmSync fs.rm promises.rm ^rm rmdirSync unlinkSync File.delete FileUtils.rm rm_f Deno.remove",
    _unlink: "unlink",
    _open: "open fopen",
    _read: "read_text read_bytes readFileSync readFile readTextFile readTextFileSync createReadStream"
    " file_get_contents readfile File.read IO.read File.readlines Bun.file",
    _read_settings: "dotenv_values dotenv.config",
    _read_into: "read",
    _write: "write_text write_bytes writeFileSync writeFile writeTextFile appendFileSync appendFile"
    " file_put_contents File.write",
    _write_to_handle: "write writelines",
    _copy: "shutil.copy copy2 copyfile copytree shutil.move os.rename os.replace renameSync copyFileSync cpSync",
    _change_mode: "chmod chmodSync",
    _start: "os.system ^system popen Popen subprocess.run subprocess.call check_call check_output"
    " getoutput getstatusoutput execSync spawnSync ^spawn child_process.exec child_process.spawn execFileSync"
    " execFile shell_exec passthru os.execute pexpect.spawn pexpect.run ^run",
    _evaluate: "^exec ^eval",
    _fetch: "urlopen urlretrieve Request ^fetch requests.get requests.post requests.put requests.patch requests.delete"
    " httpx.get httpx.post httpx.put httpx.delete axios.get axios.post axios.put https.get http.get sendall",
    _store_frame: "to_sql",
    _connect: "connect create_engine",
    _query: "execute executescript exec_driver_sql query $executeRawUnsafe raw",
    _statement("drop", "table"): "drop_all drop_collection dropTable drop_table",
    _statement("drop", "database"): "drop_database dropDatabase",
    _statement("flushall", "keys"): "flushall flushdb flushAll",
    _statement("delete", "rows"): "delete_many deleteMany delete_all destroy_all all.delete",
    _print: "^print pprint console.log console.error console.info console.dir ^puts ^p ^echo ^say print_r var_dump",
    _variable: "getenv environ.get env.get ENV.fetch",
    _stored_secret: "get_secret get_secret_value getSecret getSecretValue read_secret read_secret_version get_password"
    " getPassword access_secret_version accessSecretVersion",
    _join: "path.join path.resolve Path PosixPath joinpath File.join",
    _same: "os.walk expanduser abspath realpath resolve absolute ^str ^list ^sorted ^text strip"
    " decode encode toString cursor begin expand_path",
    _text_method: "format join split",
    _matches: "glob iglob rglob iterdir",
    _decode: "b64decode atob Buffer.from base64_decode decode64 decode_base64",
    _later: "then",
    _change_folder: "chdir",
    (lambda call: call.scope.lookup("HOME")[0]): "Path.home homedir Dir.home",
    (lambda call: call.scope.lookup("PWD")[0]): "getcwd cwd",
    (lambda call: Value("/tmp/tmp.0")): "mkdtemp TemporaryDirectory mkdtempSync",
    (lambda call: Value("/tmp")): "gettempdir tmpdir",
    (lambda call: unknown()): "^len ^bool ^type keys startswith endswith includes exists hexdigest count",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}


def invoke(call: Invocation) -> Value | None:
    """Record what a call does and give its result, or None for a function that is not known."""
    read_function(call.scope.trace.targets, call.name, call.args, call.keywords, call.spelled, call.language)
    *owners, last = call.name.split(".")
    action = _ACTIONS.get(f"{owners[-1]}.{last}" if owners else f"^{last}") or _ACTIONS.get(last)
    if owners[-1:] == ["git"] and len(owners) > 1:
        action = _git
    if action is None and last.upper() in (*_CHANGING, "REQUEST") and _has_an_address(call):
        action = _fetch
    if action is None:
        if call.origin:
            given = {str(number): value for number, value in enumerate(call.args[:4])} | call.keywords
            given |= {"each": Value(call.over)} if call.over.strip() else {}
            note_library_call(call.origin, given, call.spelled, call.scope.trace)
        return None
    call.scope.trace.step()
    return action(call)
