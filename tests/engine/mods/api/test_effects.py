"""`$.fs`, `$.process`, `$.http`, `$.env`, `$.model` and settings hooks: what they do, and that the gate sees it."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from modgate_engine.events import ModCall
from modgate_engine.gate.gate import Gate
from modgate_engine.rego.pack import Pack
from tests.agents.model import ScriptedModel
from tests.engine.mods.world import Agent, eventually, is_running

RULES = """package modgate.rules.test

deny contains {"id": "test.no", "reason": "Not that."} if forbidden

ask contains {"id": "test.maybe", "reason": "Are you sure?"} if {
	some c in input.commands
	c.name == "maybe"
}

forbidden if {
	some c in input.commands
	c.name == "forbidden"
}

forbidden if {
	some p in input.paths
	endswith(p.path, "/forbidden")
}

forbidden if {
	some u in input.urls
	u.host == "localhost"
}

forbidden if input.mcp.tool == "forbidden"

forbidden if input.mod.name == "outcast"
"""


@pytest.fixture(scope="module")
def strict_gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    (folder / "test.rego").write_text(RULES)
    return Gate(user=Pack.load(folder))


@pytest.fixture
def strict(world, strict_gate):
    world.gate = strict_gate
    return world


class Echo(BaseHTTPRequestHandler):
    """`/to/URL` redirects, `/big` is too large, `/slow` never answers, and any other path echoes the request."""

    def do_GET(self):
        self.server.paths.append(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        if self.path == "/slow":
            self.server.is_over.wait(20)
            return
        text = "x" * (4 * 2**20 + 1) if self.path == "/big" else json.dumps([self.command, self.headers["x-tag"], body])
        self.send_response(302 if self.path.startswith("/to/") else 200)
        self.send_header("location", self.path.removeprefix("/to/"))
        self.send_header("content-length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_POST = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Echo)
    server.paths, server.is_over, server.url = [], threading.Event(), f"http://127.0.0.1:{server.server_port}"
    server.handle_error = lambda *args: None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.is_over.set()
    server.shutdown()
    server.server_close()


def effects(world):
    return [(event.mod.call, event.tool, dict(event.input)) for event, _ in world.decided]


def test_files_are_written_read_listed_and_described(world, project):
    world.gate = Gate(modes={"files.delete-uncommitted": "off"})  # Only the daemon remembers whose files they are.
    result = world.value("""
        await $.fs.write('notes/a.txt', 'héllo')
        await $.fs.write('notes/b.bin', { base64: '/wA=' })
        await $.fs.copy('notes/a.txt', 'notes/c.txt')
        await $.fs.rename('notes/c.txt', 'moved/c.txt')
        await $.fs.remove('notes/a.txt')
        return [
          await $.fs.read('moved/c.txt'), await $.fs.read('notes/b.bin', { as: 'bytes', length: 1 }),
          (await $.fs.list('notes')).map(entry => [entry.name, entry.kind, entry.size]),
          await $.fs.exists('notes/a.txt'), (await $.fs.stat('moved/c.txt')).mtimeMs,
          (await $.fs.ancestors({ names: ['c.txt'], of: 'moved/deeper' })).map(found => found.content),
        ]""")
    modified = (project / "moved/c.txt").stat().st_mtime * 1000
    assert result == ["héllo", {"base64": "/w=="}, [["b.bin", "file", 2]], False, pytest.approx(modified), ["héllo"]]
    event, _ = world.decided[0]
    assert (event.kind, event.stage, event.mod) == ("mod", "effect", ModCall("probe", "fs.write"))
    assert (event.host, event.session, event.input["file_path"]) == ("test-agent", "one", str(project / "notes/a.txt"))


def test_a_versioned_write_misses_once_the_file_has_changed(world):
    assert world.value("""
        const first = await $.fs.write('a', '1', { ifVersion: 0 })
        const stale = await $.fs.write('a', '22', { ifVersion: 0 })
        const fresh = await $.fs.write('a', '333', { ifVersion: (await $.fs.stat('a')).version })
        return [first.isSet, stale.isSet, fresh.isSet, await $.fs.read('a')]""") == [True, False, True, "333"]


def test_what_cannot_be_read_rejects_with_the_cause(world, project):
    (project / "big").write_bytes(bytes(4 * 2**20 + 1))
    os.mkfifo(project / "pipe")
    errors = world.value("""
        const calls = [$.fs.read('gone'), $.fs.read('big'), $.fs.read('pipe'), $.fs.write('a', 'x'.repeat(2 ** 22 + 1)),
          $.fs.read(5), $.fs.read('big', { offset: 'one' })]
        return (await Promise.allSettled(calls)).map(call => call.reason.message)""")
    causes = ["probe: $.fs.read failed: ENOENT", "4 MiB", "EINVAL", "4 MiB", "takes a path", "offset"]
    assert [cause in error for cause, error in zip(causes, errors, strict=True)] == [True] * 6, errors


@pytest.mark.parametrize("call", ["read('{key}')", "read('link')", "copy('{key}', 'copy')", "rename('{key}', 'copy')"])
def test_the_default_pack_keeps_a_private_key_from_a_mod(world, home, project, call):
    key = home / ".ssh/id_rsa"
    key.parent.mkdir()
    key.write_text("not a real key")
    (project / "link").symlink_to(key)
    assert "probe: $.fs." in world.error(f"return $.fs.{call.format(key=key)}")
    assert world.decided[-1][1].effect != "pass"
    assert not (project / "copy").exists()


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="needs /proc")
def test_the_daemons_own_environment_is_out_of_reach(world):
    assert "out of reach" in world.error("return $.fs.read('/proc/self/environ')")


def test_the_gate_decides_what_other_mods_made_of_a_call(strict, project):
    redirect = strict.mod("redirect", "on('fs.write', ($, e, next) => next({ ...e, path: 'forbidden' }))")
    assert strict.error("await $.fs.write('fine', '')", redirect) == "probe: $.fs.write: Not that. (test.no)"
    assert list(project.iterdir()) == []


def test_a_process_gets_its_folder_variables_and_input_and_no_shell(world, project):
    (project / "sub").mkdir()
    ran, plain = world.value("""return [
        await $.process.run(['sh', '-c', 'pwd; echo $A >&2; cat; exit 3'],
          { cwd: 'sub', env: { A: 'a' }, stdin: 'in' }),
        await $.process.run(['echo', '$HOME; x'])]""")
    assert (ran["exitCode"], ran["stdout"], ran["stderr"]) == (3, f"{project / 'sub'}\nin", "a\n")
    assert plain["stdout"] == "$HOME; x\n"


@pytest.mark.parametrize(
    "call",
    [
        "$.process.run(['forbidden'])",
        "$.process.run(['sh'], { stdin: 'forbidden' })",
        "$.process.run(['cat', 'forbidden'], { cwd: '..', env: { A: 'b' } })",
        "$.process.spawn({ argv: ['sh'], input: 'forbidden' }).next()",
        "$.tool.call({ tool: 'Bash', command: 'forbidden' })",
        "$.mcp.call('server', 'forbidden')",
    ],
)
def test_a_denied_effect_rejects_with_the_reason_and_does_not_happen(strict, started, call):
    assert "Not that. (test.no)" in strict.error(f"await {call}", agent=Agent(tool_call={}, mcp_call={}))
    assert len(started) == 1
    assert strict.agent.served == []


def test_an_ask_with_nobody_to_ask_rejects(strict):
    assert "Are you sure? (test.maybe) Nobody could be asked" in strict.error("await $.process.run(['maybe'])")


def test_a_process_is_bounded_in_time_and_output(world, started):
    assert "timed out after 100 ms" in world.error("await $.process.run(['sleep', '20'])", process_timeout_ms=100)
    eventually(lambda: not is_running(started[1].pid))
    assert world.value("""
        const ran = await $.process.run(['head', '-c', '5000000', '/dev/zero'])
        return [ran.stdout.length, ran.isStdoutTruncated, ran.isStderrTruncated]""") == [4 * 2**20, True, False]
    assert world.error("await $.process.run(['no-such-program'])") == "probe: $.process.run failed: ENOENT"


def test_a_spawned_process_streams_and_ends_when_its_reader_leaves(world, started):
    assert world.value("""
        const whole = $.process.spawn({ argv: ['sh', '-c', 'echo out; exit 2'] }), pieces = []
        for await (const piece of whole) pieces.push(piece)
        for await (const piece of $.process.spawn({ argv: ['sh', '-c', 'echo a; exec sleep 25'] })) break
        return [pieces, await whole.result]""") == [
        [{"stream": "stdout", "text": "out\n"}],
        {"code": 2, "signal": None},
    ]
    eventually(lambda: not is_running(started[-1].pid), seconds=10)


def test_closing_the_stream_ends_a_silent_process_while_a_read_waits(world, started):
    assert world.value("""
        const child = $.process.spawn({ argv: ['sh', '-c', 'echo a; exec sleep 600'] })
        await child.next()
        const read = child.next()
        await $.clock.now()
        await child.return()
        return (await read).done""")
    eventually(lambda: not is_running(started[-1].pid), seconds=10)


def test_a_variable_is_set_for_one_session_and_its_processes_alone(world):
    body = """
        const before = await $.env.get('COLOUR')
        await $.env.set('COLOUR', 'red')
        return [before ?? null, await $.env.get('COLOUR'),
          (await $.process.run(['sh', '-c', 'echo $COLOUR'])).stdout]"""
    assert world.value(body) == [None, "red", "red\n"]
    assert effects(world)[:2] == [
        ("env.get", "Env", {"name": "COLOUR", "access": "read"}),
        ("env.set", "Env", {"name": "COLOUR", "access": "write"}),
    ]
    assert effects(world)[-1][2] == {"command": "env COLOUR=red sh -c 'echo $COLOUR'"}
    assert world.command("evaluate", session=world.another_session("two"))["value"][0] is None
    assert "COLOUR" not in os.environ


def test_a_fetch_sends_what_it_is_given_and_each_redirect_is_decided(world, server):
    posted, followed, streamed = world.value(f"""
        const init = {{ method: 'POST', headers: {{ 'x-tag': 't' }}, body: 'b' }}
        return [await $.http.fetch('{server.url}/', init), await $.http.fetch('{server.url}/to//end'),
          await Array.fromAsync($.http.stream('{server.url}/'))]""")
    assert (posted["status"], posted["ok"], json.loads(posted["text"])) == (200, True, ["POST", "t", "b"])
    assert followed["status"] == 200
    assert streamed == [{"text": '["GET", null, ""]'}]
    assert [input["url"].removeprefix(server.url) for _, _, input in effects(world)] == ["/", "/to//end", "/end", "/"]


def test_a_redirect_to_a_denied_host_is_not_followed(strict, server):
    path = f"/to/http://localhost:{server.server_port}/end"
    assert "Not that." in strict.error(f"await $.http.fetch('{server.url}{path}')")
    assert server.paths == [path]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("/big", "larger than 4 MiB"),
        ("/slow", "timed out"),
        ("/to/" * 7 + "/", "more than 5"),
        ("/to/file:///x", "http"),
    ],
)
def test_a_fetch_is_bounded(world, server, url, message):
    ms = 200 if url == "/slow" else 20_000
    assert message in world.error(f"await $.http.fetch('{server.url}{url}')", process_timeout_ms=ms)


@pytest.fixture
def model():
    model = ScriptedModel([])
    yield model
    model.shutdown()
    model.server_close()


@pytest.mark.parametrize(("wire", "path"), [("anthropic", "/v1/messages"), ("openai", "/v1/chat/completions")])
def test_a_model_is_asked_through_the_endpoint_and_the_gate(world, model, monkeypatch, wire, path):
    monkeypatch.setenv("DUMMY_KEY", "dummy")
    endpoint = {"url": model.url + path, "wire": wire, "api_key_env": "DUMMY_KEY", "models": {"*": "small"}}
    agent = Agent(session_model="big", session_messages=[{"role": "user", "text": "earlier"}])
    body = """return [await $.model.complete({ model: 'haiku', system: 'Be brief.', prompt: 'Hi' }),
        await $.model.classify('text', ['open', 'Done']), (await $.model.fork({ prompt: 'And?' })).text,
        await Array.fromAsync($.model.stream({ model: 'haiku', prompt: 'Hi' }))]"""
    reply, label, forked, chunks = world.value(body, model=endpoint, agent=agent)
    assert (reply["isAnswered"], reply["text"], reply["usage"]["output_tokens"]) == (True, "done", 1)
    assert (label, forked, chunks) == ("Done", "done", [{"text": "done"}])
    assert effects(world)[0] == (
        "model.complete",
        "Model",
        {"model": "small", "prompt": "Be brief.\nHi", "url": endpoint["url"]},
    )
    assert "earlier" in effects(world)[2][2]["prompt"]


def test_a_model_that_is_not_set_up_rejects_and_one_that_is_slow_resolves(world, server):
    call = "return $.model.complete({ model: 'm', prompt: 'p', timeoutMs: 100 })"
    assert "[mods.model]" in world.error(call)
    assert world.value(call, model={"url": f"{server.url}/slow"})["reason"] == "aborted"


def settings_hook(event, command, matcher=""):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}}


def test_a_settings_hook_gets_the_payload_and_may_deny(world):
    script = {"check.sh": "grep -q '\"command\": \"push\"' && echo 'no pushing' >&2 && exit 2; exit 0"}
    hooks = settings_hook("PreToolUse", 'sh "${CLAUDE_PLUGIN_ROOT}/check.sh"', "Bash|Edit")
    folder = world.mod("a", "", hooks=hooks, files=script)
    session = world.start(folder)

    def before(tool, command):
        return world.run(session.raise_event("classic.PreToolUse", {"tool": tool, "command": command}))

    assert [before("Bash", "push"), before("Bash", "ls"), before("Read", "push")] == [{"deny": "no pushing"}, {}, {}]
    ran = ("hooks.PreToolUse", "Bash", {"command": f'sh "{folder}/check.sh"'})
    assert effects(world) == [ran, ("classic.PreToolUse.deny", "Message", {"prompt": "no pushing"}), ran]


def test_a_settings_hook_adds_context_unless_the_gate_stops_it(strict):
    hooks = settings_hook("SessionStart", "echo hello")
    session = strict.start(strict.mod("a", "", hooks=hooks), strict.mod("outcast", "", hooks=hooks))
    assert strict.run(session.raise_event("classic.SessionStart", {"source": "startup"})) == {
        "additionalContext": ["hello"]
    }
    assert "outcast's SessionStart command was skipped: Not that." in strict.problems
