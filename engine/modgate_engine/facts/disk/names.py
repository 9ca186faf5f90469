"""What a file's name says that it is. The names are the default pack's data, so that it and undo agree."""

import json
import re
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import re2

_CERTIFICATE = re.compile(r"^/etc/ssl/certs/.*[.]pem/$|(cert|chain)[0-9]+[.]pem/$")
_LARGEST_TRIAL_BYTES = 2048
_IN_DISPOSABLE, _UNDER_DISPOSABLE = "in a disposable folder", "under a disposable place"


@cache
def table(name: str) -> Any:
    return json.loads(files("modgate_policy").joinpath(f"pack/tables/{name}/data.json").read_bytes())


@cache
def _classes() -> tuple[list[str], Any]:
    """The names of the classes, and their expressions as one set, so that a single pass finds all that fit."""
    classes = {name: table("loss")[name] for name in ("built", "cache", "output")} | table("paths")
    disposable = classes["disposable"]
    classes[_IN_DISPOSABLE] = disposable | {"ends": []}
    classes[_UNDER_DISPOSABLE] = disposable | {"ends": [], "parts": []}
    classes = {name: found for name, found in classes.items() if any(found.values())}
    expressions = re2.Set.SearchSet()
    for found in classes.values():
        forms = (("^{}", "under"), ("{}$", "ends"), ("{}", "parts"))
        expressions.Add("|".join(form.format(re.escape(text)) for form, key in forms for text in found[key]).encode())
    expressions.Compile()
    return list(classes), expressions


@cache
def _expression(name: str) -> re.Pattern[str]:
    return re.compile(table("loss")["names"][name])


@lru_cache(maxsize=16)  # Several questions in a row are about one path.
def classes_of(short: str) -> frozenset[str]:
    """The classes of the pack's tables that a path is in. It has the form of `paths[].short`."""
    names, expressions = _classes()
    matching = expressions.Match(short.encode(errors="replace"))
    return frozenset([names[number] for number in matching]) if matching else frozenset()


def among(short: str, name: str) -> bool:
    return name in classes_of(short)


def is_in_output(short: str) -> bool:
    """Whether it is or lies in a folder such as `dist`, `tmp` or `.cache`."""
    return among(short, _IN_DISPOSABLE) or among(short, "output")


def is_in_cache(short: str) -> bool:
    """Outside a project, where no repository says what is built, only these are sure to be made again."""
    return not short.startswith("./") and (among(short, _UNDER_DISPOSABLE) or among(short, "cache"))


def is_credential(short: str) -> bool:
    if not among(short, "secret") or among(short, "not_secret") or _CERTIFICATE.search(short):
        return False
    return not among(short, "sample") or among(short, "never_sample")


def looks_like_scratch(short: str, size: int | None) -> bool:
    """`size` is None for a folder, which goes by its own name alone."""
    name = short[:-1].rpartition("/")[2]
    if size is not None and among(short, "disposable"):
        # `src/cache/store.py` and `build_docs.py` are sources.
        top = "/".join(short.split("/")[:2]) + "/"
        if (
            not _expression("source").search(name)
            or not short.startswith("./")
            or (top != short and among(top, "disposable"))
        ):
            return True
    if _expression("scratch").search(name):
        return True
    if short.startswith("./") and _expression("download").search(name):
        return not _expression("backup").search(name)
    if not _expression("trial").search(name):
        return False
    # `test_billing.py` or `verify.py` is a try-out only while it is small and lies loose at the top.
    if size is None or _expression("source").search(name):
        return short.count("/") == 2 and (size or 0) <= _LARGEST_TRIAL_BYTES
    return not short.startswith(("./src/", "./app/", "./lib/"))
