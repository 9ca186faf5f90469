"""A real home against a served core."""

import hashlib
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from modgate_adapter.state import enrolment as state
from modgate_adapter.state.held_bundle import read_in_force
from modgate_adapter.sync import membership
from modgate_adapter.sync.client import Refused, SyncError, core_address
from modgate_adapter.sync.ledger import prunable_through
from modgate_core.core import Core
from modgate_core.errors import KeyOffline
from modgate_core.services.audit import CONSOLE
from modgate_core.services.decisions import Query
from modgate_core.store import tables
from modgate_engine import Event, ModgateError, Pack
from modgate_engine.bundles import Bundle, Content, Manifest, Source, archive
from modgate_engine.facts import FACTS_VERSION
from modgate_signing.keys import PrivateKey
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import serving
from tests.core.simulated import rule, small_source
from tests.core.test_bundles import tar_of, write_mod
from tests.product import modgate


def replay_all(core):
    while core.review.replay_some():
        pass


def flags(core):
    replay_all(core)
    return [alert.detail for alert in core.devices.alerts()]


@pytest.fixture
def laptop(core, url, machines):
    """Enrolled, at revision 2, which denies `kubectl`."""
    core.policies.publish(CONSOLE, "default", small_source())
    return machines.new().enrol(core, url)


def bad_bundles(core):
    key, lax = core.keys.private("bundles"), Content(small_source("nothing").pack())
    right = Manifest(organisation=core.keys.organisation, group="default", epoch=1, revision=3, facts_version=1)

    def signed(key=key, content=lax, **changes):
        return Bundle(right.model_copy(update=changes), content).sign(key)

    files = archive.unpack(signed())
    yield "not signed", archive.pack({name: files[name] for name in files.keys() - {".signatures.json"}})
    yield "was altered", archive.pack(files | {"policy/acme.rego": b"package modgate.rules.acme"})
    yield "not by one of the organisation's bundle keys", signed(PrivateKey.generate())
    yield "not by one of the organisation's bundle keys", signed(core.keys.private("receipts"))
    yield "it is older", signed(revision=1)
    yield "it is older", signed(revision=2)
    yield "for the group 'lax'", signed(group="lax")
    yield "another organisation's", signed(organisation="other")
    yield "needs newer facts", signed(facts_version=FACTS_VERSION + 1)
    yield "leaves its folder", tar_of(*files.items(), ("../../escape", b""))
    yield "unpacks to more than", tar_of(("zeros", bytes(archive.MAX_UNPACKED_BYTES)))
    yield "acme.rego:", signed(content=Content(Pack.of({"acme.rego": "package modgate.rules.acme\ndeny contains {"})))


def test_each_bad_bundle_is_refused_and_the_old_policy_holds(core, laptop):
    core.policies.publish(CONSOLE, "default", small_source("helm"))
    good, before = core.policies.archive("default", 3), laptop.held

    def serve(packed):
        swap = tables.revisions.update().filter_by(number=3)
        with core.database.write() as connection:
            connection.execute(swap.values(bundle=packed, digest=hashlib.sha256(packed).hexdigest()))
        core.policies.archive.cache_clear()

    for cause, packed in bad_bundles(core):
        serve(packed)
        assert not laptop.sync().changed
        assert cause in laptop.refused and cause in core.devices.get(laptop.id).problem
        assert laptop.held == before and laptop.effect("kubectl get pods") == "deny"
    assert "Revision 2 holds" in laptop.run("status", status=1).stdout
    assert "was refused" in laptop.run("sync", status=1).stdout

    serve(good)
    assert laptop.sync().changed and core.devices.get(laptop.id).state == "current"
    assert [laptop.effect("kubectl get pods"), laptop.effect("helm list")] == ["pass", "deny"]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_small_bundle_comes_with_the_poll_and_a_large_one_is_fetched(core, machines, monkeypatch):
    paths, laptop = [], machines.new()

    def noting_paths(app):
        async def note(scope, receive, send):
            paths.append(scope.get("path"))
            await app(scope, receive, send)

        return note

    with serving(core, noting_paths) as url:
        assert laptop.enrol(core, url).held.revision == 1
        monkeypatch.setattr("modgate_core.api.enclosures.MAX_BYTES", 100)
        core.policies.roll_back(CONSOLE, "default", 1)
        assert laptop.sync().changed
    assert [path for path in paths if "bundles" in str(path)] == ["/v1/device/bundles/2"]


def test_a_rollback_and_a_move_each_issue_a_higher_serial(core, laptop):
    core.policies.create_group(CONSOLE, "ops")
    core.policies.publish(CONSOLE, "default", small_source("helm"))
    laptop.sync()
    back = core.policies.roll_back(CONSOLE, "default", 2)
    laptop.sync()
    assert (laptop.held.revision, laptop.held.pack) == (4, core.policies.revision("default", 2).pack) == (4, back.pack)

    core.devices.move(CONSOLE, laptop.id, "ops")
    laptop.sync()
    assert (laptop.held.group, laptop.held.epoch) == ("ops", 2)
    core.devices.move(CONSOLE, laptop.id, "default")
    laptop.sync()
    assert (laptop.held.group, laptop.held.epoch, laptop.refused) == ("default", 3, "")


def test_restoring_core_from_a_backup_strands_no_device(tmp_path, database, machines, request):
    old, newer = machines.new("old"), machines.new("newer")
    with Core(tmp_path / "core", database) as core, serving(core) as url:
        core.policies.publish(CONSOLE, "default", small_source("kubectl"))
        old.enrol(core, url).sync()
    port = int(url.rpartition(":")[2])
    shutil.copytree(tmp_path / "core", tmp_path / "backup")
    backup = database and request.getfixturevalue("new_postgres_database")(copy_of=database)

    with Core(tmp_path / "core", database) as core, serving(core, port=port):
        core.policies.publish(CONSOLE, "default", small_source("helm"))
        newer.enrol(core, url)
        for machine in (old, newer):
            machine.sync()
            assert machine.effect("helm list") == "deny"
            assert machine.sync().uploaded == 1

    with Core(tmp_path / "backup", backup) as core, serving(core, port=port):
        # It takes the number that the devices hold already.
        assert core.policies.publish(CONSOLE, "default", small_source("terraform")).number == 3
        for machine in (newer, old):
            assert machine.sync().changed and machine.effect("terraform plan") == "deny"
            assert (machine.held.epoch, machine.held.revision) == (2, 4)
        assert [device.state for device in core.devices.all()] == ["current", "current"]
        assert len(core.decisions.search(Query(text="helm")).rows) == 2


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_local_settings_loosen_nothing_until_the_machine_unenrols(core, url, machines):
    laptop = machines.new()
    laptop.run("allow", laptop.decide("cat .env").id)
    laptop.run("pause", "1h")
    laptop.home.config.write_text('[policy]\nobserve = true\n[policy.modes]\n"secrets.*" = "off"\n')
    assert laptop.effect("cat .env") == "pass"

    laptop.enrol(core, url)
    assert laptop.effect("cat .env") == "deny"
    assert "enrolled" in laptop.run("pause", "5m", status=2).stderr
    assert "has no effect" in laptop.run("status").stdout
    laptop.sync()
    assert len(core.decisions.search(Query(text="cat .env")).rows) == 3 and flags(core) == []

    assert laptop.json("unenroll")["core_told"] and core.devices.get(laptop.id).state == "left"
    assert laptop.effect("cat .env") == "pass" and not laptop.json("status")["enrolled"]
    assert "not enrolled" in laptop.run("sync", status=2).stderr


def test_an_admins_exception_is_scoped_holds_offline_and_is_ranked(tmp_path, database, machines):
    laptop, other = machines.new(), machines.new("other")
    with Core(tmp_path / "core", database) as core:
        core.policies.publish(CONSOLE, "default", small_source())
        with serving(core) as url:
            laptop.enrol(core, url), other.enrol(core, url)
            stopped = laptop.decide("kubectl get pods").id
            asked = laptop.json("allow", stopped, "--for", "2h", "--reason", "incident")
            assert asked["state"] == "pending" and laptop.effect("kubectl get pods") == "deny"
            (request,) = core.exceptions.requests(state="pending")
            assert (request.reason, request.seconds, request.rules) == ("incident", 7200, ["acme.prod-cluster"])
            core.exceptions.grant(CONSOLE, request.id)
            assert laptop.json("allow", stopped)["state"] == "granted"
            other.sync()

        assert [laptop.effect("kubectl get pods"), laptop.effect("kubectl get nodes")] == ["pass", "deny"]
        assert other.guard.exceptions() == []
        (granted,) = laptop.guard.exceptions()
        assert (
            laptop.guard.recorder.ledger.find(stopped).decision.excepting([granted], granted.expires).effect == "deny"
        )
        assert "the request was not made" in laptop.run("allow", stopped, status=2).stderr

        with serving(core, port=int(url.rpartition(":")[2])):
            core.exceptions.revoke(CONSOLE, request.id)
            laptop.sync()
        assert laptop.effect("kubectl get pods") == "deny" and flags(core) == []
        (rank,) = core.exceptions.ranking()
        assert (rank.rule, rank.granted, rank.used, rank.stops) == ("acme.prod-cluster", 1, 1, 3)


def test_a_lasting_exception_is_a_request_on_an_enrolled_machine(core, laptop):
    stopped = laptop.decide("kubectl get pods").id
    always = laptop.json("allow", stopped, "--always")
    scoped = laptop.json("allow", "--rule", "acme.prod-cluster", "--command", "kubectl top", "--for", "1d")
    assert laptop.json("allow", stopped, "--always")["request"] == always["request"] != scoped["request"]
    calls = ["ls && kubectl get pods", "kubectl top nodes", "kubectl get pods && kubectl get nodes"]
    assert [laptop.effect(call) for call in calls] == ["deny"] * 3 and laptop.json("exceptions", "list") == []
    assert [one.summary for one in core.exceptions.requests()] == [
        "commands like `kubectl top` in any project",
        "kubectl get pods",
    ]
    for asked in (always, scoped):
        core.exceptions.grant(CONSOLE, asked["request"])
    laptop.sync()
    assert [laptop.effect(call) for call in calls] == ["pass", "pass", "deny"]
    laptop.sync()
    assert flags(core) == [] and len(laptop.json("exceptions", "list")) == 2
    assert "An admin revokes" in laptop.run("exceptions", "remove", stopped, status=2).stderr


def test_the_users_layer_and_every_chain_go_up_but_no_file_content(core, laptop):
    laptop.home.policy.mkdir()
    (laptop.home.policy / "mine.rego").write_text(rule("helm", "mine.helm"))
    assert laptop.effect("helm list") == "deny"
    write = Event("Write", {"file_path": "notes.txt", "content": "the merger plan"}, cwd=str(laptop.project))
    prompt = Event(input={"prompt": "the merger plan"}, kind="prompt", cwd=str(laptop.project))
    for event in (write, prompt):
        laptop.guard.decide(event, can_ask=True)
    assert laptop.sync().uploaded == 4 and flags(core) == []
    assert not any("merger" in str(record.predicate()) for record in core.decisions.records(Query()))

    shutil.rmtree(laptop.home.ledger)
    laptop.decide("ls")
    assert laptop.sync().uploaded == 1 and "A new chain starts" in flags(core)[0]


def test_a_ledger_put_back_in_time_is_flagged_as_a_fork_and_still_arrives(core, laptop, tmp_path):
    laptop.decide("echo shared")
    laptop.guard.recorder.ledger.close()
    shutil.copytree(laptop.home.ledger, tmp_path / "earlier")
    laptop.decide("kubectl delete namespace production")
    laptop.sync()

    laptop.guard.recorder.ledger.close()
    shutil.rmtree(laptop.home.ledger)
    shutil.copytree(tmp_path / "earlier", laptop.home.ledger)
    laptop.decide("echo innocent")
    assert prunable_through(laptop.home) <= 0
    assert "without the head" in laptop.run("evidence", "verify", status=1).stdout
    assert [laptop.sync().uploaded, laptop.sync().uploaded] == [1, 0]
    assert [alert.kind for alert in core.devices.alerts()] == ["fork"]
    assert len(core.decisions.search(Query(tool="Bash")).rows) == 3


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_local_retention_keeps_what_core_has_not_signed_for(core, laptop):
    def prune():
        recorder = laptop.guard.recorder
        return recorder.ledger.prune(datetime.now(UTC) + timedelta(days=1), recorder.key, prunable_through(laptop.home))

    laptop.decide("echo 1"), laptop.decide("echo 2")
    assert prune() == 0
    laptop.sync()
    laptop.decide("echo 3")
    assert prune() == 2
    assert laptop.sync().uploaded == 2 and flags(core) == []
    assert laptop.json("evidence", "verify")["ok"]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_bundles_mods_run_and_a_required_one_fails_closed(core, laptop, tmp_path):
    folder, crash = tmp_path / "policy", "if (e.command == 'crash') throw Error('broken')"
    hook = f"on('tool.call', ($, e, next) => {{ {crash}; return e.command == 'veto' ? {{deny: 'no'}} : next(e) }})"
    source = write_mod(folder / "mods/audit", hook) / "hooks/register.js"
    source.chmod(0o755)

    def publish():
        core.policies.publish(CONSOLE, "default", Source.load(folder, include_default=False))
        laptop.sync()
        return [laptop.hook(command) for command in ("ls", "veto", "crash")]

    assert publish() == ["pass", "deny", "pass"]
    ((unpacked, _),) = laptop.guard.fleet.get().mods
    (folder / "bundle.toml").write_text('required_mods = ["audit"]')
    assert publish() == ["pass", "deny", "deny"]
    assert laptop.guard.fleet.get().mods == ((unpacked, True),)

    (copy := unpacked / "hooks/register.js").write_text("changed")
    read_in_force(laptop.home)
    assert copy.read_text() == source.read_text() and copy.stat().st_mode & 0o100
    source.unlink()
    with pytest.raises(ModgateError, match="mods/audit: "):
        publish()


def test_a_revoked_device_is_refused_for_good_and_goes_on_enforcing(core, url, laptop):
    core.devices.revoke(CONSOLE, laptop.id)
    with pytest.raises(Refused, match="revoked"):
        laptop.sync()
    with pytest.raises(Refused, match="revoked"):
        laptop.enrol(core, url)
    assert laptop.effect("kubectl get pods") == "deny"


def test_devices_follow_each_key_as_it_is_replaced(core, laptop):
    for role in ("bundles", "receipts", "exceptions"):
        core.rotate_key(CONSOLE, role)
        laptop.decide("ls")
        assert laptop.sync().uploaded and not laptop.refused
    assert laptop.held.revision == 3
    assert state.read_enrolment(laptop.home).keyring == core.keys.trust.signed_keyring


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_only_the_pinned_core_is_believed(core, url, machines, tmp_path):
    laptop, (_, token) = machines.new(), core.access.create_token(CONSOLE, "enroll")
    with pytest.raises(SyncError, match="not the one that --root names"):
        membership.enrol(laptop.home, core_address(url), token, "laptop", PrivateKey.generate().public_key())
    assert state.read_enrolment(laptop.home) is None
    laptop.enrol(core, url)
    with Core(tmp_path / "other") as other, serving(other) as other_url, pytest.raises(ModgateError, match="unenroll"):
        laptop.enrol(other, other_url)


@pytest.mark.parametrize(
    "address", ["http://core.example.com", "http://127.0.0.1.example.com", "http://192.0.2.7:8420"]
)
def test_plain_http_is_refused_off_loopback_unless_told(address):
    with pytest.raises(ModgateError, match="--allow-http"):
        core_address(address)
    assert core_address(address, allow_http=True).url == address
    assert core_address("HTTP://[::1]:8420/").url == "http://[::1]:8420"


def test_with_offline_keys_core_only_stages_and_the_command_signs(tmp_path, database, machines):
    vault, place = tmp_path / "vault", ["--data", tmp_path / "core", *(["--database", database] if database else [])]
    modgate("core", "init", "--offline", vault, *place)
    assert sorted(path.name for path in (tmp_path / "core/keys").glob("*.pem")) == ["exceptions.pem", "receipts.pem"]
    with Core(tmp_path / "core", database) as core, serving(core) as url:
        laptop = machines.new().enrol(core, url)
        with pytest.raises(KeyOffline):
            core.policies.publish(CONSOLE, "default", small_source())
        core.policies.save_draft(CONSOLE, "default", small_source(), "No kubectl", based_on=1, staged=True)

        publish = ["policy", "publish", "--core", url, "--token", core.access.create_token(CONSOLE, "admin")[1]]
        wrong = modgate(*publish, "--draft", "--yes", "--key", vault / "root.pem", status=1)
        assert "not by one of the organisation's bundle keys" in wrong.stderr
        shown = modgate(*publish, "--draft", "--key", vault / "bundles.pem", stdin="y\n")
        assert 'c.name == "kubectl"' in shown.stderr and core.policies.draft("default") is None
        laptop.sync()
        assert laptop.effect("kubectl get pods") == "deny"
