"""Reading and writing controls.toml."""

import re
import tomllib

import jsonschema
import pytest

from modgate_engine.controls.file import blank_controls, read_controls, write_controls
from modgate_engine.controls.model import Controls, Network, Rule, controls_schema
from modgate_engine.errors import PolicyError
from tests.engine.controls.sample import EVERY_SECTION

CONTROLS = read_controls(EVERY_SECTION)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n[network]\nalow = []", "3: unknown key `alow` in [network]; did you mean `allow`?"),
        ("# a\n\n[Networks]", "3: unknown section or key `Networks`; did you mean `network`?"),
        ("[git]\npush-to = []", "2: unknown key `push-to` in [git]; did you mean `push_to`?"),
        ("[git]\nprivate = []", "2: unknown key `private` in [git]; it belongs under [paths]"),
        ('\nnetwork.alow = ["a"]', "2: unknown key `alow`"),
        ('[network]\nallow = [\n"a.dev", # ]\n"b.dev:443"]', "4: `b.dev:443` is not a host; write the host alone"),
        ('[network]\nallow = "a.dev"', "2: `allow` must be a list"),
        ("[network]\nallow = [1]", "2: `allow` takes only text"),
        ('\n[network]\neffect = "ask"', "2: [network] sets no list"),
        ('[[network]]\nallow = ["a"]', "1: `network` is one section"),
        ('[mcp]\nallow = []\neffect = "block"', "3: `block` is no effect"),
        ('[mcp]\nallow = []\nmode = "shadow"', "3: unknown key `mode` in [mcp]; to try a control without stopping"),
        ('[rule]\nid = "a.b"', "1: each rule starts with the line `[[rule]]`"),
        (
            '[[rule]]\nid = "a.b"\ncommand = "a"\nreason = """\n[x]\n"""\n[[rule]]\nid = "a.c"',
            "7: this [[rule]] has no",
        ),
        ('[[rule]]\nid = "a.b"\ncommand = "curl * | sh"', "3: the command pattern `curl * | sh` holds a pipe"),
        ('[packages]\ndeny = ["ctx"]', "2: `ctx` must be ECOSYSTEM:NAME"),
        ('[packages]\ndeny = ["npm:a@1.0"]', "2: `npm:a@1.0` holds a version"),
        ("[paths]\nprivate = ['data\\x']", "2: `data\\x` holds a double quote, a backslash"),
        ('[paths]\nprivate = ["../a"]', "2: `../a` leaves the project"),
        ("[mcp]\nallow = []\nrepositories = []", "3: `repositories` is empty"),
        ("version = 2", "1: `version` must be 1"),
        ("[mcp]\nallow = [a]", "2: is not TOML"),
    ],
)
def test_a_mistake_is_named_by_file_line_and_nearest_key(text, message):
    with pytest.raises(PolicyError) as refusal:
        read_controls(text)
    assert f"controls.toml:{message}" in str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + EVERY_SECTION.replace("\n", "\r\n"),
        EVERY_SECTION.replace('"', "'").rstrip(),
        EVERY_SECTION.replace('"ask"', '"Ask"').replace('"main"', '" main "'),
    ],
)
def test_the_file_as_people_save_it_reads_the_same(saved):
    assert read_controls(saved) == CONTROLS


def test_the_schema_takes_the_sample_and_refuses_an_unknown_key():
    jsonschema.validate(tomllib.loads(EVERY_SECTION), controls_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"network": {"alow": []}}, controls_schema())


def test_the_blank_file_does_nothing_until_its_lines_are_taken_in():
    assert read_controls(blank_controls()) == Controls()
    taken_in = re.sub(r"(?m)^# (?=\[|\w+ = )", "", blank_controls())
    assert len(list(read_controls(taken_in).sections())) == 7


def test_what_is_written_reads_back():
    assert read_controls(write_controls(CONTROLS)) == CONTROLS
    assert write_controls(Controls(network=Network(allow=[]))) == "[network]\nallow = []\n"
    assert write_controls(CONTROLS, over=EVERY_SECTION) == EVERY_SECTION


def test_an_edit_keeps_the_comments_of_what_stays():
    rules = [Rule(id="acme.new", command="terraform destroy"), *CONTROLS.rule]
    edited = CONTROLS.model_copy(update={"network": Network(allow=["*.acme.dev", "b.dev"]), "mcp": None, "rule": rules})
    text = write_controls(edited, over=EVERY_SECTION)
    assert read_controls(text) == edited
    assert "# ours" in text and "# for changes" in text and "# code" not in text
    assert read_controls(write_controls(Controls(), over=text)) == Controls()
