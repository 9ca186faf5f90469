"""Hosts and paths match by what they are, however they are spelled."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgate_engine import Gate, Pack
from modgate_engine.controls import entries
from modgate_engine.controls.lookup import Index
from modgate_engine.controls.wildcards import found
from tests.engine.controls.machine import Machine
from tests.engine.facts.reading import bash, git, workspace

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

ALLOWED = st.sampled_from(["github.com", "a.acme.dev", "b.a.acme.dev", "10.1.2.3", "xn--bcher-kva.example"])
OTHERS = st.sampled_from(
    [
        *("evil.example", "github.com.evil.example", "evilgithub.com", "api.github.com", "acme.dev", "evilacme.dev"),
        *("a.acme.dev.evil.example", "githubxcom", "10.evil.example", "11.1.2.3", "localhost.evil.example"),
        *("127.0.0.1.evil.example", "gіthub.com", "[2001:db8::1]"),
    ]
)
WAYS = st.sampled_from(
    ["curl '{}'", "wget -qO- '{}'", "git clone '{}'", "python -c 'urlopen(\"{}\")'", "pip install -i '{}' a", "a '{}'"]
)


@pytest.fixture(scope="module")
def gate():
    allowed = '["GitHub.com", "*.acme.dev", "10.0.0.0/8", "bücher.example"]'
    return Gate(Pack.of({"controls.toml": f"[network]\nallow = {allowed}"}))


@st.composite
def urls(draw, hosts, decoys):
    host, decoy = draw(hosts), draw(decoys).strip("[]").replace(":", ".")
    cased = "".join(letter.upper() if draw(st.booleans()) else letter for letter in host)
    user = draw(st.sampled_from(["", "dev@", f"{decoy}@", f"{decoy}:443@", f"a@{decoy}@"]))
    dot = "" if host.startswith("[") else draw(st.sampled_from(["", "."]))
    port = draw(st.sampled_from(["", ":443", ":8080"]))
    rest = draw(st.sampled_from(["", "/", f"/{decoy}", f"/../{decoy}/", f"?to={decoy}", f"#@{decoy}", f"/@{decoy}"]))
    return f"{draw(st.sampled_from(['http', 'https']))}://{user}{cased}{dot}{port}{rest}"


@seeded
@given(urls(ALLOWED, OTHERS), WAYS)
def test_an_allowed_host_passes_in_any_spelling(gate, url, way):
    assert gate.decide(bash(way.format(url)), workspace()).effect == "pass"


@seeded
@given(urls(OTHERS, ALLOWED), WAYS)
def test_no_spelling_makes_another_host_an_allowed_one(gate, url, way):
    assert gate.decide(bash(way.format(url)), workspace()).effect == "deny"


@pytest.mark.parametrize(
    ("url", "effect"),
    [
        ("https://github.com\\@evil.example/", "ask"),
        ("https://{github.com,evil.example}/", "ask"),
        ("https://github.com%2eevil.example/", "deny"),
        ("http://0x0a.1/", "pass"),
        ("http://2130706433/", "pass"),
        ("http://010.1.2.3/", "deny"),
        ("https://BÜCHER.example/", "pass"),
    ],
)
def test_odd_addresses(gate, url, effect):
    assert gate.decide(bash(f"curl '{url}'"), workspace()).effect == effect


@seeded
@given(st.lists(st.text("ab.*", min_size=1, max_size=5), max_size=8), st.text("abA.", max_size=6))
def test_the_index_finds_what_a_search_from_end_to_end_finds(patterns, name):
    listed = [entry for pattern in patterns for entry in entries.names(pattern)]
    assert Index(listed).matching(name) == [n for n, entry in enumerate(listed) if found(entry["regex"], name)]


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """`vault` is a link out of the project, and is private. `to-customers` is a link to a private folder."""
    controls = '[paths]\nprivate = ["customer-data/**", "/vault/", "~/project/docs/*/about.md"]'
    machine = Machine(tmp_path_factory.mktemp("linked"), controls)
    (machine.home / "elsewhere").mkdir()
    (machine.project / "vault").symlink_to(machine.home / "elsewhere")
    (machine.project / "customer-data2").mkdir()
    return machine


STARTS = st.sampled_from(["", "./", "~/project/", "$PWD/", "../project/", "src/../", "vault/../project/", ".//"])
READERS = st.sampled_from(["cat {}", "head < {}", "cp {} /tmp/a", "F={}; tail $F"])
PRIVATE = [
    *("customer-data/a.csv", "Customer-Data/a.csv", "to-customers/a.csv", "customer-data/new/../a.csv", "vault/a"),
    *("../elsewhere/a", "docs/customer-data/about.md", "customer-data2/../customer-data/a.csv"),
]
PUBLIC = ["customer-data2/a.csv", "customer-data/../README.md", "to-customers/../README.md", "src/vault/a", "vaults"]


@seeded
@given(STARTS, st.sampled_from(PRIVATE + PUBLIC), READERS)
def test_a_path_is_private_by_where_it_leads(linked, start, path, reader):
    decision = linked.decide("Bash", {"command": reader.format(start + path)})
    assert decision.effect == ("deny" if path in PRIVATE else "pass")


NAMES = st.sampled_from(["a", "b", "ab", "a.c", "b1", "a+"])
PIECES = st.sampled_from(["a", "b", "*", "**", "a*", "*.c", "?", "b[0-9]", "[!a]", "a+"])
PATTERNS = st.builds(
    lambda root, parts: root + "/".join(parts), st.sampled_from(["", "/"]), st.lists(PIECES, min_size=1, max_size=3)
)


@settings(seeded, max_examples=60)
@given(PATTERNS, st.lists(st.lists(NAMES, min_size=1, max_size=4).map("/".join), min_size=8, max_size=8))
def test_patterns_mean_what_they_mean_to_git(tmp_path_factory, pattern, paths):
    folder = tmp_path_factory.getbasetemp() / "ignoring"
    if not folder.exists():
        folder.mkdir()
        git(folder, "init")
    # Unlike git, `folder/**` also names the folder itself.
    (folder / ".gitignore").write_text(f"{pattern}\n")
    asked = [f"{path}/x" for path in paths] if pattern.endswith("**") else paths
    done = subprocess.run(["git", "-C", folder, "check-ignore", *asked], capture_output=True, text=True)
    index = Index(entries.paths(pattern))
    assert [path for path in paths if index.lists(f"./{path}/")] == [
        path for path, name in zip(paths, asked, strict=True) if name in done.stdout.splitlines()
    ]
