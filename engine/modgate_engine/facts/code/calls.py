"""What library calls do, by name, for every language. A new function is a word in `_NAMES`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from modgate_engine.facts.model import EMPTY, File, Statement, Value, joined, unknown
from modgate_engine.facts.programs.run import run_program
from modgate_engine.facts.shell.walk import run_shell
from modgate_engine.facts.sql import database_file, read_statements
from modgate_engine.facts.trace import Scope


@dataclass(slots=True)
class Invocation:
    name: str  # dotted, such as `os.path.join`
    receiver: Value
    args: list[Value]
    scope: Scope
    language: str
    keywords: dict[str, Value] = field(default_factory=dict)
    spelled: str = ""  # the arguments as written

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
        run_program([Value("mv") if moves else Value("cp"), Value("-r"), *words], call.scope, EMPTY)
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
            output = run_program(words, scope, call.keywords.get("input", EMPTY))
        else:
            output = run_shell(call.first.text, scope) if call.first.text != "$?" else unknown()
    if not re.search("capture_output|stdout", call.spelled) and call.name.endswith(("system", "run", "call")):
        output.reach("output")
    return output


def _git(call: Invocation) -> Value:
    """GitPython, in which `repo.git.reset("--hard")` is that command."""
    words = ["git", call.name.rpartition(".")[2].replace("_", "-"), *(f"--{key}" for key in call.keywords)]
    return run_program([*map(Value, words), *call.args], call.scope, EMPTY)


def _evaluate(call: Invocation) -> Value:
    from modgate_engine.facts.programs.launch import run_text

    if call.name == "exec" and call.language != "python":
        return _start(call)
    with call.scope.trace.deeper():
        return run_text(call.first, call.language, call.scope, EMPTY)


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
    if not call.first.text.startswith(("http", "file:")):
        return unknown(call.first.sources)
    return call.scope.fetch(call.first, call.language, verb if verb in ("POST", "PUT", "PATCH", "DELETE") else "GET")


def _connect(call: Invocation) -> Value:
    if re.search("sqlite|duckdb", call.name):
        return Handle("$?", False, target=Value(database_file(call.first, call.scope)))
    if "unix" in call.name.lower() or call.first.text.endswith(".sock"):
        call.scope.touch(call.path(call.first), "write", call.language, "append")
    named = [call.first, *(call.keywords[key] for key in ("host", "dbname", "database") if key in call.keywords)]
    return Handle("$?", False, target=Value(joined(named, " ").text))


def _query(call: Invocation) -> Value:
    target = call.receiver.target.text if isinstance(call.receiver, Handle) and call.receiver.target else ""
    read_statements(call.first.text, "sql", call.language, target, call.scope.trace)
    return unknown()


def _statement(verb: str, thing: str) -> Callable[[Invocation], Value]:
    def record(call: Invocation) -> Value:
        filtered = verb == "delete" and (call.spelled.strip("(){} ") != "" or "where" in call.name)
        call.scope.trace.statements[Statement(verb, thing, filtered, call.language, "")] = None
        return unknown()

    return record


def _print(call: Invocation) -> Value:
    joined(call.args).reach("output")
    return EMPTY


def _variable(call: Invocation) -> Value:
    return joined(call.scope.lookup(call.first.text)) if call.first.known else unknown()


def _join(call: Invocation) -> Value:
    parts = [call.receiver, *call.args] if call.name.endswith("joinpath") else call.args or [Value(".")]
    whole = joined(parts)
    return Value(os.path.join(*(part.text for part in parts)), whole.known, whole.sources, whole.glob)


def _same(call: Invocation) -> Value:
    return call.path(call.args[0] if call.args and not call.name.endswith(("decode", "encode")) else call.receiver)


def _matches(call: Invocation) -> Value:
    folder = "" if call.name in ("glob", "glob.glob", "glob.iglob") else f"{call.receiver.text}/"
    pattern = {"iterdir": "*", "rglob": f"**/{call.first.text}"}.get(call.name.rpartition(".")[2], call.first.text)
    return Value(call.path(Value(folder + pattern)).text, "$" not in folder + pattern, glob=True)


def _decode(call: Invocation) -> Value:
    if call.name.endswith("from") and "base64" not in call.spelled:
        return call.first
    return run_program([Value("base64"), Value("-d")], call.scope, call.first)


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
    _connect: "connect create_engine",
    _query: "execute executescript exec_driver_sql query $executeRawUnsafe raw",
    _statement("drop", "table"): "drop_all drop_collection dropTable drop_table",
    _statement("drop", "database"): "drop_database dropDatabase",
    _statement("flushall", "keys"): "flushall flushdb flushAll",
    _statement("delete", "rows"): "delete_many deleteMany delete_all destroy_all all.delete",
    _print: "^print pprint console.log console.error console.info console.dir ^puts ^p ^echo ^say print_r var_dump",
    _variable: "getenv environ.get env.get ENV.fetch",
    _join: "path.join path.resolve Path PosixPath joinpath File.join",
    _same: "os.walk expanduser abspath realpath resolve absolute ^str ^list ^sorted ^text strip"
    " decode encode toString cursor begin expand_path",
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
    *owners, last = call.name.split(".")
    action = _ACTIONS.get(f"{owners[-1]}.{last}" if owners else f"^{last}") or _ACTIONS.get(last)
    if owners[-1:] == ["git"] and len(owners) > 1:
        action = _git
    if action is None:
        return None
    call.scope.trace.step()
    return action(call)
