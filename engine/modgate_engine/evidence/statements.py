"""What core signs besides bundles. Each statement names the role of the key that may sign it."""

from typing import ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from modgate_engine.decisions import RuleException
from modgate_signing.chain import Head
from modgate_signing.errors import VerificationError
from modgate_signing.keyring import Keyring, Role, sign_statement, verify_statement
from modgate_signing.keys import PrivateKey


class Statement(BaseModel):
    # Fields that a later release adds are passed over; a change of meaning takes a new format version.
    model_config = ConfigDict(frozen=True)

    KIND: ClassVar[str]
    ROLE: ClassVar[Role] = "receipts"

    def sign(self, key: PrivateKey) -> str:
        return sign_statement(self.KIND, self.model_dump(mode="json"), key)

    @classmethod
    def verify(cls, envelope: str, keyring: Keyring) -> Self:
        try:
            return cls.model_validate(verify_statement(cls.KIND, envelope, keyring.keys[cls.ROLE]))
        except ValidationError:
            raise VerificationError(f"its payload is not a whole {cls.KIND}") from None


class Assignment(Statement):
    """A device's group and bundle. Shown back to a core that was restored, it proves what that core has forgotten."""

    KIND = "assignment"

    device: str
    name: str
    group: str
    epoch: int
    revision: int
    bundle: str
    """The SHA-256 of the archive."""
    nonce: str
    """The device's own, so that an old answer cannot be played again."""
    person: str = ""
    """The name of the person who enrolled it by signing in."""
    person_id: str = ""


class Grant(Statement):
    """An admin's exception for one call on one device."""

    KIND = "exception"
    ROLE = "exceptions"

    device: str
    exception: RuleException


class Approval(Grant):
    """An approver's grant for one call that is waiting now. Core signs it for one waiting decision only."""

    KIND = "approval"

    nonce: str
    """The device's own, so that the grant cannot be played to a later call."""


class Refusal(Statement):
    """An admin's no to a request for an exception. It is signed because its note reaches the agent."""

    KIND = "refusal"
    ROLE = "exceptions"

    device: str
    decision: str
    rules: list[str]
    fingerprint: str
    answered_by: str
    note: str


class Receipt(Statement):
    """Core holds a device's records from the one after `start` to `head`, and verified each."""

    KIND = "receipt"

    device: str
    name: str
    public_key: str
    start: Head
    head: Head
    time: str
    flaw: str = ""
    """`gap` or `fork`, if these records did not join on to those that came before."""
    person: str = ""
    """The person to whom the device was bound when core signed this."""


class KeptPack(Statement):
    """A policy that records in an export name."""

    KIND = "pack"

    pack: str


class ExportEnd(Statement):
    """The last line of an export."""

    KIND = "export"

    receipts: str
    """The SHA-256 of the export's receipts in order, so that none can be taken out with its records."""
    scope: str
    time: str
