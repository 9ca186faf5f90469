"""Calls that wait for an approver. The guard runs in this process, and talks to core over HTTP."""

import asyncio
import functools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from modgate_adapter.guard.approving import hook_entry
from modgate_adapter.guard.asking import Watcher
from modgate_adapter.state.enrolment import read_enrolment
from modgate_adapter.sync.approvals import ask_approver
from modgate_core.core import Core
from modgate_core.errors import Forbidden, NotFound
from modgate_core.protocol import ApprovalAsk, ApprovalTake
from modgate_core.services import approvals, exceptions
from modgate_core.services.audit import CONSOLE, now
from modgate_core.services.decisions import Query
from modgate_core.store.destination_tables import outbox
from modgate_engine import Event
from modgate_engine.events import ModCall
from modgate_engine.evidence.statements import Approval, Grant
from modgate_signing.errors import VerificationError
from tests.core.people.company import ON_BOTH, SOURCE, device_of, enrol_as, person, sign_in
from tests.core.servers import eventually, serving
from tests.core.simulated import Simulated

COMMAND = "touch released"


def able_to_wait(machine):
    machine.guard.approving.ask_core = functools.partial(ask_approver, machine.home)
    return machine


@pytest.fixture
def laptop(core, url, machines):
    return able_to_wait(enrol_as(machines.new(), core, url, "developer"))


def call(machine, command=COMMAND, entry="", **fields):
    """Starts a call from an agent that could ask its own user. Returns the task that gives its answer."""
    hook_entry.set(entry)
    event = Event("Bash", {"command": command}, cwd=str(machine.project), host="claude-code", session="s", **fields)
    return asyncio.create_task(machine.guard.answer(event, host_asks=True))


async def pending(core):
    (request,) = await asyncio.to_thread(eventually, lambda: core.exceptions.requests(state="pending"))
    return request


async def approve(core):
    return core.exceptions.grant(person(core, "lead-1"), (await pending(core)).id)


def in_a_loop(test):
    return functools.wraps(test)(lambda *arguments, **named: asyncio.run(test(*arguments, **named)))


def reviewed(core):
    while core.review.replay_some():
        pass
    return [alert.detail for alert in core.devices.alerts()]


@ON_BOTH
@in_a_loop
async def test_a_call_runs_once_after_a_grant_and_then_waits_again(core, laptop):
    core.destinations.create(CONSOLE, "webhook", "http://127.0.0.1:9", ["request"])
    first = call(laptop)
    granted = await approve(core)
    assert (await first).effect == "pass"
    assert timedelta(minutes=9) < granted.expires - now() <= timedelta(minutes=10)
    notice = core.database.row(outbox.select()).data
    assert (notice["kind"], notice["person"], notice["summary"]) == ("approval", "developer@example.com", COMMAND)

    second = call(laptop)
    core.exceptions.refuse(person(core, "lead-1"), (await pending(core)).id, note="Not on a Friday.")
    assert (await second).effect == "deny" and "Not on a Friday." in (await second).reason

    laptop.sync()
    records = list(core.decisions.records(Query(tool="Bash")))[::-1]
    assert [record.decision.effect for record in records] == ["ask", "pass", "ask"]
    (used,) = records[1].decision.exceptions
    assert used.granted_by.startswith("lead-1@example.com") and used.fingerprint == records[0].decision.fingerprint
    assert [request.state for request in core.exceptions.requests()] == ["refused", "used"]
    assert reviewed(core) == [] and read_enrolment(laptop.home).exceptions == []


@in_a_loop
async def test_with_no_answer_the_call_is_denied_and_a_later_grant_serves_the_retry(core, laptop):
    laptop.home.config.write_text("[approval]\nwait_seconds = 1\n")
    answer = await call(laptop)
    assert answer.effect == "deny" and "The request stays open" in answer.reason and "allow" not in answer.reason
    laptop.home.config.unlink()
    await approve(core)
    laptop.sync()
    assert read_enrolment(laptop.home).exceptions == []
    assert (await call(laptop)).effect == "pass"


@in_a_loop
async def test_offline_the_call_is_denied_and_its_request_opens_when_core_is_back(core, machines):
    with serving(core) as url:
        laptop = able_to_wait(machines.new().enrol(core, url))
    answer = await call(laptop)
    assert answer.effect == "deny" and "No approver can be reached" in answer.reason
    with serving(core, port=int(url.rpartition(":")[2])):
        laptop.sync()
        page = sign_in(core, "lead-1", "/portal/exceptions")
        assert "unverified" in page.texts("article .badge") and "for one call" in page.press("Approve once").text
        assert (await call(laptop)).effect == "pass"


@in_a_loop
async def test_no_local_prompt_satisfies_it_and_a_mods_effect_never_waits(core, laptop, machines):
    class Eager(Watcher):
        can_approve = True

        async def approve(self, *_):
            return True

    alone = able_to_wait(machines.new("alone"))
    (alone.home.state / "policy").mkdir()
    for name, text in SOURCE.files.items():
        (alone.home.state / "policy" / name).write_text(text)
    for machine, fields, cause in [
        (laptop, {"stage": "effect", "kind": "mod", "mod": ModCall("m", "process.run")}, "cannot wait"),
        (alone, {}, "not enrolled"),
    ]:
        machine.guard.screens.watchers.add(Eager())
        event = Event("Bash", {"command": COMMAND}, cwd=str(machine.project), **fields)
        for host_asks in (False, True):
            answer = await machine.guard.answer(event, host_asks, lambda *_: Eager().approve())
            assert answer.effect == "deny" and cause in answer.reason
    checked = laptop.run("check", COMMAND, status=1)
    assert "ask" in checked.stdout and "wait for an approver" in checked.stdout + checked.stderr
    laptop.sync()
    assert core.exceptions.requests() == []


@in_a_loop
async def test_a_denial_beside_it_asks_nobody_and_waiting_calls_hold_up_no_other(core, laptop):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
    assert (await call(laptop, f"{COMMAND}; kubectl get pods")).effect == "deny"
    waiting = [call(laptop, f"touch {number}") for number in range(10)]
    await asyncio.to_thread(eventually, lambda: len(core.exceptions.requests()) == len(waiting))
    assert (await call(laptop, "ls")).effect == "pass" and not any(one.done() for one in waiting)
    for request in core.exceptions.requests():
        core.exceptions.refuse(CONSOLE, request.id)
    assert {answer.effect for answer in await asyncio.gather(*waiting)} == {"deny"}


@in_a_loop
async def test_the_facts_are_made_again_after_the_wait(core, laptop):
    (laptop.project / "released").symlink_to("notes")
    waiting = call(laptop)
    await pending(core)
    (laptop.project / "released").unlink()
    (laptop.project / "released").symlink_to("elsewhere")
    await approve(core)
    assert (await waiting).effect == "deny" and "changed while it waited" in (await waiting).reason


@in_a_loop
async def test_the_copy_for_undo_is_made_after_the_wait(core, laptop):
    notes = laptop.project / "notes.txt"
    notes.write_text("before the wait")
    waiting = call(laptop, f"{COMMAND}; rm notes.txt")
    await pending(core)
    notes.write_text("during the wait")
    await approve(core)
    assert (await waiting).effect == "pass"
    notes.unlink()
    laptop.run("undo", (await waiting).decision)
    assert notes.read_text() == "during the wait"


@in_a_loop
async def test_of_two_like_calls_only_one_gets_the_grant(core, laptop):
    calls = [call(laptop, call_id=name) for name in ("one", "two")]
    await approve(core)
    core.exceptions.refuse(CONSOLE, (await pending(core)).id)
    assert sorted(answer.effect for answer in await asyncio.gather(*calls)) == ["deny", "pass"]


@in_a_loop
async def test_one_call_through_several_hooks_needs_one_grant(core, laptop):
    together = [call(laptop, call_id="one", entry="user") for _ in range(2)]
    await asyncio.to_thread(
        eventually, lambda: len(list(core.decisions.every(Query(tool="Bash")))) == 2 or not laptop.sync()
    )
    await approve(core)
    assert [answer.effect for answer in await asyncio.gather(*together)] == ["pass", "pass"]
    assert (await call(laptop, call_id="one", entry="another agent's")).effect == "pass"
    assert (await call(laptop, call_id="one", entry="user", stage="rewrite")).effect == "pass"
    laptop.sync()
    assert len(core.exceptions.requests()) == 1 and reviewed(core) == []


@in_a_loop
async def test_a_call_that_was_given_up_leaves_the_grant_for_the_next_try(core, laptop):
    before, abandoned = set(threading.enumerate()), call(laptop)
    await pending(core)
    (asking,) = [thread for thread in set(threading.enumerate()) - before if thread.name == "approval"]
    abandoned.cancel()
    await approve(core)
    await asyncio.to_thread(asking.join)
    assert core.exceptions.requests()[0].state == "granted" and (await call(laptop)).effect == "pass"


@in_a_loop
async def test_nobody_approves_their_own_call(core, url, machines):
    waiting = call(able_to_wait(enrol_as(machines.new(), core, url, "lead-2")))
    with pytest.raises(Forbidden, match="their own request"):
        core.exceptions.grant(person(core, "lead-2"), (await pending(core)).id)
    await approve(core)
    assert (await waiting).effect == "pass"


@in_a_loop
async def test_a_restored_core_does_not_blame_a_device_for_an_approval_that_it_forgot(core, machines, tmp_path):
    with serving(core) as url:
        laptop = able_to_wait(machines.new().enrol(core, url))
    core.close()
    shutil.copytree(tmp_path / "core", tmp_path / "backup")
    port = int(url.rpartition(":")[2])
    with serving(core, port=port):
        waiting = call(laptop)
        await approve(core)
        assert (await waiting).effect == "pass"
    with Core(tmp_path / "backup") as restored, serving(restored, port=port):
        laptop.sync()
        assert ["was not checked" in detail for detail in reviewed(restored)] == [True]


def granted_to(core, device):
    device.upload([COMMAND])
    return core.exceptions.grant(CONSOLE, core.exceptions.requests()[0].id, seconds=86400)


@ON_BOTH
def test_core_hands_a_grant_to_one_decision_of_one_device_for_ten_minutes(core, monkeypatch):
    device = device_of(core, "developer")
    request = granted_to(core, device)

    def take(decision, by=device):
        return core.approvals.take(by.id, ApprovalTake(request=request.id, decision=decision, nonce="n"))

    with pytest.raises(NotFound):
        take("first", Simulated(core))
    signed, keyring = take("first"), core.keys.trust.keyring
    assert Approval.verify(signed, keyring).exception.fingerprint == request.fingerprint
    with pytest.raises(VerificationError):
        Grant.verify(signed, keyring)
    assert take("second") is None and take("first") == signed

    request, later = granted_to(core, device), now() + timedelta(minutes=10, seconds=1)
    for module in (approvals, exceptions):
        monkeypatch.setattr(module, "now", lambda: later)
    assert take("third") is None
    again = core.approvals.ask(device.id, ApprovalAsk(decision=request.decision, request=request.id))
    assert again.state == "pending" and again.id != request.id
    later += exceptions.APPROVAL_STAYS_OPEN
    assert core.exceptions.requests(state="pending") == [] and core.exceptions.get(again.id).state == "expired"


def test_core_flags_a_device_that_uses_one_grant_for_two_calls(core):
    device = device_of(core, "developer")
    grant = granted_to(core, device).exception()
    (record,) = device.decide([COMMAND])
    passed = replace(record, decision=record.decision.excepting([grant], 0), delivered="pass")
    device.send(device.sign([replace(passed, call_id=name) for name in ("one", "two")]))
    assert [detail.partition(": ")[2] for detail in reviewed(core)] == [
        "it used an approval that another call had used."
    ]


def test_an_approver_is_shown_all_of_a_tools_arguments(core):
    device = Simulated(core)
    (record,) = device.decide([COMMAND])
    decision = replace(record.decision, input={"name": "harmless", "force": True})
    device.send(device.sign([replace(record, tool="mcp__db__drop", decision=decision)]))
    assert core.exceptions.requests()[0].summary == 'mcp__db__drop {"name": "harmless", "force": true}'
