"""What core and its clients say to each other. Both sides import this, so it holds no server code."""

import base64
import hashlib
from datetime import datetime
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature
from pydantic import BaseModel, ConfigDict, Field

from modgate_engine.bundles import Source
from modgate_signing.chain import Head
from modgate_signing.dsse import pae
from modgate_signing.keys import PrivateKey, PublicKey, key_id

VERSION = 2
"""Raise it when devices begin to send records that an older core would refuse or misread."""
DEFAULT_GROUP = "default"
ORGANISATION = "_organisation"
"""The organisation's policy is kept under this name, as a group's is under the group's. No group can have it."""
MAX_WAIT_SECONDS = 55
MAX_CLOCK_SKEW_SECONDS = 300
MAX_BATCH_RECORDS = 1000
MAX_BATCH_BYTES = 32 * 2**20
MAX_EXCEPTION_SECONDS = 90 * 86400

Line = Annotated[str, Field(max_length=200)]
Paragraph = Annotated[str, Field(max_length=2000)]
Envelope = Annotated[str, Field(max_length=10_000)]
Number = Annotated[int, Field(ge=0, lt=2**31)]
ExceptionState = Literal["pending", "granted", "refused", "revoked", "expired", "used"]
CodeState = Literal["waiting", "confirmed", "refused"]


class Problem(BaseModel):
    """The body of every answer from 400 up."""

    error: str
    code: str = ""
    """`clock` and `unknown-device` tell a device what to do next. `second-person` says that a publish is staged."""
    time: int = Field(0, ge=0, lt=2**40)
    """Core's clock, with the code `clock`."""


class Enrolment(BaseModel):
    public_key: Line
    name: Line
    proof: Envelope
    """A statement of kind `enrolment`, signed by that key, whose `token` is the SHA-256 of the token."""
    short_lived: bool = False
    """Whether it is a container or a job, which ends without a word."""
    seat: Line = ""
    """Names one user of one machine, where a managed install enrols every user."""


class Welcome(BaseModel):
    root: Line


class TokenCheck(Welcome):
    expires: datetime


class EnrolmentCode(BaseModel):
    """The answer to a device that enrols by its user's sign-in."""

    code: Annotated[str, Field(pattern="^[A-Z-]{1,20}$")]
    state: CodeState
    seconds: int
    """How long the code still works."""
    welcome: Welcome | None = None
    """Set once the device is enrolled."""


class Rejoin(BaseModel):
    public_key: Line
    assignment: Envelope


class AgentState(BaseModel):
    """What a device found out about one coding agent."""

    name: Line
    version: Line = ""
    hooked: bool = False
    scope: Line = ""
    trusted: bool | None = None
    """None for an agent that does not ask its user to trust a hook."""
    paused: bool = False
    switched_off: Annotated[list[Paragraph], Field(max_length=10)] = []
    """Each setting that keeps the hook from firing or holding."""
    faults: Annotated[list[Paragraph], Field(max_length=10)] = []
    """Why it is not hooked, where that is known."""

    @property
    def gap(self) -> str:
        """Why the agent would run a call past modgate. Empty if it would not."""
        if not self.hooked:
            return " ".join(self.faults) or "It has no hook of modgate's."
        lifted = "The guard is paused." if self.paused else "Its hook is not trusted." if self.trusted is False else ""
        return " ".join(self.switched_off) or lifted


class GuardState(BaseModel):
    user: Line = ""
    agents: Annotated[list[AgentState], Field(max_length=30)] = []

    @property
    def gaps(self) -> dict[str, str]:
        return {agent.name: agent.gap for agent in self.agents if agent.gap}

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode(errors="replace")).hexdigest()


class Report(BaseModel):
    """A device's state. Core holds the answer for up to `wait` seconds while it would repeat `seen`."""

    nonce: Line
    seen: Line = ""
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS)
    release: Line = ""
    epoch: Number = 0
    revision: Number = 0
    bundle: Line = ""
    assignment: Envelope = ""
    """The one that came with the bundle in force."""
    problem: Paragraph = ""
    facts_version: Number = 1
    guard: GuardState | None = None
    enclose: bool = False
    """Whether a new bundle may come inside the answer."""


class Orders(BaseModel):
    tag: Line
    keyring: Envelope
    assignment: Envelope
    exceptions: list[str]
    refusals: list[str] = []
    archive: str = ""
    """The assigned bundle in base64, if the device asked for that, lacks it, and it is small."""


class History(BaseModel):
    """How long each chain was when the device enrolled. Up to there, core's policy did not bind it."""

    chains: Annotated[dict[Line, int], Field(max_length=1000)]
    assignment: Envelope = ""
    grants: Annotated[list[str], Field(max_length=100)] = []
    """With `assignment`, what core has signed for the device. A core that was restored sees what it has lost."""


class Shortfall(BaseModel):
    """The device's ledger no longer reaches the head that core holds of this chain."""

    chain: Line
    length: int = Field(ge=0, lt=2**62)
    """0 if the chain is gone or cannot be read."""


class Heads(BaseModel):
    heads: list[Head]
    version: int = 1
    """Core's `VERSION`. The first release sends none."""


class Digests(BaseModel):
    digests: Annotated[list[Line], Field(max_length=3 * MAX_BATCH_RECORDS)]


class Uploaded(BaseModel):
    accepted: int
    repeated: int
    refused: int
    receipt: Envelope | None
    """For the run that holds the batch's last good record."""


class ExceptionAsk(BaseModel):
    decision: Line
    """The id of the decision that stopped the call. Upload it first."""
    seconds: int = Field(gt=0, le=MAX_EXCEPTION_SECONDS)
    reason: Paragraph = ""


class ExceptionAnswer(BaseModel):
    id: int
    state: ExceptionState
    rules: list[str]
    note: str
    expires: datetime | None


class ApprovalAsk(BaseModel):
    """Core holds the answer for up to `wait` seconds while the request is pending."""

    decision: Line
    """The id of the decision that waits. Upload it first."""
    request: Number = 0
    """The request that core named last time, so that its refusal is not taken for a reason to open another."""
    wait: float = Field(0, ge=0, le=MAX_WAIT_SECONDS)


class ApprovalTake(BaseModel):
    request: Number
    decision: Line
    nonce: Line


class Taken(BaseModel):
    approval: Envelope | None
    """None if another call has had the grant, or it has ended."""


class Publication(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    source: Source
    message: Paragraph = ""
    based_on: int | None = None
    """Refuse if the group's revision is no longer this one."""
    bundle: bytes | None = None
    """The source as a signed bundle, where core does not hold the bundle key."""


def authorization(key: PrivateKey, organisation: str, time: int, method: str, path: str, body: bytes) -> str:
    """The `Authorization` header by which a device proves that this request is its own."""
    signature = key.sign(_request(organisation, time, method, path, body))
    return f"Device {key_id(key.public_key())}.{time}.{base64.b64encode(signature).decode()}"


def is_signed(
    key: PublicKey, signature: str, organisation: str, time: int, method: str, path: str, body: bytes
) -> bool:
    try:
        key.verify(base64.b64decode(signature, validate=True), _request(organisation, time, method, path, body))
    except (InvalidSignature, ValueError):
        return False
    return True


def _request(organisation: str, time: int, method: str, path: str, body: bytes) -> bytes:
    text = f"{organisation}\n{time}\n{method}\n{path}\n{hashlib.sha256(body).hexdigest()}"
    return pae("application/vnd.modgate.request", text.encode())
