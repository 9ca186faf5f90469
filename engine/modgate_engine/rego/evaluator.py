"""One pack, compiled once by regopy."""

import json
import re
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from modgate_engine.errors import EvaluationError, PolicyError
from modgate_engine.rego.allocator import use_standard_allocator
from modgate_engine.rego.repairs import repaired

use_standard_allocator()

import regopy  # noqa: E402
from regopy import rego_shared  # noqa: E402

_ERROR_PLACE = re.compile(rb"\(error (\d+):")
_ERROR_TEXT = re.compile(rb"\(errormsg (\d+):")


class Evaluator:
    """Not for two threads at once, which would get each other's answers. regopy may crash or hang the process."""

    def __init__(self, modules: Mapping[str, str], data: Mapping[str, Any], entrypoints: Sequence[str]) -> None:
        self._interpreter = regopy.Interpreter()
        # regopy's objects print errors if they are freed while Python shuts down; a finalizer runs before that.
        weakref.finalize(self, vars(self).clear)
        self._interpreter.log_level = regopy.LogLevel.NONE
        self._interpreter.strict_built_in_errors = True
        for name, source in repaired(modules).items():
            try:
                self._interpreter.add_module(name, source)
            except regopy.RegoError as error:
                raise PolicyError(_describe_syntax_error(name, source, str(error))) from None
        try:
            self._interpreter.add_data_json(json.dumps(data, ensure_ascii=False))
            self._bundle = self._interpreter.build(None, list(entrypoints))
        except (regopy.RegoError, UnicodeEncodeError):
            self._bundle = None
        # Querying a bundle that failed to build is a segmentation fault.
        if self._bundle is None or not self._bundle.ok():
            raise PolicyError("the pack does not compile, and regopy names no line; `opa check --strict` will")

    def evaluate(self, entrypoint: str, document: Mapping[str, Any]) -> Any:
        """The entrypoint's value for a document of plain facts. An error or an undefined value raises."""
        return self.evaluate_all([entrypoint], document)[0]

    def evaluate_all(self, entrypoints: Sequence[str], document: Mapping[str, Any]) -> list[Any]:
        try:
            self._set_input(document)
            return [self._value(entrypoint) for entrypoint in entrypoints]
        except (regopy.RegoError, ValueError):
            # The text of these errors can hold the input.
            raise EvaluationError("regopy could not evaluate the pack; run `modgate policy check` on it") from None

    def _set_input(self, document: Mapping[str, Any]) -> None:
        stack = rego_shared.rego_new_input()
        try:
            if _push(stack, document):
                raise ValueError("regopy refused a fact")
            rego_shared.rego_set_input(self._interpreter._impl, stack)
        finally:
            rego_shared.rego_free_input(stack)

    def _value(self, entrypoint: str) -> Any:
        output = self._interpreter.query_bundle_entrypoint(self._bundle, entrypoint)
        if not output.ok():
            raise EvaluationError(f"a rule failed: {_runtime_error(output)}")
        if not output[0].expressions:
            raise EvaluationError(f"{entrypoint} is undefined")
        return output[0].expressions[0]


def _push(stack: object, value: object) -> int:
    """Does what `regopy.Input` does, with less work for each value. Returns 0 unless regopy reports an error."""
    library = rego_shared.rego
    failed: int = 0
    if isinstance(value, str):
        failed = library.regoInputString(stack, value.encode())
    elif isinstance(value, bool):
        failed = library.regoInputBoolean(stack, value)
    elif isinstance(value, list | tuple):
        for item in value:
            failed |= _push(stack, item)
        failed |= library.regoInputArray(stack, len(value))
    elif isinstance(value, Mapping):
        for key, item in value.items():
            failed |= _push(stack, key) | _push(stack, item) | library.regoInputObjectItem(stack)
        failed |= library.regoInputObject(stack, len(value))
    elif isinstance(value, int):
        failed = library.regoInputInt(stack, value)
    elif isinstance(value, float):
        failed = library.regoInputFloat(stack, value)
    elif value is None:
        failed = library.regoInputNull(stack)
    else:
        raise ValueError("a fact is not JSON")
    return failed


def _describe_syntax_error(name: str, source: str, report: str) -> str:
    """regopy reports `(error 6:t.rego|OFFSET|LENGTH (errormsg 27:TEXT ...`, with lengths and offsets in bytes."""
    raw = report.encode()
    line, text = 1, "syntax error"
    if place := _ERROR_PLACE.search(raw):
        offset = re.match(rb"\|(\d+)", raw[place.end() + int(place[1]) :])
        line += source.encode()[: int(offset[1])].count(b"\n") if offset else 0
    if found := _ERROR_TEXT.search(raw):
        text = raw[found.end() : found.end() + int(found[1])].decode(errors="replace")
    return f"{name}:{line}: {text}"


def _runtime_error(output: Any) -> str:
    errors = rego_shared.rego_output_node(output._impl)
    message = rego_shared.rego_node_get(rego_shared.rego_node_get(errors, 0), 0)
    return str(rego_shared.rego_node_value(message))[:300]
