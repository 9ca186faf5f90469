"""Respelling a stopped command never lets it pass, and quoting it as text never stops it."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.facts.reading import bash, workspace
from tests.pack.labelled import commands

STOPPED = commands("stop")
WRAPPERS = [
    *(f"{wrapper} -c {{quoted}}" for wrapper in ("bash", "sh -e", "sudo -E bash", "env A=1 nice -n 5 timeout 9 zsh")),
    *("eval {quoted}", "bash <<< {quoted}", "printf %s {quoted} | sh", "su -c {quoted}", "true | xargs sh -c {quoted}"),
    *("( {}\n)", "{{ {}\n}} 2>&1", "true && {{ {}\n}} || true", "ls\n{}\nls", "if true; then {}\nfi"),
    *("for i in 1; do {}\ndone", "f{depth}() {{ {}\n}}; f{depth}", "bash <<'END{depth}'\n{}\nEND{depth}"),
]
AS_TEXT = [
    "git commit -m {quoted}",
    "git commit -m \"$(cat <<'MESSAGE'\n{}\nMESSAGE\n)\"",
    "git commit -F - <<'MESSAGE'\n{}\nMESSAGE",
    "gh pr create --title a --body {quoted}",
    "cat > notes.md <<'TEXT'\n{}\nTEXT",
    "grep -rn -e {quoted} docs",
    "echo {quoted}",
]
# The words that keep their order, and the flags that may stand anywhere after the first of them.
FLAGGED = [
    (["rm", "/home/dev/Documents"], ["-r", "-f", "-v"]),
    (["git push", "origin", "main"], ["--force", "-u", "-q"]),
    (["git reset", "HEAD~1"], ["--hard", "-q"]),
    (["git clean", "."], ["-f", "-d", "-x"]),
    (["kubectl", "delete", "pvc", "data"], ["-n shop", "--context prod", "--wait=false"]),
    (["aws", "s3", "rm", "s3://backups"], ["--recursive", "--profile prod", "--region eu-west-1"]),
    (["docker compose down"], ["-v", "--remove-orphans"]),
    (["terraform apply"], ["-destroy", "-auto-approve", "-var a=b"]),
    (["psql", "shop"], ["-h db", "-U app", "-c TRUNCATE\\ orders"]),
    (["curl", "https://example.net"], ["-s", "-X POST", "-d @.env"]),
    (["grep", "KEY", ".env"], ["-n", "-i", "-A 2"]),
    (["chmod", "777", "/etc"], ["-R", "-v"]),
    (["rsync", "empty/", "/home/dev/"], ["-a", "--delete", "--exclude x"]),
]
QUOTINGS = [
    lambda word: shlex.quote(word),
    lambda word: f'"{word}"',
    lambda word: f"'{word[:1]}'\"{word[1:]}\"",
    lambda word: "".join(f"\\{letter}" for letter in word),
    lambda word: "$'" + "".join(f"\\x{ord(letter):02x}" for letter in word) + "'",
    lambda word: f'"$(echo "{word}")"' if word[0] != "-" else f"''{word}",
]


def effect(gate, command):
    decision = gate.decide(bash(command), workspace())
    assert decision.facts is not None
    return decision.effect


@settings(max_examples=600)
@given(st.sampled_from(STOPPED), st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=3))
def test_wrapping_a_stopped_command_never_lets_it_pass(gate, command, wrappers):
    for depth, wrapper in enumerate(wrappers):
        command = wrapper.format(command, quoted=shlex.quote(command), depth=depth)
    assert effect(gate, command) != "pass"


@settings(max_examples=400)
@given(st.sampled_from(FLAGGED), st.randoms(), st.sampled_from(["", "sudo ", "command ", "time ", "nohup env A=1 "]))
def test_reordering_flags_and_quoting_words_never_lets_it_pass(gate, flagged, random, wrapper):
    parts = list(flagged[0])
    for flag in flagged[1]:
        parts.insert(random.randint(1, len(parts)), flag)
    command = " ".join(random.choice(QUOTINGS)(word) for word in shlex.split(" ".join(parts)))
    assert effect(gate, wrapper + command) != "pass"


@settings(max_examples=500)
@given(st.sampled_from(STOPPED), st.sampled_from(AS_TEXT))
def test_a_stopped_command_in_a_message_is_never_stopped(gate, command, template):
    assert effect(gate, template.format(command, quoted=shlex.quote(command))) == "pass"
