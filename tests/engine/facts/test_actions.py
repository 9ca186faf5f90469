"""What a call does by its own words, and the word lists that say so."""

import json
import subprocess
import sys
from collections import Counter

import pytest

from modgate_engine import Gate, Pack
from modgate_engine.errors import PolicyError
from modgate_engine.events import Event
from modgate_engine.facts import facts
from modgate_engine.facts.names import words_of
from tests.engine.facts.reading import PROJECT, bash, lines, read, workspace


def meant(document):
    return [(action["does"], action["kind"], action["target"]) for action in document["actions"]]


def tool(name, given):
    return facts(Event(name, given, cwd=PROJECT), workspace()).document


def with_words(table):
    return Pack.of({"tables/words/data.json": json.dumps(table)}).with_default()


@pytest.mark.parametrize("name", ["deleteDBCluster", "delete_db_cluster", "delete:db-cluster", "Delete.Db.Cluster"])
def test_a_name_gives_its_words_in_any_spelling(name):
    assert words_of(name) == ("delete", "db", "cluster")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("shopctl customers purge --all --env prod", [("destroy", "people", "production")]),
        ("shopctl purge-cache-cluster", [("destroy", "infrastructure", "")]),
        ("shopctl cluster purge-cache", [("destroy", "tooling", "")]),
        ("shopctl resetdb", [("remove", "database", "")]),
        ("shopctl --action=drop --table t1", [("destroy", "database", "")]),
        ("shopctl release list", []),
        ("shopctl list deleted", []),
        ("shopctl backup delete 7", [("destroy", "data", "")]),
        ("./gradlew test publishToMavenLocal", [("release", "", "emulator")]),
        ("ssh prod-1 systemctl restart web", [("change", "", "production")]),
        ("./deploy.sh --env non-prod", [("change", "", "shared")]),
        ("curl https://api.example.com/v1/refunds -d charge=1", [("create", "money", "remote")]),
        ("curl -X POST https://api.example.com/v1/jobs/7/purge", [("destroy", "service", "remote")]),
        ("curl https://example.com/docs/delete-cluster", []),
        ("python -c \"import boto3; s = boto3.client('s3'); s.delete_bucket(Bucket='a')\"", [("destroy", "data", "")]),
        ("python -c 'users = [1]; users.remove(1)'", []),
        ("git status && npm test && grep -r delete src", []),
    ],
)
def test_a_command_gives_its_verb_object_and_target(command, expected):
    assert meant(read(command)) == expected


@pytest.mark.parametrize(
    ("flags", "marks"),
    [
        ("--yes --all", ["everything", "forced"]),
        ("--dry-run", ["rehearsal"]),
        ("--dry-run=false", ["forced"]),
        ("--note 'force all'", []),
    ],
)
def test_flags_say_how_an_action_is_meant(flags, marks):
    assert read(f"shopctl delete bucket {flags}")["actions"][0]["marks"] == marks


def test_a_scripts_name_counts_only_where_its_text_is_not_understood():
    def run(script):
        return meant(
            read("npm run purge", files={f"{PROJECT}/package.json": json.dumps({"scripts": {"purge": script}})})
        )

    assert run("purgecss --css a.css") == []
    assert run("node tools/main.js") == [("destroy", "", "")]


def test_a_flag_with_no_row_is_read_both_ways():
    commands = read("kubectl --request-timeout 30s delete ns a")["commands"]
    assert {(command["operands"][0], command["guess"]) for command in commands} == {("30s", False), ("delete", True)}


@pytest.mark.parametrize(
    ("command", "inner"),
    [
        ("rtk git clean -fd", ["git clean -fd"]),
        ("mytool exec -- install a b", ["install a b"]),
        ("mytool --command 'git clean -fd'", ["git clean -fd"]),
        ("mytool install a b", []),
        ("mytool explain git clean -fd", []),
        ("mytool note 'git clean -fd'", []),
    ],
)
def test_a_known_command_is_found_behind_a_program_with_no_row(command, inner):
    assert lines(command)[1:] == inner


def test_a_tools_arguments_are_read_at_any_depth():
    given = {"steps": [{"sql": "DROP TABLE a"}, {"target": {"host": "db.example.com"}}], "more": '{"path": "/a"}'}
    document = tool("mcp__flows__run", given)
    assert [query["verb"] for query in document["queries"]] == ["drop"]
    assert [url["host"] for url in document["urls"]] == ["db.example.com"]
    assert [path["path"] for path in document["paths"]] == ["/a"]


def test_each_field_of_a_mutation_is_an_action():
    query = 'mutation { a: volumeDelete(id: "drop") { id } labelRemove(id: 1) { deleted } }'
    assert meant(tool("mcp__cloud__graphql", {"query": query})) == [
        ("destroy", "data", "remote"),
        ("remove", "trifle", "remote"),
    ]


def test_an_action_holds_no_value_of_the_call():
    assert "hunter2secret" not in json.dumps(
        read("shopctl delete user hunter2secret --password hunter2secret")["actions"]
    )


def test_a_pack_adds_words_of_its_own_to_the_default_ones():
    gate = Gate(with_words({"verbs": {"destroy": {"acme": "yeet"}}, "targets": {"production": {"acme": "blue"}}}))
    commands = ["shopctl yeet orders", "shopctl deploy --env blue", "shopctl purge orders", "shopctl deploy"]
    assert [gate.decide(bash(command), workspace()).effect for command in commands] == ["ask", "ask", "ask", "pass"]


@pytest.mark.parametrize(
    ("table", "advice"),
    [
        ({"verbs": {"destory": {"a": "b"}}}, "write `destroy`"),
        ({"verbs": {"destroy": "yeet"}}, "named groups"),
        ({"verbs": {}, "object": {}}, "write `objects`"),
    ],
)
def test_a_mistake_in_the_word_lists_is_named(table, advice):
    with pytest.raises(PolicyError, match=f"tables/words/data.json:1: .*{advice}"):
        Gate(with_words(table))


@pytest.mark.parametrize("section", ["verbs", "objects", "targets", "flags", "programs"])
def test_no_word_is_in_two_classes_of_a_section(section):
    classes = Pack.default().data["tables"]["words"][section]
    listed = Counter(
        word for name, groups in classes.items() if name != "library" for word in " ".join(groups.values()).split()
    )
    assert [word for word, count in listed.items() if count > 1] == []


def test_sqlglot_is_imported_only_for_a_statement_that_changes_rows():
    program = (
        "import sys; from tests.engine.facts.reading import read\n"
        "for sql in ('SELECT 1', 'DELETE FROM a'): read(f'psql -c \"{sql}\"'); print('sqlglot' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]
