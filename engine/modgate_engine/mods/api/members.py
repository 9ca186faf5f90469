"""Declaring the function that serves a member.

Hooks may have rewritten the event on its way down, so it is checked here, against the function's own signature.
"""

import errno
import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.alias_generators import to_camel

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.errors import Refusal, Rejection
from modgate_engine.mods.types import (
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, plain

MAX_BYTES = 4 * 2**20
"""The most that one call reads, writes or fetches."""
MAX_TIMEOUT_MS = 600_000

MEMBERS: dict[str, Callable[[Call, Value], Awaitable[Value]]] = {}

_Function = TypeVar("_Function", bound=Callable[..., Awaitable[Value]])


def _key_of(parameter: str) -> str:
    return to_camel(parameter.removesuffix("_"))


class Fields(BaseModel):
    """An object within an event. Keys that we do not know pass, as they do in Claude Code."""

    model_config = ConfigDict(alias_generator=_key_of, strict=True, protected_namespaces=())


@cache
def _model_of(function: Callable[..., Value]) -> type[Fields]:
    parameters = list(inspect.signature(function).parameters.values())[1:]
    fields: Object = {
        each.name: (each.annotation, ... if each.default is each.empty else each.default) for each in parameters
    }
    return create_model(function.__name__, __base__=Fields, **fields)


def member(*names: str, whole: bool = False) -> Callable[[_Function], _Function]:
    """Serve these members. The function takes the call, then the event's fields by name or, if `whole`, the event.

    If it is annotated to return None, the mod gets `undefined`.
    """

    def declare(function: _Function) -> _Function:
        is_void = function.__annotations__["return"] is None

        async def serve(call: Call, e: Value) -> Value:
            try:
                fields = {"e": plain(e)} if whole else dict(_model_of(function).model_validate(plain(e)))
                value = await function(call, **fields)
            except ValidationError as error:
                first = error.errors()[0]
                raise Refusal(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
            except OSError as error:
                code = errno.errorcode.get(error.errno or 0, "EIO")
                raise Rejection(f"{call.mod.name}: $.{call.member} failed: {code}") from None
            except ValueError as error:
                raise Refusal(str(error)) from None
            return UNDEFINED if is_void else value

        MEMBERS.update(dict.fromkeys(names, serve))
        return function

    return declare
