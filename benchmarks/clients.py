"""The before hook of a managed install, and under the shell that macOS has, beside a bare interpreter.

A managed entry finds the home by uid. So this runs in a mount namespace of its own, with its own /etc/passwd.
macOS's /bin/sh is bash 3.2: a program named `bash-3.2` on PATH stands in for it, or else `bash`.
"""

import os
import shutil
import subprocess
import sys
from statistics import median

from benchmarks.hook import BARE_ROW, measure
from benchmarks.machine import BARE, machine, through_shell
from modgate_adapter.hosts.claude_code import HOST
from modgate_adapter.hosts.wiring import Site

ROUNDS = 150
APART = ["unshare", "--map-root-user", "--mount"]


def main():
    if sys.argv[1:] != ["--apart"]:
        if not shutil.which("unshare") or subprocess.run([*APART, "true"]).returncode:
            sys.exit("This benchmark needs `unshare`, with user and mount namespaces.")
        sys.exit(subprocess.run([*APART, sys.executable, "-m", "benchmarks.clients", "--apart"]).returncode)
    with machine() as where:
        become_root_of(where)
        bash = shutil.which("bash-3.2") or shutil.which("bash")
        (where.home / "sh").symlink_to(bash)
        label = f"{os.path.basename(bash)} as /bin/sh"
        rows = {
            "user scope": through_shell(entry(where, "user")),
            "managed scope": through_shell(entry(where, "managed")),
            f"user scope, {label}": in_shell(where.home / "sh", entry(where, "user")),
            f"managed scope, {label}": in_shell(where.home / "sh", entry(where, "managed")),
            "managed scope, the first release's entry": through_shell(entry(where, "managed", first_release=True)),
        }
        ways = [way(where, name, argv) for name, argv in rows.items()]
        times = measure([lambda *_: [(BARE_ROW, where.timed(BARE, {})[0])], *ways], ROUNDS)
    print(f"\n{ROUNDS} rounds; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n")
    print("| The before hook, a pass | Median, ms | Times the bare interpreter |\n|---|---:|---:|")
    for name, values in times.items():
        print(f"| {name} | {median(values):.1f} | {median(values) / median(times[BARE_ROW]):.2f} |")


def become_root_of(where):
    """Give root the throwaway home, with its state where a managed entry looks for it."""
    (where.home / "passwd").write_text(f"root:x:0:0:root:{where.home}:/bin/sh\n")
    subprocess.run(["mount", "--bind", where.home / "passwd", "/etc/passwd"], check=True)
    where.state = where.home / ".local/share/modgate"
    where.env |= {"USER": "root", "MODGATE_HOME": str(where.state)}


def entry(where, scope, **form):
    site = Site(scope=scope, home=where.home, state=where.state, project=where.project, env={}, **form)
    [group] = [item.value for item in HOST.setup.files(site)[0].items if item.parent == ("hooks", "PreToolUse")]
    return group["hooks"][0]["command"]


def in_shell(shell, command):
    return [str(shell), "-c", command.replace("/bin/sh", str(shell))]


def way(where, name, argv):
    return lambda passing, _: [(name, where.timed(argv, where.payload(passing))[0])]


if __name__ == "__main__":
    main()
