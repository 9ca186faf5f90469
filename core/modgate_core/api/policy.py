"""The routes for groups, their bundles, and deciding by them."""

from typing import Annotated, Any

from fastapi import Header, Query, Response
from pydantic import BaseModel, ConfigDict

from modgate_core.api.routing import TheActor, TheCore, router
from modgate_core.errors import CoreError, NotFound
from modgate_core.protocol import DEFAULT_GROUP, Publication
from modgate_core.services.policies import Draft, Group, Revision, next_manifest
from modgate_core.services.trials import PROJECT
from modgate_engine.bundles import Manifest, Source
from modgate_engine.events import Event

viewer = router("viewer", 16 * 2**20)
admin = router("admin", 160 * 2**20)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class NewGroup(Body):
    name: str


class Rollback(Body):
    revision: int


class DataRequest(BaseModel):
    input: dict[str, Any] = {}


@viewer.get("/v1/groups")
def list_groups(core: TheCore) -> list[Group]:
    return core.policies.groups()


@admin.post("/v1/groups", status_code=201)
def create_group(core: TheCore, actor: TheActor, new: NewGroup) -> Group:
    core.policies.create_group(actor, new.name)
    return core.policies.group(new.name)


@viewer.get("/v1/groups/{group}/next")
def next_revision(core: TheCore, group: str) -> Manifest:
    """What a bundle that is signed elsewhere must bind."""
    return next_manifest(core.keys.organisation, core.policies.owner(group))


@viewer.get("/v1/groups/{group}/revisions")
def list_revisions(core: TheCore, group: str, before: int | None = None) -> list[Revision]:
    return core.policies.history(core.policies.owner(group).name, before=before)


@admin.post("/v1/groups/{group}/revisions", status_code=201)
def publish(core: TheCore, actor: TheActor, group: str, new: Publication) -> Revision:
    """Core checks, compiles and tests the source before it takes it."""
    return core.policies.publish(actor, group, new.source, new.message, based_on=new.based_on, signed=new.bundle)


@viewer.get("/v1/groups/{group}/revisions/{number}/source")
def revision_source(core: TheCore, group: str, number: int) -> Source:
    return core.policies.source(group, number)


@admin.post("/v1/groups/{group}/rollback", status_code=201)
def roll_back(core: TheCore, actor: TheActor, group: str, to: Rollback) -> Revision:
    return core.policies.roll_back(actor, group, to.revision)


@viewer.get("/v1/groups/{group}/draft")
def draft(core: TheCore, group: str) -> Draft:
    if found := core.policies.draft(group):
        return found
    raise NotFound(f"The group {group[:80]!r} has no draft.")


@viewer.get("/bundles/{group}", response_class=Response)
def current_bundle(core: TheCore, group: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    revision = core.policies.revision(group)
    headers = {"ETag": f'"{revision.digest}"'}
    if if_none_match == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(core.policies.archive(group, revision.number), media_type="application/gzip", headers=headers)


@viewer.post("/v1/data/modgate/decision")
def decide(core: TheCore, request: DataRequest, group: Annotated[str, Query()] = DEFAULT_GROUP) -> dict[str, Any]:
    """OPA's data API. `input` is the facts, or a call as `{"tool", "input", "cwd"}` from which core derives them."""
    document = request.input
    if "input" in document:
        tool, given, cwd = document.get("tool"), document["input"], document.get("cwd", PROJECT)
        if not (isinstance(tool, str) and isinstance(given, dict) and isinstance(cwd, str)):
            raise CoreError('A call is {"tool": TEXT, "input": OBJECT}, with an optional "cwd".')
        decision = core.trials.call(group, Event(tool, given, cwd=cwd))
    else:
        decision = core.trials.facts(group, document)
    findings = [{name: value for name, value in vars(found).items() if value} for found in decision.findings]
    return {"result": {"effect": decision.effect, "findings": findings}}


ROUTERS = (viewer, admin)
