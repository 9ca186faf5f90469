"""What a person does about core: enrol, sync now, ask for an exception, leave."""

import contextlib
import hashlib
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from modgate_adapter.state import enrolment as state
from modgate_adapter.state.enrolment import Address, Enrolment
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.state.rollout import MACHINE_FILE, is_managed, short_life_marker
from modgate_adapter.state.stored import locked
from modgate_adapter.sync.client import Client, DeviceClient, SyncError
from modgate_adapter.sync.follow import Follower, NotEnrolled, current_enrolment, device_client
from modgate_adapter.sync.signing_in import ShowCode, welcome_by_sign_in
from modgate_adapter.sync.skew import CORE_IS_OLDER
from modgate_adapter.sync.upload import Uploader
from modgate_core import protocol
from modgate_engine.errors import InputError, ModgateError
from modgate_engine.evidence.records import Record
from modgate_signing.errors import KeyFileError
from modgate_signing.keyring import sign_statement
from modgate_signing.keys import PublicKey, key_id, parse_public_key, public_pem


@dataclass(frozen=True)
class Synced:
    changed: bool
    uploaded: int


def enrol(
    home: Home,
    address: Address,
    token: str | ShowCode,
    name: str,
    root: PublicKey | None = None,
    *,
    short_lived: bool = False,
    seat: str = "",
) -> None:
    """Join core and take its bundle. `root` is the key that core must have; without it, core's word is taken.

    In place of a token, give a function that shows the user a code. The device then belongs to whoever confirms it.
    """
    secret = token.strip() if isinstance(token, str) else secrets.token_urlsafe(32)
    home.create()
    try:
        old = state.read_enrolment(home)
    except InputError:
        old = None
    with Recorder(home) as recorder, contextlib.closing(Client(address, secret)) as client:
        key = recorder.key
        proof = sign_statement("enrolment", {"token": hashlib.sha256(secret.encode()).hexdigest()}, key)
        request = protocol.Enrolment(public_key=public_pem(key.public_key()), name=name[:100], proof=proof)
        request.short_lived, request.seat = short_lived, seat
        if isinstance(token, str):
            welcome = client.ask(protocol.Welcome, "/v1/enroll", request)
        else:
            welcome = welcome_by_sign_in(client, request, token)
        offered = _offered_root(address, welcome, root)
        if old and old.root != public_pem(offered):
            raise InputError(
                f"This machine is enrolled with another core, {old.core.url}. Run `modgate unenroll` first."
            )
        enrolment = Enrolment(core=address, root=public_pem(offered))
        with contextlib.closing(device_client(enrolment, key)) as device:
            Follower(home, device).join(enrolment)
            recorder.append(Record(action={"name": "enroll", "core": address.url, "root": key_id(offered)}))
            Uploader(home, device).history()
    if short_lived:
        short_life_marker(home).touch()


def check_token(address: Address, token: str, root: PublicKey | None) -> tuple[PublicKey, datetime]:
    """Core's root key and the token's end, if core takes the token for enrolment. Nothing is enrolled."""
    with contextlib.closing(Client(address, token)) as client:
        checked = client.ask(protocol.TokenCheck, "/v1/enroll")
    return _offered_root(address, checked, root), checked.expires


def _offered_root(address: Address, welcome: protocol.Welcome, wanted: PublicKey | None) -> PublicKey:
    try:
        offered = parse_public_key(welcome.root)
    except KeyFileError as error:
        raise SyncError(f"{address.url} did not send a root key: {error}.") from None
    if wanted and key_id(wanted) != key_id(offered):
        raise SyncError(f"{address.url} has the root key {key_id(offered)[:16]}, not the one that --root names.")
    return offered


def report(home: Home) -> None:
    """Tell core this device's state now, without waiting for the next poll."""
    with _connected(home) as client:
        Follower(home, client).follow()


def upload(home: Home) -> None:
    with _connected(home) as client:
        Uploader(home, client).upload()


def sync(home: Home) -> Synced:
    """Pull the bundle and push the evidence. A refused bundle raises nothing: see `Progress.refused`."""
    with _connected(home) as client:
        follower, before = Follower(home, client), current_enrolment(home).bundle
        if follower.follow():
            follower.follow()  # Tells core what came of the first.
        return Synced(current_enrolment(home).bundle != before, Uploader(home, client).upload())


def ask_for_exception(home: Home, record: Record, seconds: float, reason: str) -> protocol.ExceptionAnswer:
    with _connected(home) as client:
        _upload_all(home, client)
        ask = protocol.ExceptionAsk(decision=record.id, seconds=max(1, round(seconds)), reason=reason[:2000])
        answer = client.ask(protocol.ExceptionAnswer, "/v1/device/exceptions", ask)
        if answer.state == "granted":
            Follower(home, client).follow()
        return answer


def unenrol(home: Home) -> str:
    """Leave, whether or not core can be told. Returns why it could not be, if so."""
    if is_managed(home):
        raise InputError(
            f"This machine enrols every user, by {MACHINE_FILE}. "
            "Only an administrator can end that, with `sudo modgate unenroll --scope managed`."
        )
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


def _upload_all(home: Home, client: DeviceClient) -> None:
    uploader = Uploader(home, client)
    uploader.upload()
    if uploader.holds_back:
        raise SyncError(CORE_IS_OLDER)


@contextlib.contextmanager
def _connected(home: Home) -> Iterator[DeviceClient]:
    with contextlib.closing(device_client(current_enrolment(home), Recorder(home).key)) as client:
        yield client
