"""The routes by which a device waits for an approver, and takes their grant."""

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from modgate_core.api.changes import Changes
from modgate_core.api.routing import TheCore, TheMember, router
from modgate_core.protocol import ApprovalAsk, ApprovalTake, ExceptionAnswer, Taken

member = router("device")


@member.post("/v1/device/approvals")
async def wait_for_approval(core: TheCore, device: TheMember, request: Request, ask: ApprovalAsk) -> ExceptionAnswer:
    """Long-poll for the answer. It may come back still pending before `wait` is over."""
    changes: Changes = request.app.state.changes
    asked = await run_in_threadpool(core.approvals.ask, device.id, ask)
    if asked.state == "pending" and ask.wait and not changes.closed:
        await changes.wait([device.id], request.state.tick, ask.wait)
        asked = await run_in_threadpool(core.exceptions.get, asked.id)
    return ExceptionAnswer.model_validate(asked, from_attributes=True)


@member.post("/v1/device/approvals/take")
def take_approval(core: TheCore, device: TheMember, take: ApprovalTake) -> Taken:
    return Taken(approval=core.approvals.take(device.id, take))


ROUTERS = (member,)
