"""The whole product: core as a process, real daemons, the command line and the hook."""

import json

from tests.core.servers import CoreProcess, api, eventually
from tests.core.simulated import rule
from tests.product import modgate, modgate_json


def test_a_published_rule_holds_with_core_gone_and_offline_decisions_arrive_once(database, machines, tmp_path):
    (tmp_path / "policy").mkdir()
    (tmp_path / "policy/acme.rego").write_text(rule("terraform"))
    fleet = [machines.new("one"), machines.new("two")]
    with CoreProcess(tmp_path / "core", database) as core, api(core.url, admin := core.token("admin")) as http:
        assert "modgate core token --role admin" in core.log.read_text()
        joining = core.token("enroll")
        for machine in fleet:
            assert machine.json("enroll", core.url, "--token", joining)["revision"] == 1
            assert machine.hook("terraform version") == "pass"

        assert (
            modgate_json("policy", "publish", tmp_path / "policy", "--core", core.url, "--token", admin)["revision"]
            == 2
        )
        eventually(lambda: http.get("/v1/groups").json()[0]["up_to_date"] == 2)
        assert [machine.hook("terraform version") for machine in fleet] == ["deny", "deny"]

        core.kill()
        for machine in fleet:
            machine.run("daemon", "stop")
            assert [machine.hook(f"terraform offline-{n}") for n in range(3)] == ["deny"] * 3
            assert machine.hook("echo offline") == "pass"
        assert "last verified bundle holds" in fleet[0].run("sync", status=2).stderr
        status = fleet[0].json("status")["core"]
        assert status["revision"] == 2 and status["waiting"] >= 4 and "Cannot reach core" in status["unreachable"]

        core.start()
        eventually(lambda: len(http.get("/v1/decisions", params={"text": "offline"}).json()["rows"]) >= 8)
        assert [machine.json("sync")["uploaded"] for machine in fleet] == [0, 0]
        export = http.get("/v1/export.jsonl").text
        on_core = [line for line in export.splitlines() if "in-toto" in json.loads(line)["payloadType"]]
        on_devices = [line for machine in fleet for line in machine.run("evidence", "export").stdout.splitlines()]
        assert sorted(on_core) == sorted(on_devices) and len(on_core) == 14

        eventually(lambda: "modgate_replay_backlog 0.0" in http.get("/metrics").text)
        assert http.get("/v1/alerts").json() == []
        assert admin not in core.log.read_text()
        (tmp_path / "root.pem").write_text(modgate("core", "root", *core.place).stdout)

    (tmp_path / "export.jsonl").write_text(export)
    audited = modgate_json("evidence", "verify", tmp_path / "export.jsonl", "--key", tmp_path / "root.pem", "--replay")
    assert (audited["ok"], audited["records"], audited["devices"]) == (True, 14, 2)
