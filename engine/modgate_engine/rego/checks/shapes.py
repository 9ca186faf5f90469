"""What is known of a value before any call: its type, its fields, and sometimes the value itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

MAX_ALTERNATIVES = 20_000


@dataclass(frozen=True, eq=False)
class Shape:
    type: str
    """One of Rego's type names, or `any`."""
    fields: Mapping[str, "Shapes"] = field(default_factory=dict)
    items: "Shapes" = ()
    """The items of an array or a set; of an object, the values under keys other than `fields`."""
    origin: str = ""
    """The reference that it comes from, such as `input.commands[_].name`, for facts and data."""
    choices: tuple[str, ...] | None = None
    """The only values that a string can have."""
    length: int = 0
    """How many items an array has at least."""

    @property
    def is_fact(self) -> bool:
        return self.origin.startswith("input")

    @cached_property
    def members(self) -> "Shapes":
        """What `some x in` gives."""
        return union(self.items, *self.fields.values())


Shapes = tuple[Shape, ...]
"""The shapes that a term may have."""

_ANY = Shape("any")
ANY: Shapes = (_ANY,)
STRING: Shapes = (Shape("string"),)
NUMBER: Shapes = (Shape("number"),)
BOOLEAN: Shapes = (Shape("boolean"),)
NULL: Shapes = (Shape("null"),)
COLLECTIONS = frozenset({"array", "set", "object"})


def union(*alternatives: Iterable[Shape]) -> Shapes:
    shapes = tuple(dict.fromkeys(shape for shapes in alternatives for shape in shapes))
    return shapes if len(shapes) <= MAX_ALTERNATIVES else ANY


def members(shapes: Shapes) -> Shapes:
    if len(shapes) == 1:
        return shapes[0].members or ANY
    return union(*(ANY if shape.type == "any" else shape.members for shape in shapes)) or ANY


def types(shapes: Shapes) -> set[str]:
    return {shape.type for shape in shapes}


def never(shapes: Shapes, wanted: Iterable[str]) -> bool:
    """Whether the value surely has none of these types."""
    possible = {"any", *wanted}
    return not any(shape.type in possible for shape in shapes)


def strings(shapes: Shapes) -> list[str]:
    """The strings written in the pack that the value may be."""
    return [choice for shape in shapes if not shape.is_fact for choice in shape.choices or ()]


def are_facts(shapes: Shapes) -> bool:
    return all(shape.is_fact for shape in shapes)


def describe(shapes: Shapes) -> str:
    return " or ".join(f"{'an' if name[0] in 'ao' else 'a'} {name}" for name in sorted(types(shapes)))


def of_value(value: Any, origin: str = "") -> Shapes:
    if isinstance(value, str):
        return (Shape("string", origin=origin, choices=(value,)),)
    if isinstance(value, dict):
        fields = {key: of_value(item, f"{origin}.{key}") for key, item in value.items()}
        return (Shape("object", fields, origin=origin),)
    if isinstance(value, list):
        items = union(*(of_value(item, f"{origin}[_]") for item in value))
        return (Shape("array", items=items, origin=origin, length=len(value)),)
    return NULL if value is None else BOOLEAN if isinstance(value, bool) else NUMBER


def of_schema(schema: Mapping[str, Any], origin: str) -> Shapes:
    fields = {name: of_schema(part, f"{origin}.{name}") for name, part in schema.get("properties", {}).items()}
    inner = schema.get("items") or schema.get("additionalProperties")
    items = of_schema(inner, f"{origin}[_]") if inner else ()
    choices = tuple(schema["enum"]) if "enum" in schema else None
    names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    return tuple(Shape("number" if name == "integer" else name, fields, items, origin, choices) for name in names)
