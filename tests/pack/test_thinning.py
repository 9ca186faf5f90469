"""A large call is shown to the default pack without its repeats, and must be judged as if it were shown whole."""

import random

from modgate_engine.facts import DiskWorkspace, facts
from modgate_engine.rego import layer
from modgate_engine.rego.layer import Layer
from modgate_engine.rego.pack import Pack
from modgate_engine.rego.thinning import thinned
from tests.engine.facts.reading import bash, make_repository, write_files
from tests.pack.labelled import commands

STEPS = ("rm {}", "echo 1 > {}", "cat {}", "cp {} docs/copy.md", "mv {} /tmp/a", "touch {}", "echo 1 >> {}")


def names_in_tables():
    classes = Pack.default().data["tables"]["paths"].values()
    marks = [text for found in classes for texts in found.values() for text in texts if text[0] != "~"]
    return [
        f"x{mark}y".removesuffix("/y").replace("x./", "").replace(" ", "")
        for mark in marks
        if "*" not in mark and "<" not in mark
    ]


def test_thinning_changes_no_finding(home, program, monkeypatch):
    program("git")
    project, chance, rules = make_repository(home), random.Random(3), Layer(Pack.default())
    ordinary = [f"{folder}/{number}.py" for folder in ("drafts", "generated", "build", "gone") for number in range(5)]
    write_files(project, dict.fromkeys(ordinary[:15], "1"))
    names, dangers, documents = names_in_tables(), commands("stop"), []
    for _ in range(40):
        step = chance.choice(STEPS)
        lines = [step.format(name) for name in (*ordinary, *chance.sample(names, 8))]
        script = "\n".join([*lines, chance.choice(dangers)])
        documents.append(facts(bash(script, project), DiskWorkspace(str(project), str(home))).document)
    for name in ("commands", "paths"):
        assert sum(len(one[name]) - len(thinned(one)[name]) for one in documents) > 400
    found = [rules.raised(document, ()) for document in documents]
    monkeypatch.setattr(layer, "thinned", dict)
    assert found == [rules.raised(document, ()) for document in documents]


def test_a_pack_with_a_rule_of_its_own_sees_every_path():
    rule = """package modgate.rules.acme
deny contains {"id": "acme.many", "reason": "Too many."} if count(input.paths) == 40"""
    document = facts(
        bash("cat " + " ".join(f"{number}.py" for number in range(40))), DiskWorkspace("/a/b", "/h")
    ).document
    pack = Pack.of({**Pack.default().files, "acme.rego": rule})
    assert [finding.id for finding in Layer(pack).raised(document, ())] == ["acme.many"]
