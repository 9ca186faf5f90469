"""The routes that devices call."""

import time
from functools import partial
from typing import Annotated

from fastapi import Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from modgate_core import protocol
from modgate_core.api.changes import Changes
from modgate_core.api.routing import TheActor, TheCore, TheMember, bearer, router
from modgate_core.protocol import Digests, ExceptionAnswer, Heads, Orders, Uploaded, Welcome
from modgate_core.services.fleet import Member

joining = router("enroll")
returning = router("returning device")
member = router("device")
uploading = router("device", protocol.MAX_BATCH_BYTES)


@joining.post("/v1/enroll")
def enroll(core: TheCore, actor: TheActor, request: Request, enrolment: protocol.Enrolment) -> Welcome:
    return core.fleet.enrol(actor, bearer(request), enrolment)


@joining.get("/v1/enroll")
def check_token(core: TheCore, actor: TheActor) -> protocol.TokenCheck:
    """Enrols nothing. A managed install asks this before it leaves the token for the machine's users."""
    [expires] = [token.expires for token in core.access.tokens() if token.id == actor.token]
    return protocol.TokenCheck(root=core.keys.trust.root, expires=expires)


@returning.post("/v1/device/rejoin", status_code=204)
async def rejoin(core: TheCore, request: Request, proof: protocol.Rejoin) -> None:
    """For a device that core has forgotten, because it was restored from an earlier backup."""
    signed = request.headers["authorization"], request.url.path, await request.body()
    await run_in_threadpool(core.fleet.rejoin, proof, *signed)


@member.post("/v1/device/orders")
async def orders(core: TheCore, device: TheMember, request: Request, report: protocol.Report) -> Orders:
    """Report, and long-poll for the group, bundle, keys and exceptions to hold."""

    async def orders_for(member: Member) -> Orders:
        orders_now = partial(core.fleet.orders, member, report.nonce)
        # Only grants and refusals are read from the database.
        return await run_in_threadpool(orders_now) if member.has_answers else orders_now()

    if core.fleet.is_routine(device, report):
        core.fleet.report(device, report)
    else:
        device = await run_in_threadpool(core.fleet.report, device, report)
    answer = await orders_for(device)
    changes: Changes = request.app.state.changes
    tick, give_up = request.state.tick, time.monotonic() + report.wait
    while answer.tag == report.seen and not changes.closed and (seconds := give_up - time.monotonic()) > 0:
        await changes.wait([device.id, device.group], tick, seconds)
        tick = changes.tick
        device = await request.app.state.members.get(device.id)
        answer = await orders_for(device)
    if report.enclose and report.bundle != device.bundle:
        answer.archive = await request.app.state.enclosures.get(device)
    return answer


@member.get("/v1/device/bundles/{revision}", response_class=Response)
def bundle(core: TheCore, device: TheMember, revision: Annotated[int, Path(ge=1, lt=2**31)]) -> Response:
    """A bundle of the device's own group."""
    return Response(core.policies.archive(device.group, revision), media_type="application/gzip")


@member.post("/v1/device/heads")
def heads(core: TheCore, device: TheMember, history: protocol.History) -> Heads:
    """Where the device's chains end on core, and so where an upload resumes."""
    core.fleet.restores.examine(device.id, history.assignment, history.grants)
    return Heads(heads=core.ingest.heads(device, history), version=protocol.VERSION)


@member.post("/v1/device/shortfall", status_code=204)
def shortfall(core: TheCore, device: TheMember, found: protocol.Shortfall) -> None:
    """For a device whose ledger was removed, or replaced by an older copy."""
    core.ingest.note_shortfall(device, found)


@member.post("/v1/device/missing-packs")
def missing_packs(core: TheCore, named: Digests) -> Digests:
    return Digests(digests=core.ingest.missing_packs(named.digests))


@uploading.post("/v1/device/packs", status_code=204)
async def keep_pack(core: TheCore, device: TheMember, request: Request) -> None:
    await run_in_threadpool(core.ingest.keep_pack, device, await request.body())


@uploading.post("/v1/device/evidence")
async def upload(core: TheCore, device: TheMember, request: Request) -> Uploaded:
    """Envelopes as JSON Lines, oldest first. Sending one again changes nothing."""
    uploaded = await run_in_threadpool(core.ingest.take, device, await request.body())
    request.app.state.metrics.count_upload(uploaded)
    return uploaded


@member.post("/v1/device/exceptions")
def ask_for_exception(core: TheCore, device: TheMember, ask: protocol.ExceptionAsk) -> ExceptionAnswer:
    return ExceptionAnswer.model_validate(core.exceptions.ask(device.id, ask), from_attributes=True)


@member.post("/v1/device/leave", status_code=204)
def leave(core: TheCore, device: TheMember) -> None:
    core.fleet.leave(device)


ROUTERS = (joining, returning, member, uploading)
