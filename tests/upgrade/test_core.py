"""Today's core opens the databases that the release made."""

import pytest

from modgate_core.core import Core
from modgate_core.services.audit import CONSOLE
from tests.core.servers import api, serving
from tests.upgrade.released import ELSEWHERE, User


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def core(made, kind, request):
    database = None
    if kind == "postgres":
        import psycopg

        database = request.getfixturevalue("new_postgres_database")()
        with psycopg.connect(database) as connection:
            connection.execute((made / "core-postgres.sql").read_text())
    with Core(made / f"core-{kind}", database) as opened:
        yield opened


def test_it_migrates_whole_and_its_device_goes_on(made, kind, core):
    member = User(made / f"member-{kind}")
    with serving(core) as url, api(url, core.access.create_token(CONSOLE, "admin")[1]) as admin:
        assert admin.get("/v1/root").text == (made / f"root-{kind}.pub").read_text()
        released = [line for line in (made / f"export-{kind}.jsonl").read_text().splitlines() if "in-toto" in line]
        assert [line for line in admin.get("/v1/export.jsonl").text.splitlines() if "in-toto" in line] == released
        assert "The team's rule" in admin.get("/v1/groups/default/revisions").text
        assert "A test stack" in admin.get("/v1/exceptions").text
        assert "device.enroll" in admin.get("/v1/audit").text
        assert "team-tool" in admin.get("/v1/decisions", params={"rule": "team.tool"}).text
        assert len(admin.get("/v1/tokens").json()) == 3

        member.find_core_at(url)
        assert member.json("sync")["uploaded"] == 1
        assert "team.tool" in member.hook("team-tool")[1]
        member.hook("terraform plan", ELSEWHERE)
        member.run("daemon", "stop")
        member.run("sync")
        while core.review.replay_some():
            pass
        assert admin.get("/v1/alerts").json() == []
        assert [(one["name"], one["up_to_date"]) for one in admin.get("/v1/devices").json()] == [("laptop", True)]
        (made / "export.jsonl").write_text(admin.get("/v1/export.jsonl").text)
    member.run("evidence", "verify", made / "export.jsonl", "--key", made / f"root-{kind}.pub", "--replay")
