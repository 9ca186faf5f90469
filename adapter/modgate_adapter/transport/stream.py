"""A connection that stays open: the daemon accepts it with an empty reply, and JSON lines follow both ways."""

import _socket
import os
import select

from modgate_adapter.transport.client import frame
from modgate_adapter.transport.launch import ATTEMPTS, connect_starting_daemon, last_words

ACCEPTED = b"0 0 0\n"


def open_stream(state: str, home: str, verb: bytes) -> _socket.socket:
    """Starts the daemon if need be, and changes the working directory. Raises OSError."""
    for _ in range(ATTEMPTS):
        connection = connect_starting_daemon(state, home)
        try:
            connection.sendall(frame(verb, []))
            if connection.recv(len(ACCEPTED), _socket.MSG_WAITALL) == ACCEPTED:
                connection.settimeout(None)
                return connection
        except ConnectionError:
            pass
        connection.close()
    raise ConnectionError(f"its daemon stopped {ATTEMPTS} times without an answer{last_words(state)}")


def relay(state: str, home: str) -> int:
    """Join standard input and output to the session protocol until either side ends. Gives the exit status."""
    try:
        connection = open_stream(state, home, b"session")
        while True:
            for source in select.select([0, connection.fileno()], [], [])[0]:
                if not (data := os.read(source, 65536)):
                    return 0
                while data:
                    data = data[os.write(connection.fileno() if source == 0 else 1, data) :]
    except OSError as error:
        os.write(2, f"{str(error) or 'its daemon was silent'}\n".encode(errors="replace"))
        return 2
