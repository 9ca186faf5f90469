"""Binding a device to a person, and finding records by who made them."""

import os
import pwd
import shutil
import subprocess
from dataclasses import replace

import pytest

from modgate_adapter.state.enrolment import read_enrolment
from modgate_adapter.sync import membership
from modgate_adapter.sync.client import SyncError, core_address
from modgate_core.core import Core
from modgate_core.errors import Forbidden, NotFound, RateLimited
from modgate_core.services import enrolment_codes
from modgate_core.services.audit import CONSOLE, now
from modgate_core.services.decisions import Query
from modgate_engine.evidence.statements import Receipt
from modgate_signing.keys import PrivateKey
from tests.core.people.company import ON_BOTH, device_of, enrol_as, person, sign_in
from tests.core.portal.client import Client
from tests.core.servers import api, serving
from tests.core.simulated import Simulated, enrolment

DEVELOPER = "developer@example.com"


def ask(core, key, secret="the device's secret"):
    return core.enrolment_codes.ask(secret, enrolment(key, secret, "laptop"), "192.0.2.7")


@ON_BOTH
def test_a_device_belongs_to_whoever_confirms_its_code(core, url, machines, program):
    def confirm(page, code):
        assert page == f"{url}/portal/enroll"
        asked = sign_in(core, "developer").client.get("/portal/enroll", code=code.lower().replace("-", " "))
        assert "laptop is yours" in asked.press("Enrol it as mine").text

    laptop = machines.new()
    membership.enrol(laptop.home, core_address(url), confirm, "laptop")
    for command in ("init -q", "remote add origin git@github.com:acme/shop.git"):
        subprocess.run([program("git"), *command.split()], cwd=laptop.project, check=True)
    laptop.decide("kubectl get pods")
    laptop.sync()
    (row,) = core.decisions.search(Query(person=DEVELOPER, repository="github.com/acme/shop")).rows
    assert row.user == pwd.getpwuid(os.getuid()).pw_name and core.devices.get(laptop.id).person == DEVELOPER
    assert Receipt.verify(core.decisions.get(row.key).receipt, core.keys.trust.keyring).person == DEVELOPER
    assert (core.audit.entries()[0].action, core.audit.entries()[0].actor.split()[0]) == ("device.enroll", DEVELOPER)
    assert core.devices.get(laptop.enrol(core, url).id).person == DEVELOPER


def test_a_refused_code_or_a_core_without_a_provider_enrols_nothing(core, url, machines, tmp_path):
    def refuse(_, code):
        sign_in(core, "developer").client.get("/portal/enroll", code=code).press("It is not mine")

    laptop = machines.new()
    with pytest.raises(SyncError, match="refused in the browser"):
        membership.enrol(laptop.home, core_address(url), refuse, "laptop")
    with Core(tmp_path / "plain") as plain, serving(plain) as plain_url:
        assert "needs --token" in laptop.run("enroll", plain_url, status=2).stderr
    assert read_enrolment(laptop.home) is None and core.devices.all() == []


def test_a_code_enrols_only_its_own_key_once_and_not_for_long(new_core, monkeypatch):
    key, developer, codes = PrivateKey.generate(), person(new_core, "developer"), new_core.enrolment_codes
    code = ask(new_core, key).code
    with pytest.raises(Forbidden, match="A token is not a person"):
        codes.answer(new_core.access.authenticate(new_core.access.create_token(CONSOLE, "admin")[1]), code, "confirmed")
    assert ask(new_core, key).welcome is None
    codes.answer(developer, code, "confirmed")
    assert ask(new_core, PrivateKey.generate(), "another secret").welcome is None
    first, again = ask(new_core, key), ask(new_core, key)
    assert first.welcome and again.welcome is None
    later = now() + enrolment_codes.LIFETIME
    monkeypatch.setattr(enrolment_codes, "now", lambda: later)
    with pytest.raises(NotFound):
        codes.answer(developer, again.code, "confirmed")


def test_codes_cannot_be_guessed(new_core):
    code, developer = ask(new_core, PrivateKey.generate()).code, person(new_core, "developer")
    for _ in range(enrolment_codes.MAX_WRONG_CODES):
        with pytest.raises(NotFound):
            new_core.enrolment_codes.find(developer, "AAAA-AAAA")
    with pytest.raises(RateLimited):
        new_core.enrolment_codes.find(developer, code)


def test_signing_in_is_no_way_out_of_a_group_or_a_revocation(core, url, machines):
    core.policies.create_group(CONSOLE, "strict")
    laptop = enrol_as(machines.new().enrol(core, url, "strict"), core, url, "developer")
    assert laptop.held.group == "strict"
    core.devices.revoke(CONSOLE, laptop.id)
    with pytest.raises(SyncError, match="revoked"):
        enrol_as(laptop, core, url, "developer")


def test_a_restored_core_learns_again_whose_the_device_is(core, machines, tmp_path):
    core.close()
    shutil.copytree(tmp_path / "core", tmp_path / "backup")
    with serving(core) as url:
        laptop = enrol_as(machines.new(), core, url, "developer")
    with Core(tmp_path / "backup") as restored, serving(restored, port=int(url.rpartition(":")[2])):
        laptop.sync()
        assert restored.devices.get(laptop.id).person == DEVELOPER


@ON_BOTH
def test_records_are_found_by_person_user_and_repository_and_say_what_is_proved(core, url):
    for device, user, repository in [
        (device_of(core, "developer"), "dev", "github.com/acme/shop"),
        (Simulated(core, "runner"), "ci", "github.com/acme/site"),
    ]:
        (record,) = device.decide([f"kubectl {user}"])
        decision = replace(record.decision, facts={**record.decision.facts, "repository": repository})
        device.send(device.sign([replace(record, user=user, decision=decision)]))
    viewer = Client(core, "viewer")
    with api(url, core.access.create_token(CONSOLE, "viewer")[1]) as http:
        for filters, found in [
            ({"person": DEVELOPER}, ["kubectl dev"]),
            ({"user": "ci"}, ["kubectl ci"]),
            ({"repository": "github.com/acme/site"}, ["kubectl ci"]),
            ({"person": DEVELOPER, "repository": "github.com/acme/site"}, []),
        ]:
            assert [row["summary"] for row in http.get("/v1/decisions", params=filters).json()["rows"]] == found
            assert viewer.get("/portal/decisions", **filters).texts("td.fill a") == found
        assert f'"{DEVELOPER}","dev","github.com/acme/shop"' in http.get("/v1/export.csv").text
    page = viewer.get("/portal/decisions").follow("kubectl dev")
    assert f"Person{DEVELOPER} proved OS user dev claimed Repository github.com/acme/shop claimed" in page.text
    assert "unverified" in viewer.get("/portal/decisions").follow("kubectl ci").text
    assert viewer.get("/portal/devices", text="developer").texts("tbody strong") == ["laptop"]
