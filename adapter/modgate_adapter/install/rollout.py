"""Enrolling every user of a machine: root leaves an enrolment in /etc, and each user's daemon keeps to it."""

import contextlib
import hashlib
import os
import secrets
import shutil
import socket
from datetime import datetime

from modgate_adapter.install.survey import user_name
from modgate_adapter.state import rollout
from modgate_adapter.state.enrolment import Address, Enrolment, enrolment_file, fleet_folder, read_enrolment
from modgate_adapter.state.home import Home
from modgate_adapter.state.rollout import MachineEnrolment
from modgate_adapter.state.stored import locked
from modgate_adapter.sync import membership
from modgate_engine.errors import InputError
from modgate_engine.files import write_atomically
from modgate_signing.keys import PublicKey, parse_public_key, public_pem


def check_machine(
    address: Address, token: str, name: str, root: PublicKey | None, short_lived: bool
) -> tuple[MachineEnrolment, datetime]:
    """What to write for this machine, and when its token expires. Core must take the token for enrolment alone."""
    offered, expires = membership.check_token(address, token, root)
    machine = secrets.token_hex(16)
    with contextlib.suppress(InputError):
        machine = read_machine().machine if rollout.MACHINE_FILE.exists() else machine
    values = {"root": public_pem(offered), "token": token.strip(), "machine": machine, "name": name}
    return MachineEnrolment.model_validate({"core": address, "short_lived": short_lived, **values}), expires


def write_machine(enrolment: MachineEnrolment) -> None:
    path = rollout.MACHINE_FILE
    write_atomically(path, enrolment.model_dump_json(indent=2) + "\n")
    path.parent.chmod(0o755)
    path.chmod(0o644)


def read_machine() -> MachineEnrolment:
    return MachineEnrolment.read(rollout.MACHINE_FILE)


def keep_enrolled(home: Home) -> bool:
    """Enrol this user as the machine requires, unless they are. Returns whether they have just been enrolled."""
    if not rollout.is_managed(home):
        return False
    machine, held = read_machine(), _held(home)
    if held and held.root == machine.root:
        if held.core != machine.core:
            with locked(fleet_folder(home)):
                moved = (_held(home) or held).model_copy(update={"core": machine.core})
                write_atomically(enrolment_file(home), moved.model_dump_json(indent=2) + "\n")
        return False
    if held:  # With another core.
        shutil.rmtree(fleet_folder(home))
    # Machines made from one image share the random name, so the host name counts too.
    seat = hashlib.sha256(f"{machine.machine} {socket.gethostname()} {os.geteuid()}".encode()).hexdigest()
    name = f"{user_name()}@{machine.name or socket.gethostname()}"
    root = parse_public_key(machine.root)
    membership.enrol(home, machine.core, machine.token, name, root, short_lived=machine.short_lived, seat=seat)
    return True


def _held(home: Home) -> Enrolment | None:
    try:
        return read_enrolment(home)
    except InputError:
        return None
