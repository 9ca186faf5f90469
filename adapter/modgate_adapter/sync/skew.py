"""Which records a core of the first release can take. Upgrade core first; until then the others wait here."""

from modgate_engine.evidence.records import Record
from modgate_signing.errors import VerificationError

FIRST_ACTIONS = frozenset(
    {"allow", "pause", "resume", "prune", "enroll", "unenroll", "approve", "refuse", "unanswered", "mod-deny"}
)
CORE_IS_OLDER = (
    "Core is older than this device, and would refuse its new records or flag them as wrong. "
    "They are kept here, and are sent once core is upgraded."
)


def first_core_takes(envelope: str) -> bool:
    try:
        record = Record.from_unverified(envelope)
    except VerificationError:
        return True  # Any core must hear of a damaged record.
    return record.action["name"] in FIRST_ACTIONS if record.action else record.facts_version <= 1
