"""The memory of a daemon with many live sessions that each run one mod."""

import json
import time

from benchmarks.machine import machine

SESSIONS = 64
CALLS = 5
REST_SECONDS = 35
"""By then any spare evaluator has ended."""
MOD = {
    ".claude-plugin/plugin.json": '{"name": "counter"}',
    "hooks/hooks.json": '{"modules": ["./register.ts"]}',
    "hooks/register.ts": """let calls: number = 0
export function register(on) {
  on('tool.call', async $ => {
    // A real mod parses and formats, and the garbage from that is what makes a heap grow.
    const rows = Array.from({ length: 20_000 }, (_, n) => JSON.stringify({ n, text: n.toString(2) }))
    $.ui.status(rows.length.toLocaleString('en'))
    return { deny: `call ${++calls} in ${await $.session.id()}` }
  })
}""",
}


def call(where, session):
    _, reply = where.timed(where.entry(), where.payload("ls", session))
    return json.loads(reply)["hookSpecificOutput"]["permissionDecisionReason"]


def main():
    with machine() as where:
        for name, text in MOD.items():
            (where.home / "counter" / name).parent.mkdir(parents=True, exist_ok=True)
            (where.home / "counter" / name).write_text(text)
        where.modgate("mods", "add", where.home / "counter")
        call(where, "first")
        one = where.daemon_megabytes()
        for number in range(1, CALLS + 1):
            for session in map(str, range(SESSIONS)):
                # Each session counts its own calls, which shows that module variables are apart.
                assert call(where, session) == f"call {number} in {session}"
        busy = where.daemon_megabytes()
        time.sleep(REST_SECONDS)
        many = where.daemon_megabytes()
    print("\n| Resident memory of the daemon and its children, with one mod | MB |\n|---|---:|")
    print(f"| 1 session | {one:.0f} |")
    print(f"| {SESSIONS} more sessions, right after {CALLS} calls each | {busy:.0f} |")
    print(f"| The same, {REST_SECONDS} s later | {many:.0f} |")
    print(f"| Each further session, at rest | {(many - one) / SESSIONS:.1f} |")


if __name__ == "__main__":
    main()
