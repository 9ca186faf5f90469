"""Taking core's orders: verify, download, compile apart, swap. Whatever fails, the bundle in force stays."""

import base64
import contextlib
import hashlib
import importlib.metadata
import secrets
import time

from modgate_adapter.state import enrolment as state
from modgate_adapter.state.answers import RefusedRequest, keep_answers
from modgate_adapter.state.enrolment import Enrolment, Held
from modgate_adapter.state.guard_report import read_report
from modgate_adapter.state.held_bundle import remove_all_but, unpack_mods
from modgate_adapter.state.home import Home
from modgate_adapter.state.stored import locked
from modgate_adapter.sync.client import ANSWER_SECONDS, DeviceClient, Refused, SyncError
from modgate_core.protocol import Orders, Report
from modgate_engine.bundles import MAX_ARCHIVE_BYTES, Bundle, BundleError
from modgate_engine.errors import InputError, ModgateError, PolicyError
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.statements import Assignment, Grant, Refusal
from modgate_engine.facts import FACTS_VERSION
from modgate_engine.files import write_atomically
from modgate_engine.gate.contained import compile_apart
from modgate_signing.errors import VerificationError
from modgate_signing.keyring import Keyring
from modgate_signing.keys import PrivateKey, key_id, parse_public_key

DOWNLOAD_SECONDS = 300
RELEASE = importlib.metadata.version("modgate")


class NotEnrolled(InputError):
    def __init__(self) -> None:
        super().__init__("This machine is not enrolled. Join a core with `modgate enroll URL`.")


def current_enrolment(home: Home) -> Enrolment:
    if enrolment := state.read_enrolment(home):
        return enrolment
    raise NotEnrolled


def device_client(enrolment: Enrolment, key: PrivateKey) -> DeviceClient:
    assignment = enrolment.bundle.assignment if enrolment.bundle else ""
    return DeviceClient(enrolment.core, key, key_id(parse_public_key(enrolment.root)), assignment)


def held_keyring(enrolment: Enrolment) -> Keyring:
    return Keyring.verify(enrolment.keyring, parse_public_key(enrolment.root))


class Follower:
    def __init__(self, home: Home, client: DeviceClient) -> None:
        self._home = home
        self._client = client
        self._seen = ""

    def join(self, enrolment: Enrolment) -> None:
        """Take the first bundle. The machine is enrolled only once it holds one."""
        orders, nonce = self._poll(enrolment, 0)
        with locked(state.fleet_folder(self._home)):
            if refused := self._obey(enrolment, orders, nonce):
                raise SyncError(refused)
        state.update_progress(self._home, **vars(state.Progress(last_contact=time.time())))

    def follow(self, wait: float = 0) -> bool:
        """One poll, held by core for up to `wait` seconds. Returns whether there is something new to report."""
        before = current_enrolment(self._home)
        was_refused = state.read_progress(self._home).refused
        is_whole = before.bundle and state.read_archive(self._home, before.bundle)
        try:
            orders, nonce = self._poll(before, wait if is_whole or was_refused else 0)
            with locked(state.fleet_folder(self._home)):
                enrolment = current_enrolment(self._home)
                if (enrolment.core, enrolment.root) != (before.core, before.root):
                    return True
                refused = self._obey(enrolment, orders, nonce)
        except SyncError as error:
            state.update_progress(self._home, unreachable=str(error))
            if isinstance(error, Refused) and error.problem.code == "revoked":
                self._drop_grants()
            raise
        self._seen = orders.tag
        state.update_progress(self._home, last_contact=time.time(), unreachable="", refused=refused)
        return refused != was_refused or current_enrolment(self._home).bundle != before.bundle

    def _drop_grants(self) -> None:
        """This only tightens, so core's word is taken without a signature."""
        with locked(state.fleet_folder(self._home)):
            if (enrolment := current_enrolment(self._home)).exceptions:
                self._store(enrolment.model_copy(update={"exceptions": []}))

    def _store(self, enrolment: Enrolment) -> None:
        write_atomically(state.enrolment_file(self._home), enrolment.model_dump_json(indent=2) + "\n")

    def _poll(self, enrolment: Enrolment, wait: float) -> tuple[Orders, str]:
        progress = state.read_progress(self._home)
        problem = progress.refused or progress.upload_problem
        report = Report(
            nonce=secrets.token_hex(16), seen=self._seen, wait=wait, release=RELEASE, problem=problem[:2000]
        )
        report.facts_version, report.guard, report.enclose = FACTS_VERSION, read_report(self._home).state, True
        if held := enrolment.bundle:
            report.epoch, report.revision, report.bundle = held.epoch, held.revision, held.digest
            report.assignment = self._client.assignment = held.assignment
        return self._client.ask(Orders, "/v1/device/orders", report, seconds=wait + ANSWER_SECONDS), report.nonce

    def _obey(self, old: Enrolment, orders: Orders, nonce: str) -> str:
        """Write what the orders change. Returns why their bundle was refused, if it was."""
        new, keyring, assignment, refusals = self._verified(old, orders, nonce)
        refused, held = "", old.bundle
        must_fetch = not held or held.digest != assignment.bundle or not state.read_archive(self._home, held)
        if must_fetch:
            try:
                new.bundle = self._fetch(keyring, assignment, orders, held)
            except (BundleError, PolicyError) as error:
                keeps = f" Revision {held.revision} holds." if held else ""
                refused = f"The bundle for revision {assignment.revision} was refused: {error}.{keeps}"
            except SyncError:
                raise
            except ModgateError as error:
                refused = f"The bundle for revision {assignment.revision} cannot be stored. {error}"
        elif held and new.keyring != old.keyring:
            new.bundle = held.model_copy(update={"assignment": orders.assignment})
        if new.bundle and (new != old or (must_fetch and not refused)):
            self._store(new)
            # The bundle before stays too, for a call that read the old file a moment ago.
            remove_all_but(self._home, filter(None, (new.bundle, held)))
        with contextlib.suppress(ModgateError):  # No decision depends on them.
            told = [RefusedRequest.model_validate(refusal, from_attributes=True) for refusal in refusals]
            keep_answers(self._home, told, orders.exceptions)
        return refused

    def _verified(
        self, old: Enrolment, orders: Orders, nonce: str
    ) -> tuple[Enrolment, Keyring, Assignment, list[Refusal]]:
        new, device = old.model_copy(), key_id(self._client.key.public_key())
        try:
            offered = Keyring.verify(orders.keyring, parse_public_key(old.root))
            if not old.keyring or offered.version > held_keyring(old).version:
                new.keyring = orders.keyring
            keyring = held_keyring(new)
            assignment = Assignment.verify(orders.assignment, keyring)
            grants = [Grant.verify(signed, keyring) for signed in orders.exceptions]
            refusals = [Refusal.verify(signed, keyring) for signed in orders.refusals]
            named = {assignment.device, *(grant.device for grant in grants), *(one.device for one in refusals)}
            if assignment.nonce != nonce or named != {device}:
                raise VerificationError("it was made for another request")
        except VerificationError as error:
            raise SyncError(f"The answer from {old.core.url} is not from the core that was pinned: {error}.") from None
        new.exceptions = [grant.exception for grant in grants]
        return new, keyring, assignment, refusals

    def _fetch(self, keyring: Keyring, assignment: Assignment, orders: Orders, held: Held | None) -> Held:
        try:
            archive = base64.b64decode(orders.archive)
        except ValueError:
            raise BundleError("it is not in base64") from None
        path = f"/v1/device/bundles/{assignment.revision}"
        archive = archive or self._client.send(path, seconds=DOWNLOAD_SECONDS, limit=MAX_ARCHIVE_BYTES)
        digest = hashlib.sha256(archive).hexdigest()
        bundle = Bundle.verify(archive, keyring.keys["bundles"])
        is_repair = held and held.digest == digest == assignment.bundle
        to_pass = (held.epoch, held.revision) if held and not is_repair else None
        bundle.check_fit(keyring.organisation, assignment.group, FACTS_VERSION, to_pass)
        if digest != assignment.bundle:
            raise BundleError("it is not the one that core named")
        pack, manifest = bundle.content.pack, bundle.manifest
        compile_apart(pack)
        write_atomically(state.archive_file(self._home, digest), archive)
        Ledger(self._home.ledger).keep(pack)
        return Held(
            group=manifest.group,
            epoch=manifest.epoch,
            revision=manifest.revision,
            digest=digest,
            pack=pack.digest,
            mods=unpack_mods(self._home, bundle.content.mods),
            assignment=orders.assignment,
        )
