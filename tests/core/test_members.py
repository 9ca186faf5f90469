import asyncio
import threading

import pytest

from modgate_core.api import members
from modgate_core.errors import Unauthenticated
from modgate_core.services.audit import CONSOLE
from modgate_core.services.fleet import Revoked, UnknownDevice, claimed_device
from tests.core.simulated import Simulated


def test_devices_that_ask_together_share_queries_and_each_gets_its_own_answer(core, monkeypatch):
    devices = [Simulated(core, f"device-{number}") for number in range(5)]
    core.devices.revoke(CONSOLE, devices[4].id)
    standing, queries = core.fleet.standing, []
    monkeypatch.setattr(core.fleet, "standing", lambda ids: queries.append(len(ids)) or standing(ids))
    monkeypatch.setattr(members, "MAX_BATCH", 4)

    async def ask():
        lookup = members.Members(core.fleet)
        return await asyncio.gather(*map(lookup.get, [*(one.id for one in devices), "0" * 64]), return_exceptions=True)

    *found, revoked, unknown = asyncio.run(ask())
    assert [member.name for member in found] == ["device-0", "device-1", "device-2", "device-3"]
    assert (type(revoked), type(unknown), queries) == (Revoked, UnknownDevice, [4, 2])


def test_a_query_from_before_a_revocation_answers_no_later_request(core, monkeypatch):
    device, standing = Simulated(core), core.fleet.standing
    has_read, may_return = threading.Event(), threading.Event()

    def slow(ids):
        rows = standing(ids)
        has_read.set()
        may_return.wait(30)
        return rows

    async def ask():
        lookup = members.Members(core.fleet)
        early = asyncio.create_task(lookup.get(device.id))
        await asyncio.to_thread(has_read.wait, 30)
        core.devices.revoke(CONSOLE, device.id)
        late = asyncio.create_task(lookup.get(device.id))
        await asyncio.sleep(0)
        may_return.set()
        return await asyncio.gather(early, late, return_exceptions=True)

    monkeypatch.setattr(core.fleet, "standing", slow)
    early, late = asyncio.run(ask())
    assert (early.name, type(late)) == ("laptop", Revoked)


@pytest.mark.parametrize("device", ["", "a\0b", "é", "a" * 129])
def test_an_id_that_a_database_might_refuse_joins_no_query(device):
    with pytest.raises(Unauthenticated):
        claimed_device(f"Device {device}.1700000000.signature")
