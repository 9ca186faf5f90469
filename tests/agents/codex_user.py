"""Stands in for a person at Codex, through its app server: `codex_user.py JOB CODEX OPTIONS...`.

The job `hooks` prints the hooks that Codex has found. The job `refuse` runs a turn, and prints and refuses each
request for approval; `codex exec` never asks.
"""

import json
import os
import subprocess
import sys


def main():
    job, codex, *options = sys.argv[1:]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([codex, "app-server", *options], text=True, **pipes) as server:

        def send(**message):
            print(json.dumps(message), file=server.stdin, flush=True)

        send(id="hello", method="initialize", params={"clientInfo": {"name": "test", "version": "1"}})
        for message in map(json.loads, server.stdout):
            assert "error" not in message, message
            if message.get("id") == "hello" and job == "hooks":
                send(id="hooks", method="hooks/list", params={"cwds": [os.getcwd()]})
            elif message.get("id") == "hooks":
                print(json.dumps(message["result"]["data"][0]["hooks"]))
                break
            elif message.get("id") == "hello":
                thread = {"cwd": os.getcwd(), "approvalPolicy": "untrusted", "sandbox": "danger-full-access"}
                send(id="thread", method="thread/start", params=thread)
            elif message.get("id") == "thread":
                turn = {"threadId": message["result"]["thread"]["id"], "input": [{"type": "text", "text": "Go."}]}
                send(id="turn", method="turn/start", params=turn)
            elif message.get("method", "").endswith("/requestApproval"):
                print(message["params"].get("command", message["method"]))
                send(id=message["id"], result={"decision": "decline"})
            elif message.get("method") == "turn/completed":
                break


if __name__ == "__main__":
    main()
