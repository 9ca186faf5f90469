"""People at a core that has a provider."""

import json
from dataclasses import replace

import httpx
import pytest

from modgate_adapter.sync import membership
from modgate_adapter.sync.client import core_address
from modgate_core.services.people import Identity
from tests.core.portal.client import Client
from tests.core.provider import PEOPLE
from tests.core.simulated import Simulated, enrolment, rule, small_source

ON_BOTH = pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
SOURCE = small_source(
    **{"touch.rego": rule("touch", "acme.release"), "data.json": json.dumps({"modes": {"acme.release": "approve"}})}
)
"""It denies `kubectl`, and makes `touch` wait for an approver."""


def way_back(client, subject, then=""):
    """Begin a sign-in and answer the provider's form. Returns the address that it sends the browser back to."""
    to_provider = client.http.get("/portal/sign-in/provider", params={"then": then}, follow_redirects=False)
    return httpx.URL(httpx.post(to_provider.headers["location"], data={"sub": subject}).headers["location"])


def sign_in(core, subject, then=""):
    """The page on which a sign-in through the provider ends."""
    client = Client(core)
    return client.get(str(way_back(client, subject, then)))


def person(core, subject):
    """The actor of somebody who has signed in, without the trip to the provider."""
    identity = Identity(core.settings.provider.issuer, subject, f"{subject}@example.com", PEOPLE[subject])
    return core.access.session(core.people.sign_in(lambda: identity, "127.0.0.1")).actor


def device_of(core, subject, name="laptop"):
    device = Simulated(core, name)
    core.fleet.enrol(replace(person(core, subject), role="enroll"), "secret", enrolment(device.key, "secret", name))
    return device


def enrol_as(machine, core, url, subject):
    def confirm(_, code):
        core.enrolment_codes.answer(person(core, subject), code, "confirmed")

    membership.enrol(machine.home, core_address(url), confirm, machine.home.user.name)
    return machine
