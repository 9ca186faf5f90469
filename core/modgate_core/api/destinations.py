"""The routes for destinations."""

from dataclasses import dataclass

from fastapi import Request
from pydantic import Field

from modgate_core.api.policy import Body
from modgate_core.api.routing import TheActor, TheCore, router
from modgate_core.delivery.messages import EventType, Kind
from modgate_core.portal.rendering import ROOT
from modgate_core.services.destinations import Destination

viewer = router("viewer")
admin = router("admin")


class NewDestination(Body):
    kind: Kind
    url: str
    events: list[EventType]
    name: str = ""
    headers: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class MadeDestination(Destination):
    url: str
    secret: str | None


@viewer.get("/v1/destinations")
def list_destinations(core: TheCore) -> list[Destination]:
    return core.destinations.all()


@admin.post("/v1/destinations", status_code=201, response_model_exclude_none=True)
def create_destination(core: TheCore, actor: TheActor, request: Request, new: NewDestination) -> MadeDestination:
    """This answer is the only one that holds the address, and a webhook's secret."""
    portal = core.settings.address(str(request.base_url)) + ROOT
    made, secret = core.destinations.create(
        actor, new.kind, new.url, new.events, name=new.name, headers=new.headers, portal=portal
    )
    return MadeDestination(**vars(made), url=new.url, secret=secret or None)


@admin.post("/v1/destinations/{destination}/test", status_code=204)
def send_test(core: TheCore, actor: TheActor, destination: str) -> None:
    core.destinations.test(actor, destination)


@admin.post("/v1/destinations/{destination}/retry", status_code=204)
def retry_destination(core: TheCore, actor: TheActor, destination: str) -> None:
    core.destinations.retry(actor, destination)


@admin.delete("/v1/destinations/{destination}", status_code=204)
def remove_destination(core: TheCore, actor: TheActor, destination: str) -> None:
    core.destinations.remove(actor, destination)


ROUTERS = (viewer, admin)
