"""Prometheus metrics. Counters are this replica's own; the fleet's gauges are read from the database."""

import time
from collections import Counter as Tally
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modgate_core.api.changes import Changes
from modgate_core.core import Core
from modgate_core.protocol import Uploaded


class Metrics(Collector):
    def __init__(self, core: Core, changes: Changes) -> None:
        self._core = core
        self._changes = changes
        self._registry = registry = CollectorRegistry()
        self.answers = Histogram(
            "modgate_http_request_seconds", "Time to the start of the answer.", ["route", "status"], registry=registry
        )
        self._records = Counter("modgate_uploaded_records", "Records from devices.", ["outcome"], registry=registry)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count_upload(self, uploaded: Uploaded) -> None:
        for outcome in ("accepted", "repeated", "refused"):
            self._records.labels(outcome).inc(getattr(uploaded, outcome))

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        devices = GaugeMetricFamily("modgate_devices", "Devices.", labels=["group", "state"])
        guards = GaugeMetricFamily("modgate_guards", "Devices, by whether the guard is on.", labels=["group", "state"])
        fleet = self._core.devices.all()
        for labels, count in Tally((device.group_name, device.state) for device in fleet).items():
            devices.add_metric(labels, count)
        for names, count in Tally((one.group_name, one.guard_state) for one in fleet if one.is_counted).items():
            guards.add_metric(names, count)
        revisions = GaugeMetricFamily("modgate_revision", "Each group's current revision.", labels=["group"])
        for group in self._core.policies.groups():
            revisions.add_metric([group.name], group.revision)
        yield from (devices, guards, revisions)
        yield GaugeMetricFamily("modgate_open_alerts", "Alerts not dismissed.", self._core.devices.alert_count())
        yield GaugeMetricFamily("modgate_replay_backlog", "Records not yet decided again.", self._core.review.backlog())
        yield GaugeMetricFamily("modgate_long_polls", "Devices waiting on this replica.", self._changes.polls)


class Timed:
    """Middleware. The label is the route's pattern, so no caller can make labels."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.monotonic()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "") or "other"
                self._metrics.answers.labels(route, message["status"]).observe(time.monotonic() - start)
            await send(message)

        await self._app(scope, receive, timed_send)
