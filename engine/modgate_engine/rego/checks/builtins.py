"""The built-in functions that regopy has: what they take and what they give."""

from collections.abc import Iterable
from typing import NamedTuple

from modgate_engine.rego.checks import shapes
from modgate_engine.rego.checks.problems import quoted, suggestion
from modgate_engine.rego.checks.shapes import ANY, BOOLEAN, NUMBER, STRING, Shape, Shapes, union
from modgate_engine.rego.syntax.tree import Node

FOLDED: Shapes = (Shape("string"),)
"""What `lower` and `upper` give."""

_TYPES = {
    "s": ("string",),
    "n": ("number",),
    "a": ("array",),
    "o": ("object",),
    "e": ("set",),
    "l": ("array", "set"),
    "t": ("string", "array", "set"),
    "c": ("string", "array", "set", "object"),
}
_RESULTS = {
    "s": STRING,
    "n": NUMBER,
    "b": BOOLEAN,
    "f": FOLDED,
    "w": (Shape("array", items=STRING),),
    "p": (Shape("array", items=STRING, length=1),),
    "i": (Shape("array", items=NUMBER),),
    "e": (Shape("set", items=ANY),),
    "?": ANY,
}
# One letter of `_TYPES` for each parameter, then one of `_RESULTS`. `?` is anything.
_BY_SIGNATURE = {
    ">?": "opa.runtime",
    ">n": "time.now_ns",
    "n>n": "abs ceil floor round bits.negate",
    "nn>n": "bits.and bits.lsh bits.or bits.rsh bits.xor div mul plus rem",
    "nn>i": "numbers.range",
    "nnn>i": "numbers.range_step",
    "nn>s": "format_int",
    "c>n": "count",
    "l>n": "sum product",
    "l>?": "max min sort",
    "a>?": "array.flatten array.reverse object.union_n",
    "aa>?": "array.concat",
    "ann>?": "array.slice",
    "e>e": "intersection union",
    "ee>e": "and or",
    "o>e": "object.keys",
    "o>s": "urlquery.encode_object",
    "oo>?": "object.union",
    "o?>?": "object.filter object.remove json.filter json.remove graph.reachable graph.reachable_paths",
    "o??>?": "object.get",
    "ooo>s": "io.jwt.encode_sign",
    "os>s": "strings.replace_n",
    "s>f": "lower upper",
    "s>s": "base64.decode base64.encode base64url.decode base64url.encode base64url.encode_no_pad crypto.md5 "
    "crypto.sha1 crypto.sha256 glob.quote_meta hex.decode hex.encode strings.reverse trim_space urlquery.decode "
    "urlquery.encode uuid.rfc4122",
    "s>n": "time.parse_duration_ns time.parse_rfc3339_ns units.parse units.parse_bytes",
    "s>?": "crypto.parse_private_keys crypto.x509.parse_and_verify_certificates crypto.x509.parse_certificate_request "
    "crypto.x509.parse_certificates crypto.x509.parse_rsa_private_key io.jwt.decode json.unmarshal uri.parse "
    "urlquery.decode_object uuid.parse yaml.unmarshal",
    "ss>b": "contains endswith startswith regex.match regex.globs_match crypto.hmac.equal io.jwt.verify_eddsa "
    + " ".join(f"io.jwt.verify_{scheme}{bits}" for scheme in ("es", "hs", "ps", "rs") for bits in (256, 384, 512)),
    "ss>s": "trim trim_left trim_prefix trim_right trim_suffix crypto.hmac.md5 crypto.hmac.sha1 crypto.hmac.sha256 "
    "crypto.hmac.sha512",
    "ss>n": "indexof semver.compare strings.count time.parse_ns",
    "ss>i": "indexof_n",
    "ss>p": "split regex.split",
    "ss>?": "crypto.x509.parse_keypair",
    "sn>n": "rand.intn",
    "so>?": "io.jwt.decode_verify",
    "sa>s": "sprintf",
    "sl>s": "concat",
    "snn>s": "substring",
    "sss>s": "replace regex.replace io.jwt.encode_sign_raw",
    "ssn>w": "regex.find_n",
    "ssn>?": "regex.find_all_string_submatch_n",
    "s?s>b": "glob.match",
    "ssss>b": "regex.template_match",
    "tt>b": "strings.any_prefix_match strings.any_suffix_match",
    "?>b": "is_array is_boolean is_null is_number is_object is_set is_string base64.is_valid json.is_valid "
    "regex.is_valid semver.is_valid uri.is_valid yaml.is_valid",
    "?>s": "json.marshal time.format time.weekday type_name yaml.marshal",
    "?>n": "to_number",
    "?>?": "time.clock time.date walk",
    "??>b": "equal gt gte lt lte neq object.subset",
    "??>?": "json.marshal_with_options json.patch minus time.diff",
    "nnnn>n": "time.add_date",
}
# By prefix. OPA has these and regopy does not, or they are Rego v0.
_INSTEAD = {
    "net.": "compare `input.urls[_].host` with `startswith` or `regex.match`",
    "http.send": "put what it would fetch in data.json",
    "rego.metadata.": "write the value in the rule",
    "trace": "write `print`",
    "json.match_schema": "test the fields one by one",
    "json.verify_schema": "test the fields one by one",
    "graphql.": "match the text with a pattern in data.json",
    "strings.render_template": "write `sprintf`",
    "re_match": "write `regex.match`",
    "set_diff": "write `a - b`",
    "any": "write `some x in xs` and a condition",
    "all": "write `every x in xs { ... }`",
    "cast_": "use the value as it is",
}


class Signature(NamedTuple):
    parameters: str
    result: str


SIGNATURES = {
    name: Signature(*signature.split(">")) for signature, names in _BY_SIGNATURE.items() for name in names.split()
}


def unknown(name: str, own_functions: Iterable[str]) -> str:
    for prefix, advice in _INSTEAD.items():
        if name == prefix or (prefix[-1] in "._" and name.startswith(prefix)):
            return f"regopy has no `{name}`; {advice}"
    known = {*SIGNATURES, *own_functions} - {name}
    return f"there is no function `{name}`; {suggestion(name, known, 'define it, or import its package')}"


def wrong_argument(name: str, node: Node, arguments: tuple[Shapes, ...]) -> str | None:
    for letter, part, found in zip(SIGNATURES[name].parameters, node.parts, arguments, strict=False):
        if letter in _TYPES and shapes.never(found, _TYPES[letter]):
            wanted = " or ".join(_TYPES[letter])
            advice = "loop with `some x in ...`" if shapes.types(found) <= shapes.COLLECTIONS else "correct the call"
            return f"{quoted(part.text)} is {shapes.describe(found)}, where `{name}` takes type {wanted}; {advice}"
    return None


def result(name: str, arguments: tuple[Shapes, ...]) -> Shapes:
    match name:
        case "max" | "min":
            return shapes.members(arguments[0])
        case "sort" | "array.reverse" | "array.slice":
            return (Shape("array", items=shapes.members(arguments[0])),)
        case "array.concat":
            return (Shape("array", items=union(*map(shapes.members, arguments))),)
        case "object.get" if "any" not in shapes.types(arguments[0]) and shapes.types(arguments[1]) == {"string"}:
            return _got(*arguments)
        case "object.union" if all(len(side) == 1 and side[0].type == "object" for side in arguments):
            (under,), (over,) = arguments
            if not over.items:
                return (Shape("object", {**under.fields, **over.fields}, under.items),)
    return _RESULTS[SIGNATURES[name].result]


def _got(objects: Shapes, keys: Shapes, default: Shapes) -> Shapes:
    if len(keys) > 1 or len(keys[0].choices or ()) != 1:
        return union(shapes.members(objects), default)
    key = (keys[0].choices or ())[0]
    # Where no row has the key yet, the default alone says too little of what may come.
    found = union(*(shape.fields.get(key, shape.items) for shape in objects))
    return union(found or ANY, default)
