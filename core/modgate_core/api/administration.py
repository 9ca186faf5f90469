"""The routes for devices, evidence, exceptions, tokens and the audit log."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import AfterValidator, BaseModel, Field

from modgate_core.api.policy import Body
from modgate_core.api.routing import TheActor, TheCore, router
from modgate_core.protocol import ExceptionState, Paragraph
from modgate_core.services import decisions
from modgate_core.services.access import MAX_TOKEN_LIFETIME, TOKEN_LIFETIME, Token
from modgate_core.services.audit import Entry, Role
from modgate_core.services.devices import Alert, Device
from modgate_core.services.exceptions import Request, RuleRank
from modgate_core.services.preferences import Chosen
from modgate_engine.evidence.results import Result

viewer = router("viewer")
approver = router("approver")
admin = router("admin")

Days = Annotated[int, Query(ge=1, le=366)]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


class Move(Body):
    group: str


class Answer(Body):
    note: Paragraph = ""
    seconds: int | None = None


class NewToken(Body):
    role: Role
    name: str = ""
    group: str | None = None
    seconds: int = Field(int(TOKEN_LIFETIME.total_seconds()), gt=0, le=MAX_TOKEN_LIFETIME.total_seconds())


class MadeToken(BaseModel):
    token: Token
    secret: str


class Proof(BaseModel):
    row: decisions.Row
    envelope: str
    replay: str
    receipt: str
    twins: list[decisions.Row]


async def _search(
    text: str = "",
    effect: decisions.Outcome | None = None,
    result: Result | None = None,
    calls: bool = False,
    shadow: bool = False,
    rule: str = "",
    device: str = "",
    group: str = "",
    host: str = "",
    tool: str = "",
    session: str = "",
    person: str = "",
    user: str = "",
    repository: str = "",
    flagged: bool = False,
    since: Time | None = None,
    until: Time | None = None,
) -> decisions.Query:
    return decisions.Query(
        text=text,
        effect=effect or "",
        result=result or "",
        calls=calls,
        shadow=shadow,
        rule=rule,
        device=device,
        group=group,
        host=host,
        tool=tool,
        session=session,
        person=person,
        user=user,
        repository=repository,
        flagged=flagged,
        since=since,
        until=until,
    )


Search = Annotated[decisions.Query, Depends(_search)]


@viewer.get("/v1/root", response_class=PlainTextResponse)
def root_key(core: TheCore) -> str:
    return core.keys.trust.root


@viewer.get("/v1/devices")
def list_devices(core: TheCore, group: str | None = None) -> list[Device]:
    return core.devices.all(group=group)


@admin.post("/v1/devices/{device}/move")
def move_device(core: TheCore, actor: TheActor, device: str, move: Move) -> Device:
    core.devices.move(actor, device, move.group)
    return core.devices.get(device)


@admin.post("/v1/devices/{device}/revoke")
def revoke_device(core: TheCore, actor: TheActor, device: str) -> Device:
    core.devices.revoke(actor, device)
    return core.devices.get(device)


@admin.post("/v1/devices/{device}/retire")
def retire_device(core: TheCore, actor: TheActor, device: str) -> Device:
    core.devices.retire(actor, device)
    return core.devices.get(device)


@viewer.get("/v1/settings")
def get_settings(core: TheCore) -> Chosen:
    return core.preferences.get()


@admin.post("/v1/settings")
def change_settings(core: TheCore, actor: TheActor, wanted: Chosen) -> Chosen:
    """A field that is left out stays as it is."""
    core.preferences.change(actor, wanted)
    return core.preferences.get()


@viewer.get("/v1/alerts")
def list_alerts(core: TheCore, device: str | None = None, before: int | None = None) -> list[Alert]:
    return core.devices.alerts(device=device, before=before)


@admin.post("/v1/alerts/{alert}/dismiss", status_code=204)
def dismiss_alert(core: TheCore, actor: TheActor, alert: int) -> None:
    core.devices.dismiss_alert(actor, alert)


@viewer.get("/v1/decisions")
def search_decisions(
    core: TheCore, query: Search, cursor: str | None = None, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> decisions.Page:
    return core.decisions.search(query, cursor=cursor, limit=limit)


@viewer.get("/v1/decisions/{key}")
def get_decision(core: TheCore, key: int) -> Proof:
    return Proof.model_validate(core.decisions.get(key), from_attributes=True)


@viewer.get("/v1/overview")
def overview(core: TheCore, days: Days = 14) -> decisions.Overview:
    return core.decisions.overview(days)


@viewer.get("/v1/export.jsonl", response_class=StreamingResponse)
def export_jsonl(
    core: TheCore, actor: TheActor, device: str = "", since: Time | None = None, until: Time | None = None
) -> StreamingResponse:
    """For `modgate evidence verify FILE --key ROOT.pem`."""
    lines = core.exports.jsonl(actor, device=device, since=since, until=until)
    return StreamingResponse(lines, media_type="application/jsonl")


@viewer.get("/v1/export.csv", response_class=StreamingResponse)
def export_csv(core: TheCore, actor: TheActor, query: Search) -> StreamingResponse:
    return StreamingResponse(core.exports.csv(actor, query), media_type="text/csv")


@viewer.get("/v1/exceptions")
def list_exceptions(core: TheCore, state: ExceptionState | None = None, before: int | None = None) -> list[Request]:
    return core.exceptions.requests(state=state, before=before)


@viewer.get("/v1/exceptions/ranking")
def rank_rules(core: TheCore, days: Days = 30) -> list[RuleRank]:
    return core.exceptions.ranking(days)


@approver.post("/v1/exceptions/{request}/grant")
def grant_exception(core: TheCore, actor: TheActor, request: int, answer: Answer | None = None) -> Request:
    answer = answer or Answer()
    return core.exceptions.grant(actor, request, seconds=answer.seconds, note=answer.note)


@approver.post("/v1/exceptions/{request}/refuse")
def refuse_exception(core: TheCore, actor: TheActor, request: int, answer: Answer | None = None) -> Request:
    return core.exceptions.refuse(actor, request, note=answer.note if answer else "")


@approver.post("/v1/exceptions/{request}/revoke")
def revoke_exception(core: TheCore, actor: TheActor, request: int) -> Request:
    return core.exceptions.revoke(actor, request)


@admin.get("/v1/tokens")
def list_tokens(core: TheCore) -> list[Token]:
    return core.access.tokens()


@admin.post("/v1/tokens", status_code=201)
def create_token(core: TheCore, actor: TheActor, new: NewToken) -> MadeToken:
    lifetime = timedelta(seconds=new.seconds)
    token, secret = core.access.create_token(actor, new.role, name=new.name, lifetime=lifetime, group=new.group)
    return MadeToken(token=token, secret=secret)


@admin.post("/v1/tokens/{token}/revoke", status_code=204)
def revoke_token(core: TheCore, actor: TheActor, token: str) -> None:
    core.access.revoke_token(actor, token)


@viewer.get("/v1/audit")
def audit_log(core: TheCore, before: int | None = None) -> list[Entry]:
    return core.audit.entries(before=before)


ROUTERS = (viewer, approver, admin)
