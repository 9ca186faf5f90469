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

DEFAULT_GROUP = "default"
MAX_WAIT_SECONDS = 55
MAX_CLOCK_SKEW_SECONDS = 300
MAX_BATCH_RECORDS = 1000
MAX_BATCH_BYTES = 32 * 2**20
MAX_EXCEPTION_SECONDS = 90 * 86400

Line = Annotated[str, Field(max_length=200)]
Paragraph = Annotated[str, Field(max_length=2000)]
Envelope = Annotated[str, Field(max_length=10_000)]
Number = Annotated[int, Field(ge=0, lt=2**31)]
ExceptionState = Literal["pending", "granted", "refused", "revoked", "expired"]


class Problem(BaseModel):
    """The body of every answer from 400 up."""

    error: str
    code: str = ""
    """`clock` and `unknown-device` tell a device what to do before it tries again."""
    time: int = Field(0, ge=0, lt=2**40)
    """Core's clock, with the code `clock`."""


class Enrolment(BaseModel):
    public_key: Line
    name: Line
    proof: Envelope
    """A statement of kind `enrolment`, signed by that key, whose `token` is the SHA-256 of the token."""


class Welcome(BaseModel):
    root: Line


class Rejoin(BaseModel):
    public_key: Line
    assignment: Envelope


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


class Orders(BaseModel):
    tag: Line
    keyring: Envelope
    assignment: Envelope
    exceptions: list[str]


class History(BaseModel):
    """How long each chain was when the device enrolled. Up to there, core's policy did not bind it."""

    chains: Annotated[dict[Line, int], Field(max_length=1000)]


class Heads(BaseModel):
    heads: list[Head]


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
