"""Puts an HTTP request into phrases."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl

from modgate_engine.facts.actions.phrases import (
    MOST_OPTIONS,
    mutations_in,
    only_looks,
    options_of,
    with_pointers,
)
from modgate_engine.facts.model import Phrase, Term, Url
from modgate_engine.facts.names import words_of
from modgate_engine.facts.vocabulary import Vocabulary

_LOOPBACK = re.compile(r"|localhost|.*\.localhost|127\.[\d.]+|0\.0\.0\.0|::1|host\.docker\.internal")
_COLLECTION = re.compile(r"/[a-z_-]+s/?$")
_APIS = ("/v1/", "/v2/", "/v3/", "/api/", "/apps/")
_SECRET_STORE = re.compile(r"/(?:secret/(?!metadata)|secrets/download|config-vars$)")
_STATED_LOSS = re.compile(r"(?i)[?&](?:action|op|cmd|command)=(?:delete|drop|purge|destroy)")
METHODS = {"DELETE": "delete", "POST": "create", "PUT": "update", "PATCH": "update"}


def of_request(url: Url, vocabulary: Vocabulary) -> Iterator[Phrase]:
    """The path's last parts may hold the verb, as in `/jobs/7/purge`. If not, the method is the verb."""
    # Some old interfaces destroy on a GET. A page about deleting has no query, and needs no credential.
    is_a_command = vocabulary.verbs.of((url.path.rpartition("/")[2],)) == "destroy" and url.credentials
    by = f"{url.method} {url.host}{url.path}"
    if url.method == "GET" and "output" in url.to and _SECRET_STORE.search(url.path) and url.path.startswith(_APIS):
        yield Phrase("request", by, [Term("get-secret", "word")], [])
    destroys = "?" in url.address and (is_a_command or _STATED_LOSS.search(url.address))
    if url.method not in METHODS and not (url.method == "GET" and destroys):
        return
    port = re.search(r":(\d+)(?:/|$)", url.address.partition("?")[0])
    options = [*parse_qsl(url.address.partition("?")[2][:2000]), *_fields(url.body)][:MOST_OPTIONS]
    options += [("key", text.rpartition(" ")[2]) for text in url.credentials]
    options = with_pointers(options)
    everything = url.path.endswith(("*", "/_all"))
    in_bulk = url.path.endswith(("/batch", "/bulk")) or (
        url.method == "DELETE" and _is_collection(url.path, vocabulary)
    )
    if _LOOPBACK.fullmatch(url.host):
        # What answers here is the developer's own program, unless the port is a database's.
        is_a_store = everything or (port and vocabulary.objects.of((port[1],)))
        target = "development" if is_a_store and "test" not in vocabulary.targets.within(words_of(url.path)) else "test"
    else:
        options.append(("host", url.host))
        is_near = url.host.endswith(".local") or not re.search("[.$]", url.host)  # such as a container beside this one
        target = "test" if is_near else "remote"
    mutations = list(mutations_in("request", by, options, target, vocabulary))
    if mutations or "graphql" in url.path.lower():
        yield from mutations
        return
    parts = [part for part in url.path.split("/") if re.search("[A-Za-z]{2}", part) and part[0] != "$"][-4:]
    marks = ("everything",) if everything or in_bulk else ()
    context = [Term(port[1] if port and target != "remote" else "", "context")]
    context += [Term(part, "context") for part in parts]
    stated = [value for name, value in options if name.lower() in ("action", "operation", "command", "op", "_method")]
    phrase = Phrase("request", by, [*context, Term(METHODS.get(url.method, ""), "word")], options, target, marks)
    if url.method != "DELETE":
        for last in parts[-1:]:
            verb = Term("trigger" if last == "build" else last, "word")
            phrase = replace(phrase, terms=[*context[:-1], verb], otherwise=phrase)
        for text in stated[:1] if not only_looks(url.path.rpartition("/")[2], vocabulary) else ():
            phrase = replace(phrase, terms=[*context, Term(text, "word")], otherwise=phrase)
    yield phrase


def _is_collection(path: str, vocabulary: Vocabulary) -> bool:
    """The tags of one ticket are no more than a tag."""
    last = path.rstrip("/").rpartition("/")[2]
    return bool(_COLLECTION.search(path)) and vocabulary.objects.of((last.removesuffix("s"),)) != "trifle"


def _fields(body: Iterable[str]) -> Iterator[tuple[str, str]]:
    for text in body:
        with suppress(ValueError, RecursionError):
            yield from options_of(json.loads(text))
            continue
        if text.lstrip().startswith(("{", "mutation")):
            yield "query", text
        else:
            yield from parse_qsl(text[:2000].replace(":=", "="))
