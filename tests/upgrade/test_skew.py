"""A fleet in the middle of an upgrade, in which either core or the device is still the released one."""

import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.servers import api, eventually, serving
from tests.upgrade.released import User, serving_core

NEEDS_NEW_FACTS = """package modgate.rules.team

deny contains {"id": "team.new", "reason": "Not here."} if count(input.actions) > 1000
"""


@pytest.fixture
def old(made, released_python):
    return User(made / "member-sqlite", released_python)


@pytest.fixture
def new(made):
    return User(made / "member-sqlite")


def test_an_old_device_uploads_and_keeps_its_bundle_when_one_needs_newer_facts(made, old, new):
    with Core(made / "core-sqlite") as core, serving(core) as url:
        token = core.access.create_token(CONSOLE, "admin")[1]
        old.find_core_at(url)
        old.run("sync")
        [device] = core.devices.all()
        assert (device.state, device.needs_upgrade, device.guarded) == ("current", False, None)

        (made / "team/new.rego").write_text(NEEDS_NEW_FACTS)
        new.run("policy", "publish", made / "team", "--core", url, "--token", token, "-m", "Newer facts")
        assert "needs newer facts" in old.run("sync", status=1).stdout
        assert "team.tool" in old.hook("team-tool --after-the-upgrade")[1]
        old.run("daemon", "stop")
        old.run("sync", status=1)
        with api(url, token) as admin:
            assert "--after-the-upgrade" in admin.get("/v1/decisions").text
            [listed] = admin.get("/v1/devices").json()
        assert (listed["needs_upgrade"], listed["revision"]) == (True, device.revision)

        new.run("sync")
        while core.review.replay_some():
            pass
        [device] = core.devices.all()
        assert (device.state, device.needs_upgrade, core.devices.alerts()) == ("current", False, [])


def test_a_new_device_holds_back_what_an_old_core_would_refuse_until_that_is_upgraded(made, old, new):
    data = made / "core-sqlite"
    token = old.run("core", "token", "--role", "admin", "--data", data).stdout.strip()
    with serving_core(old, "--data", data) as url, api(url, token) as admin:
        new.find_core_at(url)
        assert "team.tool" in new.hook("team-tool --with-new-facts")[1]
        new.run("daemon", "stop")
        assert "sent once core is upgraded" in new.run("sync", status=1).stdout
        assert "Core is older" in new.json("status", status=1)["problems"][0]
        assert "Core is older" in new.run("allow", new.json("log")[0]["id"], "--reason", "A test", status=2).stderr
        new.run("sync", status=1)
        rows = admin.get("/v1/decisions").text
        assert "echo offline" in rows and "--with-new-facts" not in rows
        assert "Core is older" in admin.get("/v1/devices").json()[0]["problem"]
        eventually(lambda: "modgate_replay_backlog 0" in admin.get("/metrics").text)
        assert admin.get("/v1/alerts").json() == []

    with Core(data) as core, serving(core) as url, api(url, token) as admin:
        new.find_core_at(url)
        assert new.json("sync")["uploaded"] >= 1
        while core.review.replay_some():
            pass
        assert "--with-new-facts" in admin.get("/v1/decisions").text
        assert admin.get("/v1/alerts").json() == [] and new.json("status")["problems"] == []
