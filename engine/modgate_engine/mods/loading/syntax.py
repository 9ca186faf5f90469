"""Small questions about a node of a mod's syntax tree."""

from collections.abc import Iterator

from tree_sitter import Node

from modgate_engine.mods.loading.sources import text_of

FUNCTIONS = (
    "arrow_function",
    "function_expression",
    "function_declaration",
    "generator_function",
    "method_definition",
    "generator_function_declaration",
)
WRAPPERS = ("as_expression", "satisfies_expression", "parenthesized_expression", "non_null_expression")


def walk(*roots: Node) -> Iterator[Node]:
    pending = list(reversed(roots))
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def bare(node: Node) -> Node:
    while node.type in WRAPPERS and node.named_children:
        node = node.named_children[0]
    return node


def arguments(call: Node) -> list[Node]:
    found = call.child_by_field_name("arguments")
    return [bare(node) for node in found.named_children if node.type != "comment"] if found else []


def field_text(node: Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return text_of(child) if child else ""


def parameters(function: Node) -> list[str]:
    """Their names. One that is taken apart has an empty name."""
    lone, several = (function.child_by_field_name(name) for name in ("parameter", "parameters"))
    nodes = [lone] if lone else several.named_children if several else []
    patterns = [node.child_by_field_name("pattern") or node for node in nodes if node.type != "comment"]
    return [text_of(node) if node.type == "identifier" else "" for node in patterns]


def properties(node: Node) -> dict[str, Node]:
    """The values in an object literal, by key."""
    found = {}
    for pair in node.named_children:
        if pair.type == "shorthand_property_identifier":
            found[text_of(pair)] = pair
        elif value := pair.child_by_field_name("value"):
            found[field_text(pair, "key").strip("'\"")] = bare(value)
    return found
