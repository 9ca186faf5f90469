"""Two replicas on one PostgreSQL database, behind a proxy that ends TLS and keeps no session on one replica."""

import ssl

import httpx

from modgate_core.core import Core
from modgate_core.services import review
from modgate_core.services.audit import CONSOLE
from tests.core.portal.client import Client
from tests.core.proxy import Proxy
from tests.core.servers import CoreProcess, eventually
from tests.core.simulated import Simulated, rule, small_source
from tests.core.test_deployment import write_certificate
from tests.product import modgate_json


def test_publishing_rollback_and_exceptions_work_through_either_replica(new_postgres_database, machines, tmp_path):
    data, database, tls = tmp_path / "core", new_postgres_database(), write_certificate(tmp_path)
    laptop, folder = machines.new(), tmp_path / "policy"
    folder.mkdir()
    with Core(data, database) as core:
        admin, joining = (core.access.create_token(CONSOLE, role)[1] for role in ("admin", "enroll"))
    with (
        CoreProcess(data, database) as one,
        CoreProcess(data, database) as two,
        (proxy := Proxy([one.url, two.url])).running(**tls) as url,
        httpx.Client(
            base_url=url,
            verify=ssl.create_default_context(cafile=tls["ssl_certfile"]),
            headers={"Authorization": f"Bearer {admin}"},
            follow_redirects=True,
            timeout=120,
        ) as http,
    ):

        def publish(program):
            (folder / "acme.rego").write_text(rule(program))
            through_proxy = ["--core", url, "--token", admin, "--ca", tls["ssl_certfile"]]
            return modgate_json("policy", "publish", folder, "--no-default", *through_proxy)["revision"]

        def holds(revision):
            """Only the daemon's long poll brings it."""
            eventually(lambda: laptop.held.revision == revision)
            return [laptop.effect("kubectl get pods"), laptop.effect("helm list")]

        laptop.run("enroll", url, "--token", joining, "--ca", tls["ssl_certfile"])
        assert holds(publish("kubectl")) == ["deny", "pass"]
        assert holds(publish("helm")) == ["pass", "deny"]

        browser = Client.over(http, admin)
        assert (
            all(cookie.secure for cookie in http.cookies.jar)
            and url in browser.get("/portal/tokens").press("Create token", name="more", role="enroll").text
        )
        browser.get("/portal/policy/default/history/2", back=1).press("Roll back to revision 2")
        assert holds(4) == ["deny", "pass"]

        request = laptop.json("allow", laptop.decide("kubectl get pods").id, "--for", "1h")["request"]
        browser.get("/portal/exceptions").press("Grant")
        eventually(laptop.guard.exceptions)
        assert [laptop.effect("kubectl get pods"), laptop.effect("kubectl get nodes")] == ["pass", "deny"]
        assert min(proxy.answered[replica.url] for replica in (one, two)) > 5

        one.kill()
        assert http.post(f"/v1/exceptions/{request}/revoke").json()["state"] == "revoked"
        eventually(lambda: not laptop.guard.exceptions())
        assert laptop.effect("kubectl get pods") == "deny"

        laptop.run("daemon", "stop")
        laptop.sync()
        eventually(lambda: "modgate_replay_backlog 0.0" in http.get("/metrics").text, seconds=300)
        assert http.get("/v1/alerts").json() == []
        assert http.get("/v1/overview").json()["results"]["total"] == {"deny": 6, "pass": 3, "excepted": 1}


def test_replicas_share_the_replay_and_take_over_from_one_that_died(new_postgres_database, tmp_path, monkeypatch):
    monkeypatch.setattr(review, "BATCH", 3)
    database = new_postgres_database()
    with Core(tmp_path / "core", database) as one, Core(tmp_path / "core", database) as two:
        one.policies.publish(CONSOLE, "default", small_source())
        for name in ("a", "b"):
            Simulated(one, name).upload(["kubectl get pods", "ls", "pwd"])
        assert len(one.review._hold_runs()) == 1  # It dies here, holding one device's records.
        assert sum(iter(two.review.replay_some, 0)) == 3 == two.review.backlog()

        later = review.now() + review.LEASE * 1.5
        monkeypatch.setattr(review, "now", lambda: later)
        assert sum(iter(two.review.replay_some, 0)) == 3 and two.review.backlog() == 0
