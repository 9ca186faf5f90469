"""Who may answer a request or publish, alone and where a second person is needed."""

from dataclasses import replace

import pytest

from modgate_core.errors import Conflict, Forbidden, SecondPersonNeeded
from modgate_core.services import policies as policies_module
from modgate_core.services.audit import CONSOLE
from tests.core.people.company import ON_BOTH, SOURCE, device_of, person, sign_in
from tests.core.servers import serving
from tests.core.simulated import Simulated, enrolment, rule, small_source
from tests.product import modgate, modgate_json


def token_made_by(core, actor):
    return core.access.authenticate(core.access.create_token(actor, "admin")[1])


def request_of(core, subject):
    device = device_of(core, subject)
    device.upload(["kubectl get pods"])
    return device.ask(f"{device.head.chain[:8]}-1")


def test_an_approver_answers_requests_and_changes_nothing_else(core):
    request, page = request_of(core, "developer"), sign_in(core, "lead-1", "/portal/exceptions")
    assert "developer@example.com proved" in page.text
    with pytest.raises(Forbidden):
        core.exceptions.grant(person(core, "auditor"), request.id)
    assert "Granted to laptop" in page.press("Grant").text
    assert core.audit.entries()[0].actor.startswith("lead-1@example.com")
    assert "for developer@example.com" in core.audit.entries()[0].detail
    with pytest.raises(Forbidden, match="role admin"):
        core.policies.publish(person(core, "lead-1"), "default", SOURCE)


def test_nobody_grants_their_own_request_not_even_with_a_token_that_they_made(core):
    request, admin = request_of(core, "admin-1"), person(core, "admin-1")
    for actor in (admin, token := token_made_by(core, admin), token_made_by(core, token)):
        with pytest.raises(Forbidden, match="their own request"):
            core.exceptions.grant(actor, request.id)
    page = sign_in(core, "admin-1", "/portal/exceptions")
    assert "Nobody grants their own request" in page.text and not page.html.select("main button.primary")
    assert core.exceptions.grant(person(core, "admin-2"), request.id).state == "granted"


def test_nobody_grants_what_their_device_asked_before_it_became_theirs(core):
    device, lead = Simulated(core), person(core, "lead-1")
    device.upload(["kubectl get pods"])
    request = device.ask(f"{device.head.chain[:8]}-1")
    core.fleet.enrol(replace(lead, role="enroll"), "secret", enrolment(device.key, "secret", "laptop"))
    with pytest.raises(Forbidden, match="their own request"):
        core.exceptions.grant(lead, request.id)
    assert core.exceptions.grant(person(core, "lead-2"), request.id).state == "granted"


@ON_BOTH
def test_a_grant_needs_two_people_and_the_shorter_period_holds(strict):
    request, first = request_of(strict, "developer"), person(strict, "admin-1")
    assert strict.exceptions.grant(first, request.id, seconds=900).state == "pending"
    assert strict.fleet.orders(strict.fleet.member(request.device), "n").exceptions == []
    for same in (first, token_made_by(strict, first)):
        with pytest.raises(Forbidden, match="second person"):
            strict.exceptions.grant(same, request.id)
    assert "admin-1@example.com has agreed" in sign_in(strict, "lead-1", "/portal/exceptions").text
    granted = strict.exceptions.grant(person(strict, "lead-1"), request.id, seconds=86400)
    assert granted.state == "granted" and (granted.expires - granted.requested).total_seconds() < 1800


@ON_BOTH
def test_a_publish_needs_two_people_to_agree_to_the_very_same_content(strict):
    first, second, policies = person(strict, "admin-1"), person(strict, "admin-2"), strict.policies
    for same in (first, first, token_made_by(strict, first)):
        with pytest.raises(SecondPersonNeeded):
            policies.publish(same, "default", small_source("helm"))
    with pytest.raises(Conflict, match="would replace a draft by"):
        policies.publish(second, "default", small_source("ssh"))
    policies.save_draft(second, "default", small_source("ssh"), based_on=2)
    with pytest.raises(SecondPersonNeeded):  # To save a draft is not to agree to it.
        policies.publish(first, "default", small_source("ssh"))
    assert policies.group("default").revision == 2
    assert policies.publish(second, "default", small_source("ssh")).number == 3 and policies.draft("default") is None


def test_naming_a_revision_that_is_about_to_appear_does_not_skip_the_second_person(core, strict, monkeypatch):
    vet = policies_module.vet

    def vet_while_others_publish(*arguments):
        monkeypatch.setattr(policies_module, "vet", vet)
        core.policies.roll_back(CONSOLE, "default", 2)
        return vet(*arguments)

    monkeypatch.setattr(policies_module, "vet", vet_while_others_publish)
    with pytest.raises(Conflict):
        strict.policies.publish(person(strict, "admin-1"), "default", small_source("helm"), based_on=3)
    assert strict.policies.source("default") == SOURCE


def test_a_rollback_needs_a_second_person_too(strict):
    first, second = person(strict, "admin-1"), person(strict, "admin-2")
    with pytest.raises(Forbidden):
        strict.policies.roll_back(person(strict, "lead-1"), "default", 2)
    with pytest.raises(SecondPersonNeeded):
        strict.policies.roll_back(first, "default", 2)
    assert strict.policies.roll_back(second, "default", 2).number == 3 and strict.policies.draft("default") is None
    page = sign_in(strict, "admin-1").client.get("/portal/policy/default/history/2", back=1)
    assert "a second admin publishes it" in page.press("Stage a rollback to revision 2").text


def test_the_command_stages_for_one_token_and_publishes_for_another(strict, project):
    (project / "acme.rego").write_text(rule("helm"))
    first, second = (strict.access.create_token(CONSOLE, "admin")[1] for _ in range(2))
    with serving(strict) as url:
        publish = ("policy", "publish", "--core", url, "--token")
        assert modgate_json(*publish, first, project, "--no-default", status=1)["staged"]
        assert "Published revision 3" in modgate(*publish, second, "--draft").stdout
