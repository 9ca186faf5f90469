"""The parts of a phrase, which is the one form of a command, a request and a tool's call: terms, and named options."""

import re
from collections.abc import Iterator

from modgate_engine.facts.arguments import leaves
from modgate_engine.facts.model import Phrase, Standing, Term
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary

_WORD = re.compile(r"[:+_.]*[A-Za-z][\w:.@-]*(?:\[.*\])?")
_FILE = re.compile(r".*\.(?:[a-z]{1,2}|ya?ml|json|toml|sql|txt|csv|jar|[cm]js|[jt]sx|php|exs|ps1|dll|log|html|xml)")
_MUTATION = re.compile(r"(?:^|[\"'=])\s*mutation\b[^{]{0,300}\{(.*)", re.DOTALL)
_GRAPHQL_PART = re.compile(r'"(?:[^"\\]|\\.)*"|[{}()]|\w+\s*:|\w+')
_IDENTIFIER = re.compile(r"(?=.*\d.*\d)[A-Za-z0-9]{20,}")
_DOTTED_NAME = re.compile(
    r"(?:com|org|net|io)\.[\w.]+|[\w-]+\.[\w.-]+\.(?:[A-Z]\w*|com|org|net|io|dev)"
)  # a class or a host
_ROUTE = re.compile(r"[\w/-]*/(?:delete|destroy|drop|purge|wipe|truncate)[\w-]*|migrate/(?:fresh|redo|down)")
SCRIPT = re.compile(r"\.(?:sh|bash|py|rb|[cm]?[jt]s|php|pl|exs|ps1|bat|cmd|go|jar|ya?ml)$")
OFF = ("false", "$false", "no", "none", "0", "off", "never")
MOST_TERMS = 8
MOST_OPTIONS = 64
Options = list[tuple[str, str]]


def terms_of(text: str, standing: Standing) -> list[Term]:
    if len(text) > 200 or " " in text or "://" in text or "::" in text or _IDENTIFIER.fullmatch(text):
        return []
    if _ROUTE.fullmatch(text) and standing != "file":  # such as `db/drop-all-tables`
        return [Term(text, "word")]
    if re.match(r"/(?:v\d|api)\b", text):
        return [Term(part, standing) for part in text.split("/")[2:]]
    if "/" in text or _FILE.fullmatch(text) or _DOTTED_NAME.fullmatch(text) or standing == "file":
        if text.startswith("//"):  # a build tool's label, whose folders may name the target
            return [Term(text, "file")]
        folder, _, name = text.rstrip("/").rpartition("/")
        return [Term(SCRIPT.sub("", f"{folder.rpartition('/')[2]}/{name}"), "file")]
    return [Term(text, standing)] if _WORD.fullmatch(text) else []


def options_of(value: object) -> Options:
    """A JSON value as options. `true` is a flag without a value."""
    groups = (
        [(str(key), "") for key, inner in value.items() if isinstance(inner, dict | list)]
        if isinstance(value, dict)
        else []
    )
    return groups + [(key, "" if leaf is True else str(leaf)) for key, leaf in leaves(value) if leaf != ""]


def with_pointers(options: Options) -> Options:
    """The `path` of a JSON Patch is no file. It says what is changed, which may be production."""
    is_a_patch = any(name == "op" for name, _ in options)
    return [("pointer" if is_a_patch and name == "path" else name, value) for name, value in options]


def only_looks(name: str, vocabulary: Vocabulary) -> bool:
    """What such a tool or address is given is a question, whatever verbs it holds."""
    words = words_of(name)
    reads = (vocabulary.verbs.of((word,)) == "read" and word != "make" for word in words)
    return "search" in (*words[:1], *words[-1:]) or any(reads)


def mutations_in(source: str, by: str, options: Options, target: str, vocabulary: Vocabulary) -> Iterator[Phrase]:
    """Each top field of a GraphQL mutation, unless a message or a file only quotes it."""
    for name, text in options[:MOST_OPTIONS]:
        words = words_of(name)
        if "mutation" not in text or (vocabulary.flags.of(words) == "prose" and words not in (("query",), ("q",))):
            continue
        found, depth = _MUTATION.search(text[:20_000]), 0
        for part in _GRAPHQL_PART.findall(found[1].replace('\\"', '"').replace("\\n", " ") if found else ""):
            depth += (part in "{(") - (part in "})")
            if depth == 0 and part.isidentifier():
                yield Phrase(source, by, [Term(part, "word")], options, target)
