"""What a person does about core: enrol, sync now, ask for an exception, leave."""

import contextlib
import hashlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from modgate_adapter.home import Home
from modgate_adapter.recorder import Recorder
from modgate_adapter.stored import locked
from modgate_adapter.sync import state
from modgate_adapter.sync.client import Client, DeviceClient, SyncError
from modgate_adapter.sync.follow import Follower, NotEnrolled, current_enrolment, device_client
from modgate_adapter.sync.state import Address, Enrolment
from modgate_adapter.sync.upload import Uploader
from modgate_core import protocol
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.records import Record
from modgate_signing.errors import KeyFileError
from modgate_signing.keyring import sign_statement
from modgate_signing.keys import PublicKey, key_id, parse_public_key, public_pem


@dataclass(frozen=True)
class Synced:
    changed: bool
    uploaded: int


def enrol(home: Home, address: Address, token: str, name: str, root: PublicKey | None = None) -> None:
    """Join core and take its bundle. `root` is the key that core must have; without it, core's word is taken."""
    home.create()
    try:
        old = state.read_enrolment(home)
    except InputError:
        old = None
    with Recorder(home) as recorder, contextlib.closing(Client(address, token)) as client:
        key = recorder.key
        proof = sign_statement("enrolment", {"token": hashlib.sha256(token.strip().encode()).hexdigest()}, key)
        request = protocol.Enrolment(public_key=public_pem(key.public_key()), name=name[:100], proof=proof)
        try:
            offered = parse_public_key(client.ask(protocol.Welcome, "/v1/enroll", request).root)
        except KeyFileError as error:
            raise SyncError(f"{address.url} did not send a root key: {error}.") from None
        if root and key_id(root) != key_id(offered):
            raise SyncError(f"{address.url} has the root key {key_id(offered)[:16]}, not the one that --root names.")
        if old and old.root != public_pem(offered):
            raise InputError(
                f"This machine is enrolled with another core, {old.core.url}. Run `modgate unenroll` first."
            )
        enrolment = Enrolment(core=address, root=public_pem(offered))
        with contextlib.closing(device_client(enrolment, key)) as device:
            Follower(home, device).join(enrolment)
            recorder.append(Record(action={"name": "enroll", "core": address.url, "root": key_id(offered)}))
            Uploader(home, device).history()


def sync(home: Home) -> Synced:
    """Pull the bundle and push the evidence. A refused bundle raises nothing: see `Progress.refused`."""
    with _connected(home) as client:
        follower, before = Follower(home, client), current_enrolment(home).bundle
        if follower.follow():
            follower.follow()  # Tells core what came of the first.
        return Synced(current_enrolment(home).bundle != before, Uploader(home, client).upload())


def ask_for_exception(home: Home, record: Record, seconds: float, reason: str) -> protocol.ExceptionAnswer:
    with _connected(home) as client:
        Uploader(home, client).upload()
        ask = protocol.ExceptionAsk(decision=record.id, seconds=max(1, round(seconds)), reason=reason[:2000])
        answer = client.ask(protocol.ExceptionAnswer, "/v1/device/exceptions", ask)
        if answer.state == "granted":
            Follower(home, client).follow()
        return answer


def unenrol(home: Home) -> str:
    """Leave, whether or not core can be told. Returns why it could not be, if so."""
    if not state.enrolment_file(home).exists():
        raise NotEnrolled
    with Recorder(home) as recorder:
        recorder.append(Record(action={"name": "unenroll"}))
    try:
        with _connected(home) as client:
            Uploader(home, client).upload()
            client.send("/v1/device/leave", b"")
        untold = ""
    except ModgateError as error:
        untold = str(error)
    with locked(state.fleet_folder(home)):
        state.enrolment_file(home).unlink(missing_ok=True)
        shutil.rmtree(state.fleet_folder(home), ignore_errors=True)
    return untold


@contextlib.contextmanager
def _connected(home: Home) -> Iterator[DeviceClient]:
    with contextlib.closing(device_client(current_enrolment(home), Recorder(home).key)) as client:
        yield client
