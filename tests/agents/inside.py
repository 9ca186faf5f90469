"""Runs one agent beside the scripted model. The driver starts this in fresh namespaces, where it can make them.

The job comes as JSON on standard input, and the report leaves as JSON on standard output.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.agents.model import ScriptedModel


def overlay_etc(scratch):
    """Put a throwaway layer over /etc, which only this mount namespace sees."""
    if os.getpid() != 1:
        raise SystemExit("/etc is overlaid only in the driver's own namespaces")
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", scratch], check=True)
    for name in ("upper", "work"):
        Path(scratch, name).mkdir()
    options = f"lowerdir=/etc,upperdir={scratch}/upper,workdir={scratch}/work"
    subprocess.run(["mount", "-t", "overlay", "overlay", "-o", options, "/etc"], check=True)


def move_home_of_root(home):
    """A managed entry finds the home by uid. In the overlay, that leads to the test's home."""
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if line.split(":")[2:3] != ["0"]]
    Path("/etc/passwd.new").write_text("\n".join([f"root:x:0:0:root:{home}:/bin/bash", *others, ""]))
    os.replace("/etc/passwd.new", "/etc/passwd")


def main():
    job = json.load(sys.stdin)
    if job["isolated"]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    model = ScriptedModel(job["script"])
    argv, env = json.loads(json.dumps([job["argv"], job["env"]]).replace("{model}", model.url))
    if job["as_administrator"]:
        overlay_etc(tempfile.mkdtemp(dir=env["TMPDIR"]))
        move_home_of_root(env["HOME"])
        subprocess.run(job["as_administrator"], cwd=job["cwd"], env=env, check=True, stdout=sys.stderr)
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        streams = {"input": job["stdin"].encode(), "stdout": out, "stderr": err}
        try:
            status = subprocess.run(argv, cwd=job["cwd"], env=env, timeout=job["seconds"], **streams).returncode
        except subprocess.TimeoutExpired:
            status = None
        out.seek(0)
        err.seek(0)
        report = {"status": status, "stdout": out.read(), "stderr": err.read()}
    json.dump({**report, "results": model.results, "requests": model.requests}, sys.stdout)


if __name__ == "__main__":
    main()
