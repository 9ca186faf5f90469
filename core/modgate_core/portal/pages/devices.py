"""Enrolled machines and their groups."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.errors import CoreError
from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer, Visit
from modgate_core.services.audit import now
from modgate_core.services.decisions import Query
from modgate_core.services.devices import Device

PAGE = 100
SILENCE = timedelta(days=1)
LABELS = ("problem", "behind", "silent", "current", "left", "revoked")
"""Those that need attention first."""

router = APIRouter()


@router.get("/devices")
def devices(visit: Viewer) -> Response:
    text, label, start = visit.text("text").casefold(), visit.text("state"), visit.number("start") or 0
    found = visit.core.devices.all(group=visit.text("group"))
    found = [device for device in found if text in device.name.casefold() or device.id.startswith(text)]
    counts = count_labels(found)
    found = [device for device in found if not label or label in _labels(device)]
    found.sort(key=lambda device: min(map(LABELS.index, _labels(device))))
    return visit.page(
        "devices.html",
        devices=[(device, "silent" in _labels(device)) for device in found[start : start + PAGE]],
        next_start=start + PAGE if len(found) > start + PAGE else None,
        total=counts.total() - counts["silent"],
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


def _labels(device: Device) -> list[str]:
    """Its state, and `silent` too if it is enrolled and that state is old news."""
    is_silent = not (device.revoked or device.left) and now() - (device.last_contact or device.enrolled) > SILENCE
    return [device.state, "silent"] if is_silent else [device.state]
