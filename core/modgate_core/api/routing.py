"""Routers that know who may call them. A caller is checked before any of its request's body is read."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import APIKeyHeader, HTTPBearer
from starlette.types import Message

from modgate_core.core import Core
from modgate_core.errors import TooLarge, Unauthenticated
from modgate_core.protocol import Problem
from modgate_core.services.audit import Actor, Role
from modgate_core.services.fleet import Member, claimed_device

Caller = Role | Literal["device", "returning device", "newcomer"]

SMALL_BODY = 2**20

_TOKEN = HTTPBearer(auto_error=False, scheme_name="token")
_SIGNATURE = APIKeyHeader(name="Authorization", auto_error=False, scheme_name="device signature")


def router(caller: Caller, max_body: int = SMALL_BODY) -> APIRouter:
    class Guarded(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guarded(request: Request) -> Response:
                request = _limited(request, max_body)
                await _admit(request, caller)
                return await handle(request)

            return guarded

    return APIRouter(
        route_class=Guarded,
        tags=[caller],
        dependencies=[Depends(_SIGNATURE if caller.endswith("device") else _TOKEN)],
        responses={"4XX": {"model": Problem}},
    )


def bearer(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthenticated("This needs a token: send `Authorization: Bearer TOKEN`.")
    return token.strip()


async def _admit(request: Request, caller: Caller) -> None:
    core, header = await _core(request), request.headers.get("authorization", "")
    if caller == "returning device":
        claimed_device(header)  # Its key is in the body, so the route itself checks the signature.
    elif caller == "newcomer":
        bearer(request)  # It is a secret of the caller's own choosing, and opens nothing until a person vouches for it.
    elif caller == "device":
        request.state.tick = request.app.state.changes.tick
        request.state.member = member = await request.app.state.members.get(claimed_device(header))
        core.fleet.check_signature(member.key, header, request.method, request.url.path, await request.body())
    else:
        request.state.actor = actor = await run_in_threadpool(core.access.authenticate, bearer(request))
        actor.require(caller)
    await request.body()


def _limited(request: Request, limit: int) -> Request:
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise TooLarge(f"The request is larger than {limit >> 20} MiB.")
        return message

    return Request(request.scope, receive)


async def _core(request: Request) -> Core:
    core: Core = request.app.state.core
    return core


async def _actor(request: Request) -> Actor:
    actor: Actor = request.state.actor
    return actor


async def _member(request: Request) -> Member:
    member: Member = request.state.member
    return member


TheCore = Annotated[Core, Depends(_core)]
TheActor = Annotated[Actor, Depends(_actor)]
TheMember = Annotated[Member, Depends(_member)]
