"""All of core's services over one database and one folder of keys."""

from pathlib import Path

from modgate_core.errors import CoreError
from modgate_core.services.access import Access
from modgate_core.services.audit import Actor, Audit
from modgate_core.services.decisions import Decisions
from modgate_core.services.devices import Devices
from modgate_core.services.exceptions import Exceptions
from modgate_core.services.exports import Exports
from modgate_core.services.fleet import Fleet
from modgate_core.services.ingest import Ingest
from modgate_core.services.keys import Keys
from modgate_core.services.policies import Policies
from modgate_core.services.review import Review
from modgate_core.services.trials import Trials
from modgate_core.store.database import Database
from modgate_core.store.tables import groups
from modgate_signing.errors import KeyFileError
from modgate_signing.keyring import Role


class Core:
    """Opening it makes whatever is missing: the schema, the keys, and the default group with the default pack.

    A method that changes something takes an `Actor`, checks its role and records the action. One that only reads
    checks nothing: the caller must have required a viewer.
    """

    def __init__(self, data: Path, database_url: str | None = None, *, offline_keys: Path | None = None) -> None:
        try:
            data.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise CoreError(f"Cannot make {data}: {error.strerror}. Name another folder with --data.") from None
        self.database = database = Database(data, database_url)
        try:
            database.migrate()
            self.keys = Keys(database, data / "keys", offline_keys)
        except KeyFileError as error:
            raise CoreError(str(error)) from None
        self.audit = Audit(database)
        self.access = Access(database, self.audit)
        self.policies = Policies(database, self.audit, self.keys)
        self.trials = Trials(self.policies)
        self.devices = Devices(database, self.audit, self.policies)
        self.decisions = Decisions(database)
        self.exceptions = Exceptions(database, self.audit, self.decisions)
        self.exports = Exports(database, self.audit, self.keys, self.decisions)
        self.fleet = Fleet(database, self.audit, self.keys, self.policies, self.exceptions)
        self.ingest = Ingest(database, self.keys)
        self.review = Review(database, self.policies, self.exceptions)
        self.policies.create_default_group()

    def rotate_key(self, actor: Actor, role: Role) -> None:
        """Replace one role's key. Devices take the new list because the root that they pinned signs it."""
        names = [group.name for group in self.policies.groups()]
        with self.audit.change(actor) as change:
            self.keys.rotate(change, role)
            change.connection.execute(groups.update().values(changed=change.number))
            if role == "bundles":
                for name in names:
                    self.policies.reissue(change, name, "The bundle key was replaced")

    def close(self) -> None:
        self.trials.close()
        self.review.close()
        self.database.close()

    def __enter__(self) -> "Core":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
