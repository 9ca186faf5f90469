"""Enrolled machines and their groups."""

from collections import Counter
from collections.abc import Iterable

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import ValidationError

from modgate_core.errors import CoreError
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.decisions import Query
from modgate_core.services.devices import Device
from modgate_core.services.preferences import Chosen

PAGE = 100
LABELS = (
    *("unguarded", "upgrade", "problem", "behind", "silent", "unreported"),
    *("guarded", "current", "left", "revoked", "retired"),
)
"""Those that need attention first."""

router = APIRouter()


@router.get("/devices")
def devices(visit: Viewer) -> Response:
    text, label, start = visit.text("text").casefold(), visit.text("state"), visit.number("start") or 0
    found = visit.core.devices.all(group=visit.text("group"))
    found = [device for device in found if text in _names(device) or device.id.startswith(text)]
    counts = count_labels(found)
    listed = [device for device in found if device.state != "retired"]  # Ended jobs would bury the others.
    found = [device for device in found if label in _labels(device)] if label else listed
    found.sort(key=lambda device: min(map(LABELS.index, _labels(device))))
    return visit.page(
        "devices.html",
        devices=found[start : start + PAGE],
        next_start=start + PAGE if len(found) > start + PAGE else None,
        total=len(listed),
        states={label: counts[label] for label in LABELS if counts[label]},
        groups=visit.core.policies.groups(),
        filters={name: visit.text(name) for name in ("text", "group", "state")},
    )


@router.get("/devices/{device}")
def device(visit: Viewer, device: str) -> Response:
    core = visit.core
    found = core.devices.get(device)
    return visit.page(
        "device.html",
        device=found,
        group=core.policies.group(found.group_name),
        groups=core.policies.groups(),
        alerts=core.devices.alerts(device=device, limit=10),
        rows=core.decisions.search(Query(device=device), limit=10).rows,
    )


@router.post("/devices/{device}/move")
def move(visit: Admin, device: str) -> Response:
    visit.core.devices.move(visit.actor, device, visit.text("group"))
    return visit.done(f"The device is now in the group {visit.text('group')}.", link(f"/devices/{device}"))


@router.post("/devices/{device}/revoke")
def revoke(visit: Admin, device: str) -> Response:
    visit.core.devices.revoke(visit.actor, device)
    return visit.done("The device is revoked.", link(f"/devices/{device}"))


@router.post("/devices/{device}/retire")
def retire(visit: Admin, device: str) -> Response:
    visit.core.devices.retire(visit.actor, device)
    return visit.done("The device is retired.", link(f"/devices/{device}"))


@router.get("/settings")
def settings(visit: Viewer) -> Response:
    return visit.page("fleet_settings.html", chosen=visit.core.preferences.get())


@router.post("/settings")
def change_settings(visit: Admin) -> Response:
    try:
        wanted = Chosen.model_validate({name: visit.number(name) for name in Chosen.model_fields})
    except ValidationError:
        error = CoreError("Give 1 to 8,760 hours, and either 1 to 36,500 days or none.")
        return visit.page("fleet_settings.html", error=error, chosen=visit.core.preferences.get())
    visit.core.preferences.change(visit.actor, wanted)
    return visit.done("The settings are saved.", link("/settings"))


@router.get("/groups")
def groups(visit: Viewer) -> Response:
    return _groups(visit)


@router.post("/groups")
def create_group(visit: Admin) -> Response:
    try:
        visit.core.policies.create_group(visit.actor, visit.text("name"))
    except CoreError as error:
        return _groups(visit, error)
    return visit.done(f"Created the group {visit.text('name')}.", link("/groups"))


def _groups(visit: Visit, error: CoreError | None = None) -> Response:
    return visit.page("groups.html", error=error, groups=visit.core.policies.groups())


def count_labels(devices: Iterable[Device]) -> Counter[str]:
    return Counter(label for device in devices for label in _labels(device))


def _names(device: Device) -> str:
    return f"{device.name}\n{device.person or ''}".casefold()


def _labels(device: Device) -> list[str]:
    """The state of its policy and, while it counts, of its guard."""
    upgrade = "upgrade" if device.needs_upgrade and device.is_counted else ""
    return [label for label in (device.state, device.guard_state, upgrade) if label]
