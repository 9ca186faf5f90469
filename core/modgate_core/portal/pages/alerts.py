"""What core found wrong with the fleet's evidence, and what devices say is wrong with their bundles."""

from fastapi import APIRouter
from fastapi.responses import Response

from modgate_core.portal.rendering import link
from modgate_core.portal.visits import Admin, Viewer

PAGE = 50

router = APIRouter()


@router.get("/alerts")
def alerts(visit: Viewer) -> Response:
    devices = visit.core.devices
    return visit.page(
        "alerts.html",
        alerts=devices.alerts(before=visit.number("before"), limit=PAGE + 1),
        troubled=[device for device in devices.all() if device.state == "problem"],
        size=PAGE,
    )


@router.post("/alerts/{alert}/dismiss")
def dismiss(visit: Admin, alert: int) -> Response:
    visit.core.devices.dismiss_alert(visit.actor, alert)
    return visit.done("The alert is dismissed. The audit trail keeps it.", link("/alerts"))
