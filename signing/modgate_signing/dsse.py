"""DSSE envelopes with Ed25519, held as one line of JSON."""

import base64
import json

from cryptography.exceptions import InvalidSignature

from modgate_signing.errors import VerificationError
from modgate_signing.keys import PrivateKey, PublicKey, key_id

MAX_SIGNATURES = 16


def pae(payload_type: str, payload: bytes) -> bytes:
    """The bytes that are signed: DSSE's pre-authentication encoding."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def sign(payload: bytes, payload_type: str, key: PrivateKey) -> str:
    return assemble(payload, payload_type, key_id(key.public_key()), key.sign(pae(payload_type, payload)))


def assemble(payload: bytes, payload_type: str, signer: str, signature: bytes) -> str:
    """The envelope, exactly as `sign` writes it. `signer` is the key's id."""
    envelope = {
        "payload": base64.b64encode(payload).decode(),
        "payloadType": payload_type,
        "signatures": [{"keyid": signer, "sig": base64.b64encode(signature).decode()}],
    }
    return json.dumps(envelope, separators=(",", ":"))


def verify(envelope: str, payload_type: str, key: PublicKey) -> bytes:
    """Return the payload that `key` signed as `payload_type`, or raise VerificationError."""
    found_type, payload, signatures = parse(envelope)
    if found_type != payload_type:
        raise VerificationError(f"its payload type is not {payload_type}")
    signed = pae(payload_type, payload)
    for _, signature in signatures:
        try:
            key.verify(signature, signed)
        except InvalidSignature:
            continue
        return payload
    # The key id is an unauthenticated hint, used only to word the error.
    hints = {hint for hint, _ in signatures}
    if hints - {""} and key_id(key) not in hints:
        raise VerificationError(f"its signature is by another key than {key_id(key)[:16]}")
    raise VerificationError("its signature does not match its content")


def unverified_payload(envelope: str) -> bytes:
    """The payload with no check of who wrote it: for showing and indexing, never for trusting."""
    return parse(envelope)[1]


def parse(envelope: str) -> tuple[object, bytes, list[tuple[str, bytes]]]:
    """The payload's type, the payload, and each key id with its signature. Nothing is verified."""
    try:
        fields = json.loads(envelope)
        if len(fields["signatures"]) > MAX_SIGNATURES:
            raise VerificationError(f"it has more than {MAX_SIGNATURES} signatures")
        signatures = [(str(entry.get("keyid") or ""), _decode(entry["sig"])) for entry in fields["signatures"]]
        return fields["payloadType"], _decode(fields["payload"]), signatures
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise VerificationError("it is not a whole DSSE envelope") from None


def _decode(text: str) -> bytes:
    """DSSE allows both the standard and the URL-safe alphabet."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
