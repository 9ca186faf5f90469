"""Comparisons and look-ups that can never succeed. Each function gives a message, or None if all may be well."""

import re

from modgate_engine.rego.checks import shapes
from modgate_engine.rego.checks.builtins import FOLDED
from modgate_engine.rego.checks.problems import quoted, suggestion
from modgate_engine.rego.checks.shapes import ANY, COLLECTIONS, Shape, Shapes
from modgate_engine.rego.syntax.tree import Node

ESCAPED = re.compile(r'["\\\x00-\x1f]')
"""What regopy holds escaped, and facts therefore never hold."""
PLAIN_FACTS = "facts hold `'`, `/` and a space in place of `\"`, `\\` and control characters"
USE_A_PATTERN = "write those, or match the raw text with a pattern in data.json"


def field(shape: Shape, name: str) -> Shapes:
    if shape.type == "any":
        return ANY
    return shape.fields.get(name) or (shape.items if shape.type in ("object", "set") else ())


def missing_field(base: Shapes, name: str) -> str | None:
    # An empty table, or an empty set, is one that its owner has yet to fill.
    if any(field(shape, name) or (shape.type in ("object", "set") and not shape.members) for shape in base):
        return None
    origin = base[0].origin
    if shapes.types(base) == {"array"}:
        return (
            f"`{origin or 'the value'}` is an array, and has no field `{name}`; write `some x in ...`, then `x.{name}`"
        )
    known = {key for shape in base for key in shape.fields}
    advice = suggestion(name, known, "" if known else f"it is {shapes.describe(base)}, and has no fields")
    if shapes.are_facts(base):
        return f"there is no fact `{origin}.{name}`; {advice}"
    return f"`{origin}.{name}` does not exist; {advice}" if origin else f"the value has no field `{name}`; {advice}"


def bad_position(node: Node, base: Shapes, position: int | None) -> str | None:
    if position is not None and position < 0 and shapes.types(base) == {"array"}:
        return f"{quoted(node.text)} is never defined; write `x[count(x) - {-position}]` to count from the end"
    return not_a_collection(node, base)


def not_a_collection(node: Node, found: Shapes) -> str | None:
    if shapes.never(found, COLLECTIONS):
        return f"{quoted(node.text)} looks into {shapes.describe(found)}; write `==`, or `contains(text, part)`"
    return None


def never_equal(left: Node, right: Node, first: Shapes, second: Shapes) -> str | None:
    if _differ_in_type(first, second) and shapes.NULL in (first, second):
        return 'no fact is ever `null`; compare a field with `""`, or an array with `[]`'
    if _differ_in_type(first, second):
        sides = f"{quoted(left.text)} is {shapes.describe(first)} and {quoted(right.text)} {shapes.describe(second)}"
        return f"{sides}, so they are never equal; compare like with like, or write `item in list`"
    return _impossible(first, right) or _impossible(second, left)


def never_member(item: Node, collection: Node, wanted: Shapes, found: Shapes) -> str | None:
    if message := not_a_collection(collection, found):
        return message
    items = shapes.members(found)
    if _differ_in_type(items, wanted):
        fault = f"{quoted(item.text)} is {shapes.describe(wanted)}, which {quoted(collection.text)} never holds"
        return f"{fault}; loop with `some x in ...` and compare one field or item"
    written = collection.parts if collection.kind in ("set", "array") else ()
    return _impossible(items, item) or next(filter(None, (_impossible(wanted, part) for part in written)), None)


def _differ_in_type(first: Shapes, second: Shapes) -> bool:
    """Only against a fact: a table may lack today the kind of value that a rule provides for."""
    if first[0].type == second[0].type or not (shapes.are_facts(first) or shapes.are_facts(second)):
        return False
    return "any" not in shapes.types(first) and shapes.never(second, shapes.types(first))


def _impossible(found: Shapes, literal: Node) -> str | None:
    """Why a value can never be this string."""
    if literal.kind != "scalar" or not isinstance(text := literal.value, str):
        return None
    if found == FOLDED and any(not letter.isascii() and letter.lower() != letter.upper() for letter in text):
        return f"regopy changes the case of ASCII letters only; list each spelling of {literal.text}, or use a pattern"
    if not shapes.are_facts(found):
        return None
    if ESCAPED.search(text):
        return f"no fact equals {literal.text}: {PLAIN_FACTS}; {USE_A_PATTERN}"
    choices = [choice for shape in found for choice in shape.choices or ()]
    if text in choices or any(shape.choices is None for shape in found):
        return None
    if found[0].origin == "input.matches[_]":
        return (
            f"the pack has no pattern {literal.text}; {suggestion(text, choices, 'add it to `patterns` in data.json')}"
        )
    return f"`{found[0].origin}` is never {literal.text}; {suggestion(text, filter(None, choices))}"


def not_ordered(node: Node, left: Shapes, right: Shapes) -> str | None:
    if "any" not in shapes.types(left) and shapes.never(right, shapes.types(left)):
        sides = f"{shapes.describe(left)} with {shapes.describe(right)}"
        return f"{quoted(node.text)} compares {sides}, which regopy gets wrong; use `to_number` or `count` first"
    return None


def wrong_operands(node: Node, left: Shapes, right: Shapes) -> str | None:
    wanted = {"|": ["set"], "&": ["set"], "-": ["number", "set"]}.get(node.value, ["number"])
    for side in (left, right):
        if shapes.never(side, wanted):
            advice = "write `{x | some x in list}` for a set" if "set" in wanted else "join text with `concat`"
            return f"`{node.value}` takes a {' or a '.join(wanted)}, not {shapes.describe(side)}; {advice}"
    return None
