"""Make PostgreSQL's password on the first start, in a volume that only it and core mount."""

import secrets
from pathlib import Path

from modgate_engine.files import write_atomically

for_server, for_core = Path("/secrets/password"), Path("/secrets/pgpass")
if not for_server.exists():
    write_atomically(for_server, secrets.token_hex(32), 0o644)  # PostgreSQL runs as another user.
write_atomically(for_core, f"*:*:*:modgate:{for_server.read_text().strip()}\n", 0o600)
