"""All of core's services over one database and one folder of keys."""

from pathlib import Path

from modgate_core.errors import CoreError
from modgate_core.protocol import ORGANISATION
from modgate_core.services.access import Access
from modgate_core.services.approvals import Approvals
from modgate_core.services.attempts import Attempts
from modgate_core.services.audit import Actor, Audit
from modgate_core.services.decisions import Decisions
from modgate_core.services.destinations import Destinations
from modgate_core.services.devices import Devices
from modgate_core.services.enrolment_codes import EnrolmentCodes
from modgate_core.services.exceptions import Exceptions
from modgate_core.services.exports import Exports
from modgate_core.services.fleet import Fleet
from modgate_core.services.ingest import Ingest
from modgate_core.services.keys import Keys
from modgate_core.services.people import People
from modgate_core.services.policies import Policies
from modgate_core.services.preferences import Preferences
from modgate_core.services.presence import Presence
from modgate_core.services.review import Review
from modgate_core.services.trials import Trials
from modgate_core.services.usage import Usage
from modgate_core.settings import Settings
from modgate_core.store.database import Database
from modgate_core.store.tables import groups
from modgate_signing.errors import KeyFileError
from modgate_signing.keyring import Role


class Core:
    """Opening it makes whatever is missing: the schema, the keys, and the default group with the default pack.

    A method that changes something takes an `Actor`, checks its role and records the action. One that only reads
    checks nothing: the caller must have required a viewer.
    """

    def __init__(
        self,
        data: Path,
        database_url: str | None = None,
        *,
        offline_keys: Path | None = None,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings()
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
        attempts = Attempts(database, self.audit)
        self.access = Access(database, self.audit, attempts)
        self.people = People(database, self.audit, attempts, self.settings)
        self.policies = Policies(database, self.audit, self.keys, self.settings)
        self.trials = Trials(self.policies)
        self.preferences = Preferences(database, self.audit)
        self.presence = Presence(database, self.audit, self.preferences)
        self.devices = Devices(database, self.audit, self.policies, self.preferences)
        self.decisions = Decisions(database)
        self.usage = Usage(database)
        self.exceptions = Exceptions(database, self.audit, self.decisions, self.settings)
        self.approvals = Approvals(database, self.keys, self.exceptions)
        self.exports = Exports(database, self.audit, self.keys, self.decisions)
        self.fleet = Fleet(database, self.audit, self.keys, self.policies, self.exceptions, self.presence)
        self.enrolment_codes = EnrolmentCodes(database, self.audit, attempts, self.fleet)
        self.destinations = Destinations(database, self.audit)
        self.ingest = Ingest(database, self.keys)
        self.review = Review(database, self.policies, self.exceptions, self.approvals)
        self.policies.create_default_group()

    def rotate_key(self, actor: Actor, role: Role) -> None:
        """Replace one role's key. Devices take the new list because the root that they pinned signs it."""
        names = [ORGANISATION, *(group.name for group in self.policies.groups())]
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
