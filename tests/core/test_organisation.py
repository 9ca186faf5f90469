"""The organisation's policy on core: publishing it, rolling back under it, and signing it with offline keys."""

import pytest

from modgate_core.core import Core
from modgate_core.errors import Conflict, NotFound
from modgate_core.protocol import ORGANISATION
from modgate_core.services import policies
from modgate_core.services.audit import CONSOLE
from modgate_core.store import tables
from modgate_engine import PolicyError
from modgate_engine.bundles import Bundle, Source
from modgate_signing.keys import PrivateKey
from tests.core.machines import SQLITE_ONLY
from tests.core.servers import serving
from tests.core.simulated import Simulated, rule, small_source
from tests.core.test_sync import flags
from tests.product import modgate

PROGRAMS = ("kubectl", "helm", "ssh")


def of_organisation(program="ssh", **more):
    return Source(files={"acme.rego": rule(program, f"acme.{program}"), **more}, include_default=False)


def denied(core, group):
    return [name for name in PROGRAMS if core.trials.command(group, name).effect == "deny"]


def test_it_reaches_every_group_and_outlasts_their_publishes_and_rollbacks(core, url, machines):
    core.policies.publish(CONSOLE, "default", small_source("kubectl"))
    core.policies.create_group(CONSOLE, "ops")
    core.policies.save_draft(CONSOLE, "ops", small_source("helm"), based_on=1)
    laptop = machines.new().enrol(core, url)

    core.policies.publish(CONSOLE, ORGANISATION, of_organisation())
    laptop.sync()
    assert [laptop.effect(name) for name in PROGRAMS] == ["deny", "pass", "deny"]
    assert core.policies.source("default") == small_source("kubectl")
    draft = core.policies.draft("ops")
    core.policies.publish(CONSOLE, "ops", draft.source, based_on=draft.based_on)
    assert denied(core, "ops") == ["helm", "ssh"]

    core.policies.roll_back(CONSOLE, "ops", 1)
    core.policies.create_group(CONSOLE, "later")
    core.rotate_key(CONSOLE, "bundles")
    assert denied(core, "ops") == denied(core, "later") == ["kubectl", "ssh"]
    core.policies.publish(CONSOLE, ORGANISATION, Source(include_default=False))
    assert core.policies.revision("default").pack == core.policies.revision("default", 2).pack
    core.policies.roll_back(CONSOLE, ORGANISATION, 1)
    assert denied(core, "default") == ["kubectl", "ssh"]
    laptop.sync()
    assert flags(core) == [] and core.policies.owner(ORGANISATION).up_to_date == 1


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_a_collision_or_a_race_publishes_nothing(core, monkeypatch):
    core.policies.publish(CONSOLE, "default", small_source(**{"data.json": '{"limit": 1}'}))
    with pytest.raises(PolicyError, match=r"In the group default, at data\.json:1: `data\.limit`"):
        core.policies.publish(CONSOLE, ORGANISATION, of_organisation(**{"data.json": '{"limit": 2}'}))

    with monkeypatch.context() as racing:
        racing.setattr(policies, "check_decides", lambda _: core.policies.roll_back(CONSOLE, "default", 2))
        with pytest.raises(Conflict, match="A group published"):
            core.policies.publish(CONSOLE, ORGANISATION, of_organisation())
    assert core.policies.history(ORGANISATION) == [] and denied(core, "default") == ["kubectl"]


@pytest.mark.parametrize(*SQLITE_ONLY)
def test_no_device_can_be_in_it(core):
    core.policies.publish(CONSOLE, ORGANISATION, of_organisation())
    with pytest.raises(NotFound):
        core.devices.move(CONSOLE, Simulated(core).id, ORGANISATION)
    with pytest.raises(NotFound):
        core.access.create_token(CONSOLE, "enroll", group=ORGANISATION)
    assert [group.name for group in core.policies.groups()] == ["default"]


def test_with_offline_keys_each_group_is_signed_over_what_the_same_key_signed(tmp_path):
    for name, source in (("group", small_source()), ("organisation", of_organisation())):
        (tmp_path / name).mkdir()
        (tmp_path / name / "acme.rego").write_text(source.files["acme.rego"])
    Core(tmp_path / "core", offline_keys=tmp_path / "vault").close()
    with Core(tmp_path / "core") as core, serving(core) as url:
        publish = ["policy", "publish", "--core", url, "--token", core.access.create_token(CONSOLE, "admin")[1]]
        publish += ["--no-default", "--key", tmp_path / "vault/bundles.pem"]
        modgate(*publish, tmp_path / "group")
        said = modgate(*publish, tmp_path / "organisation", "--organisation").stdout
        assert "--group default --rollback 2" in said and denied(core, "default") == ["kubectl"]
        assert "lies under it" in modgate(*publish, "--rollback", "2", "--yes").stdout
        assert denied(core, "default") == ["kubectl", "ssh"]

        genuine = Bundle.from_trusted(core.policies.archive(ORGANISATION, 1))
        forged = Bundle(genuine.manifest, of_organisation("helm").content()).sign(PrivateKey.generate())
        with core.database.write() as connection:
            connection.execute(tables.revisions.update().filter_by(group_name=ORGANISATION).values(bundle=forged))
        core.policies.archive.cache_clear()
        assert "bundle keys" in modgate(*publish, tmp_path / "group", status=2).stderr
