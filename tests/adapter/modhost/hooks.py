"""Stands where an agent does: sends hooks, or speaks the session protocol through the relay."""

import json
import os
import queue
import subprocess
import sys
import threading
import uuid

import modgate_adapter.relay
from modgate_engine.evidence.records import Record
from tests.product import modgate, send

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"


def records():
    return [Record.from_unverified(line) for line in modgate("evidence", "export").stdout.splitlines()]


class Hooked:
    """One session of an agent with Claude Code's payloads. A reply's two levels come back as one."""

    def __init__(self, cwd, host="claude-code", **fields):
        self.host, self.fields = host, {"session_id": str(uuid.uuid4()), "cwd": str(cwd), **fields}
        self.call = {}

    def hook(self, name, **fields):
        done = send({**self.fields, "hook_event_name": name, **fields}, self.host, name)
        assert (done.returncode, done.stderr) == (0, b"")
        reply = json.loads(done.stdout)
        return {**reply.pop("hookSpecificOutput", {}), **reply}

    def before(self, command):
        self.call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": str(uuid.uuid4())}
        return self.hook("PreToolUse", **self.call)

    def after(self, stdout, call=None):
        result = {"stdout": stdout, "stderr": "", "interrupted": False}
        return self.hook("PostToolUse", **(call or self.call), tool_response=result)

    def prompt(self, text):
        return self.hook("UserPromptSubmit", prompt=text)

    def stop(self, answer="done"):
        return self.hook("Stop", last_assistant_message=answer)


class Plugin:
    """`serves` answers the daemon's requests, by method. `heard` keeps all that it sent, as (method, params)."""

    def __init__(self, cwd, **serves):
        self.cwd, self.serves, self.heard, self.session = str(cwd), serves, [], str(uuid.uuid4())
        places = [os.environ["MODGATE_HOME"], os.environ["HOME"]]
        command = [sys.executable, "-S", "-I", modgate_adapter.relay.__file__, *places]
        self.relay = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._lines = queue.Queue()
        threading.Thread(target=lambda: list(map(self._lines.put, self.relay.stdout)), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.relay.stdin.close()
        self.relay.wait(30)

    def open(self, **fields):
        return self.request("session.open", **{"version": 1, "host": "acme", "cwd": self.cwd, **fields})

    def request(self, method, **params):
        """The result, or `{"error": message}`."""
        return self.exchange(json.dumps({"id": 1, "method": method, "params": {"session": self.session, **params}}))

    def exchange(self, line):
        self._send(line)
        while "method" in (message := json.loads(self._lines.get(timeout=120))):
            self.heard.append((message["method"], message["params"]))
            if "id" in message:
                result = self.serves[message["method"].replace(".", "_")](message["params"])
                self._send(json.dumps({"id": message["id"], "result": result}))
        return {"error": message["error"]["message"]} if "error" in message else message["result"]

    def notes(self):
        return [params["text"] for method, params in self.heard if method == "note"]

    def _send(self, line):
        self.relay.stdin.write(line.encode() + b"\n")
        self.relay.stdin.flush()
