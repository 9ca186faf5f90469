"""The hook client. Every tool call pays for this module, so it imports only what the interpreter has built in.

A request is the line `VERB FIELDS_LENGTH BODY_LENGTH`, NUL-separated fields, then the body. The first field is the
client's `build()`. A reply is the line `STATUS OUT_LENGTH ERR_LENGTH`, then those bytes; while the daemon works on
a slow call it sends a dot each second. A daemon that closes without a reply is started again, and asked again.
"""

import _socket
import posix
import sys

MAX_PAYLOAD_BYTES = 32 * 2**20
GENERATION = 2
"""Raise this in each release. Of two installs that share a state folder, the later generation runs the daemon."""
SILENCE_SECONDS = 20
SOCKET_NAME = "daemon.sock"
BY_UID = "-"
"""In place of STATE and HOME in an entry that serves every user of the machine."""

Reply = tuple[int, bytes, bytes]
"""A hook's exit status, standard output and standard error."""

TYPE_CHECKING = False  # Importing `typing` would slow every call.
if TYPE_CHECKING:
    from collections.abc import Callable

    Refusal = Callable[[str, str, bytes, str], Reply]
    """Gives the reply for a host, an event, a payload and the reason why there is no decision."""
    Recovery = Callable[[str, str, bytes, OSError], Reply]
    """Gives a new daemon's reply for a state folder, a home, a request and the failure of the old daemon."""


def run_hook(
    recovery: "Recovery", refusal: "Refusal", host: str, event: str = "", state: str = BY_UID, home: str = BY_UID
) -> None:
    """Answer the payload on standard input, and end the process."""
    payload = b""
    try:
        payload = _read_payload()
        if state == BY_UID:
            from modgate_adapter.state.places import places_by_uid

            state, home = places_by_uid()
        environment = [b"%b=%b" % pair for pair in posix.environ.items()]
        request = frame(b"hook", [encode(host), encode(event), *environment], payload)
        try:
            status, out, err = exchange(connect(state), request)
        except (FileNotFoundError, ConnectionError, TimeoutError) as error:
            status, out, err = recovery(state, home, request, error)
    except BaseException as error:
        status, out, err = _refuse(refusal, host, event, payload, error)
    try:
        _write(1, out)
        _write(2, err)
    except OSError:
        status = 2
    posix._exit(status)  # Tearing the interpreter down would take longer than the decision did.


def build(client_file: str = __file__) -> bytes:
    """Names one install of modgate, and changes whenever it is installed again. `protocol.rank` reads its parts."""
    status = posix.stat(client_file)
    return b"%d.%d.%d.%d" % (status.st_ino, status.st_uid == 0, GENERATION, status.st_ctime_ns)


def frame(verb: bytes, fields: list[bytes], body: bytes = b"") -> bytes:
    joined = b"\0".join([build(), *fields])
    return b"%b %d %d\n%b%b" % (verb, len(joined), len(body), joined, body)


def connect(state: str) -> _socket.socket:
    """Changes the working directory: a socket's address holds about 100 bytes, and a home's path may be longer."""
    enter_run_folder(state)
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(SILENCE_SECONDS)
    try:
        connection.connect(SOCKET_NAME)
    except OSError:
        connection.close()
        raise
    return connection


def enter_run_folder(state: str) -> None:
    posix.chdir(state + "/run")
    status = posix.stat(".")
    if status.st_uid != posix.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{state}/run must belong to you, with mode 700, or others could answer for the daemon")


def exchange(connection: _socket.socket, request: bytes) -> Reply:
    try:
        connection.sendall(request)
        reply = bytearray()
        while part := connection.recv(65536):
            reply += part if reply else part.lstrip(b".")
            if (end := reply.find(b"\n")) >= 0:
                status, out_length, err_length = map(int, reply[:end].split())
                if len(reply) - end - 1 == out_length + err_length:
                    body = bytes(reply[end + 1 :])
                    return status, body[:out_length], body[out_length:]
    finally:
        connection.close()
    raise ConnectionResetError("the daemon closed the connection")


def encode(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _read_payload() -> bytes:
    parts, size = [], 0
    while part := posix.read(0, 65536):
        parts.append(part)
        size += len(part)
        if size > MAX_PAYLOAD_BYTES:
            raise OverflowError(f"the payload is larger than {MAX_PAYLOAD_BYTES >> 20} MiB; send it in smaller parts")
    return b"".join(parts)


def _refuse(refusal: "Refusal", host: str, event: str, payload: bytes, error: BaseException) -> Reply:
    cause = f"its daemon was silent for {SILENCE_SECONDS} s" if isinstance(error, TimeoutError) else str(error)
    try:
        return refusal(host, event, payload, cause or type(error).__name__)
    except BaseException:
        return 2, b"", encode(f"modgate blocked this call: {cause}. Ask the user to reinstall modgate.\n")


def _write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[posix.write(descriptor, data) :]
