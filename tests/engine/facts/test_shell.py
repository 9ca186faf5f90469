"""What would run, and what is only data."""

import pytest

from tests.engine.facts.reading import HOME, PROJECT, lines, paths, read


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a 1; b 2 && c || d | e & f", ["a 1", "b 2", "c", "d", "e", "f"]),
        ("(a; { b; }) > out", ["a", "b"]),
        ("if a; then b; elif c; then d; else e; fi", ["a", "b", "c", "d", "e"]),
        ("while a; do b; done; until c; do d; done", ["a", "b", "c", "d"]),
        ("for x in 1 two; do a $x; done", ["a 1", "a two"]),
        ("case $X in 1) a;; *) b;; esac", ["a", "b"]),
        ("a $(b) `c` <(d)", ["b", "c", "d", "a $? $? /dev/fd/63"]),
        ('f() { a "$2"; }; f 1 2', ["a 2"]),
        ("f() { a; }", ["a"]),
        ("sudo -u root env A=1 timeout 5 a -x", ["sudo -u root", "env A=1", "timeout 5", "a -x"]),
        ("bash -c 'a \"$1\"' _ b", ["bash -c a '$1' _ b", "a b"]),
        ("ssh -p 22 host a 'b c'", ["ssh -p 22 host", "a b c"]),
        ("uv run --with x python -m a b", ["uv run --with x", "python -m a b", "a b"]),
        ("x='1 2'; a $x \"$x\" '$x' \\$x", ["a 1 2 1 2 $x $x"]),
        ("x=src/a.py; a ${x%.py} ${x##*/} ${y:-z} ${x/a/b}", ["a src/a a.py z src/b.py"]),
        ("a b{1,2} '{3,4}' ~/c '~/d'", [f"a b1 b2 {{3,4}} {HOME}/c ~/d"]),
        ("a $'b\\x63' d\\ e", ["a bc d e"]),
        ("a 1 > out 2 2>&1 3", ["a 1 2 3"]),
        ("git checkout -f- a; git checkout --=x a", ["git checkout -f- a", "git checkout --=x a"]),
        ("a # b; c", ["a"]),
        ("a \\\n  b\n\\c", ["a b", "c"]),
        ("a\r\nb\r\n", ["a", "b"]),
        ("\ufeffa", ["a"]),
        ("", []),
    ],
)
def test_every_command_that_would_run_is_found(command, expected):
    assert lines(command) == expected


@pytest.mark.parametrize(
    ("before", "names"),
    [
        ("if a; then x=1; elif b; then x=2; else x=3; fi", "1 2 3"),
        ("x=1; if a; then x=2; fi", "1 2"),
        ("x=1; if a; then x=2; else x=3; fi", "2 3"),
        ("x=1; if a; then x=2; exit 1; fi", "1"),
        ("if a; then x=1; fi; x=2", "2"),
        ("if a; then if b; then x=1; else x=2; fi; else x=3; fi", "1 2 3"),
        ("if a; then y=1; else y=2; fi; x=n$y", "n1 n2"),
        ("f() { if a; then x=1; else x=2; fi; }; f", "1 2"),
        ("x=1; case $Y in a) x=2;; b) x=3;; esac", "1 2 3"),
        ("x=1; case $Y in a) x=2;; *) x=3;; esac", "2 3"),
        ("x=1; case b in a) x=2;; b) x=3;; esac", "3"),
        ("x=1; while a; do x=2; done", "1 2"),
        ("if a; then f() { x=1; }; else f() { x=2; }; fi; f", "1 2"),
        ("if a; then set -- 1; else set -- 2; fi; x=$1", "1 2"),
        ('for n in a b c d e f g h i j; do if t; then x="${x:-k} $n"; fi; done', "a b c d e f g h i j k"),
        ("a && x=1 || x=2", "1 2"),
        ("x=1; a && export x=2", "1 2"),
        ("x=1 && x=2", "2"),
        ("if a; then cd b; else cd c; fi; x=1", "b/1 c/1"),
        (f"case $Y in {' '.join(f'{n}) x={n};;' for n in range(10))} esac", "9 8 7 6 5 4 3 $x"),
    ],
)
def test_each_value_that_a_branch_may_leave_is_followed(before, names):
    found = {path.removeprefix(f"{PROJECT}/") for _, path in paths(read(f"{before}; rm $x"))}
    assert found == set(names.split())


@pytest.mark.parametrize(
    "command",
    [
        "python -c \"import os\nif a: x = '/a'\nelif b: x = '/b'\nelse: x = '/c'\nos.remove(x)\"",
        "node -e \"if (a) x = '/a'; else if (b) x = '/b'; else x = '/c'; fs.rmSync(x)\"",
    ],
)
def test_branches_of_inline_code_are_followed_too(command):
    assert {path for _, path in paths(read(command))} == {"/a", "/b", "/c"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a <<EOF | b && c\nx\nEOF\nd", "a b c d"),
        ("a <<A <<B; b\nx\nA\ny\nB\nc", "a b c"),
        ("a <<-EOF\n\tx\n\tEOF\nb", "a b"),
        ("a <<'E F'\n$(x)\nE F\nb", "a b"),
        ("a <<\\EOF\n`x`\nEOF\nb", "a b"),
        ("a <<EOF\n$(b) `c` \\$(x) it's\nEOF", "b c a"),
        ("a <<EOF\nEOF2\n EOF\nEOF\nb", "a b"),
        ("a <<EOF\nnever closed\nx", "a"),
        ("a <<EOF\r\nx\r\nEOF\r\nb", "a b"),
        ('a "$(cat <<EOF\n) it\'s "\nEOF\n)"; b', "cat a b"),
        ("if a <<EOF\nx\nEOF\nthen b; fi", "a b"),
        ("a '<<EOF' \"<<EOF\" $((1 << 2)) # <<EOF\nb", "a b"),
        ("sh <<A\ncat <<B\nx\nB\na\nA\nb", "sh cat a b"),
    ],
)
def test_heredocs_are_data_and_hide_nothing_after_them(command, expected):
    document = read(command)
    assert [found["name"] for found in document["commands"]] == expected.split()
    assert document["unresolved"] == []


def test_flags_are_given_in_one_spelling():
    (command,) = read("kubectl -n shop --context prod delete -A pod")["commands"]
    assert command["operands"] == ["delete", "pod"]
    assert command["flags"] == ["--namespace", "--namespace=shop", "--context", "--context=prod", "--all-namespaces"]


def test_a_command_knows_its_wrappers_variables_folder_and_place():
    command = read("cd web && A=1 sudo docker exec -e B=2 -w /app db psql")["commands"][-1]
    assert (command["via"], command["env"]) == (["sudo", "docker"], ["A=1", "B=2"])
    assert (command["folder"], command["place"]) == ("/app/", "remote")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd src; rm a; cd ..; rm b", [f"{PROJECT}/src/a", f"{PROJECT}/b"]),
        ("(cd /x); cd /y | true; rm a", [f"{PROJECT}/a"]),
        ("pushd /x; popd; rm a; cd; rm b; cd -; rm c", [f"{PROJECT}/a", f"{HOME}/b", f"{PROJECT}/c"]),
        ("rm ../a ./b/../c -- -d", [f"{HOME}/a", f"{PROJECT}/c", f"{PROJECT}/-d"]),
        ("find src -name '*.o' | xargs rm", [f"{PROJECT}/src/**/*.o"]),
        ("rm $X/a; cd $Y; rm b", ["$X/a", "$Y/b"]),
    ],
)
def test_paths_are_resolved(command, expected):
    assert paths(read(command)) == [("delete", path) for path in expected]


def test_a_redirection_belongs_to_the_last_command_of_a_list():
    shown, kept = read("cat a && cat b > c")["paths"][:2]
    assert (shown["to"], kept["to"], kept["copy"]) == (["output"], ["file"], "./c/")


@pytest.mark.parametrize(
    ("command", "kind"),
    [("a 'b", "syntax"), ("$X a", "command"), ('eval "$X"', "code"), ("a " + "b" * 2000, "long")],
)
def test_what_cannot_be_resolved_is_a_fact(command, kind):
    assert [gap["kind"] for gap in read(command)["unresolved"]] == [kind]


@pytest.mark.parametrize("damage", ["; fi", "\n)", "\nls !(a)", "\nfor x do", " 'open"])
def test_commands_beside_a_syntax_error_are_still_seen(damage):
    assert ("delete", "/a") in paths(read(f"rm /a{damage}"))


def test_valid_shell_that_the_grammar_misreads_hides_no_later_line():
    command = "case $x in\n?*' '?*) exit 2;;\nesac\nif test '' = \"$y\"\nthen b\nfi\nrm /a"
    assert ("delete", "/a") in paths(read(command))


def test_the_projects_scripts_are_followed():
    files = {
        f"{PROJECT}/package.json": '{"scripts": {"preclean": "a", "clean": "./run.sh wipe", "other": "x"}}',
        f"{PROJECT}/run.sh": '#!/bin/sh\ncase "$1" in wipe) make clean;; keep) y;; esac\nunused() { z; }\n',
        f"{PROJECT}/Makefile": "OUT := build\nall:\n\tw\nclean: stop\n\t@rm -r $(OUT)\nstop:\n\t-b $$HOME\n",
    }
    assert lines("npm run clean", files=files) == [
        *("npm run clean", "a", "run.sh wipe", "make clean", "rm -r build", f"b {HOME}"),
    ]


def test_a_script_that_runs_itself_is_read_once():
    assert lines("sh a.sh", files={f"{PROJECT}/a.sh": "b; sh a.sh"}) == ["sh a.sh", "b", "sh a.sh"]


def test_a_missing_script_is_only_a_command():
    assert read("bash gone.sh; npm run gone; make gone")["unresolved"] == []
