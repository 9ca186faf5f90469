"""The application: the API, then the portal."""

import asyncio
import contextlib
import importlib.metadata
import logging
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from modgate_core.api import administration, approvals, destinations, devices, people, policy
from modgate_core.api.changes import Changes
from modgate_core.api.enclosures import Enclosures
from modgate_core.api.members import Members
from modgate_core.api.metrics import Metrics, Timed
from modgate_core.api.routing import TheCore, router
from modgate_core.core import Core
from modgate_core.errors import CoreError, Unavailable
from modgate_core.portal import create_portal
from modgate_core.protocol import Problem
from modgate_core.services.courier import Courier
from modgate_engine.errors import ModgateError

about = router("viewer")
log = logging.getLogger(__name__)


@about.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    return Response(request.app.state.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@about.get("/openapi.json")
def openapi(request: Request) -> dict[str, Any]:
    return dict(request.app.openapi())


def health(core: TheCore) -> dict[str, str]:
    """200 while core can read its database. It needs no token."""
    core.database.ping()
    return {"status": "ok"}


def create_app(core: Core) -> FastAPI:
    changes = Changes(core)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        watching = asyncio.create_task(changes.watch())
        with Courier(core.database).running():
            yield
        watching.cancel()
        await asyncio.wait([watching])

    # FastAPI's own pages would need no token, and would fetch scripts from outside.
    app = FastAPI(
        title="modgate core", version=importlib.metadata.version("modgate"), openapi_url=None, lifespan=lifespan
    )
    app.state.core, app.state.changes, app.state.metrics = core, changes, Metrics(core, changes)
    app.state.members, app.state.enclosures = Members(core.fleet), Enclosures(core.policies)
    app.add_middleware(Timed, metrics=app.state.metrics)
    for kind in (ModgateError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _answer_problem)
    app.get("/healthz")(health)
    for module in (devices, approvals, people, policy, administration, destinations):
        for routes in module.ROUTERS:
            app.include_router(routes)
    app.include_router(about)
    app.mount("/", create_portal(core))
    return app


async def _answer_problem(_: Request, error: Exception) -> Response:
    status, problem = 400, Problem(error=str(error))
    if isinstance(error, Unavailable):
        # The cause names the database's host, and this caller may have no token.
        log.warning("%s", error)
        status, problem = error.status, Problem(error="Core cannot use its database. Its log has the cause.")
    elif isinstance(error, CoreError):
        status, problem = error.status, Problem(error=str(error), code=error.code, time=int(time.time()))
    elif isinstance(error, RequestValidationError):
        # Pydantic's own report repeats the input.
        faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5]]
        problem = Problem(error="; ".join(faults))
    problem.error = problem.error.encode(errors="replace").decode()
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(problem.model_dump_json(exclude_defaults=True), status, headers, "application/json")
