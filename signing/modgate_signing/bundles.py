"""OPA's bundle signature: one compact JWS, signed with EdDSA, over the name and digest of every file.

OPA hashes `data.json` and `.manifest` in a canonical form. Write them with `canonical_json`, and their bytes are
that form, so nothing needs parsing before it has been verified.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping

from cryptography.exceptions import InvalidSignature

from modgate_signing.errors import VerificationError
from modgate_signing.keys import PrivateKey, PublicKey

SIGNATURES_FILE = ".signatures.json"
_HEADER = {"alg": "EdDSA", "kid": "default"}


def canonical_json(value: object) -> bytes:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").encode()


def sign_files(files: Mapping[str, bytes], key: PrivateKey) -> dict[str, bytes]:
    """`files` with their signature file added."""
    listed = [{"name": name, "hash": _digest(files[name]), "algorithm": "SHA-256"} for name in sorted(files)]
    signed = f"{_encode(canonical_json(_HEADER))}.{_encode(canonical_json({'files': listed}))}"
    token = f"{signed}.{_encode(key.sign(signed.encode()))}"
    return {**files, SIGNATURES_FILE: canonical_json({"signatures": [token]})}


def verify_files(files: Mapping[str, bytes], keys: Iterable[PublicKey]) -> None:
    """Raise VerificationError unless one of `keys` signed exactly these files."""
    if SIGNATURES_FILE not in files:
        raise VerificationError("it is not signed")
    try:
        (token,) = json.loads(files[SIGNATURES_FILE])["signatures"]
        signed, _, signature = token.rpartition(".")
        if not any(_holds(key, _decode(signature), signed.encode()) for key in keys):
            raise VerificationError("its signature is not by one of the organisation's bundle keys")
        listed = {entry["name"]: entry["hash"] for entry in json.loads(_decode(signed.partition(".")[2]))["files"]}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise VerificationError("its signature file is malformed") from None
    for name in sorted((files.keys() | listed.keys()) - {SIGNATURES_FILE}):
        if name not in listed:
            raise VerificationError(f"it was altered: {name[:200]!r} was added after signing")
        if name not in files:
            raise VerificationError(f"it was altered: {name[:200]!r} was removed after signing")
        if listed[name] != _digest(files[name]):
            raise VerificationError(f"it was altered: {name[:200]!r} is not what was signed")


def _holds(key: PublicKey, signature: bytes, signed: bytes) -> bool:
    try:
        key.verify(signature, signed)
    except InvalidSignature:
        return False
    return True


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _encode(raw: bytes) -> str:
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


def _decode(text: str) -> bytes:
    return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
