"""Ed25519 keys: their ids, their PEM form and their files."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from modgate_signing.disk import flush_to_disk
from modgate_signing.errors import KeyFileError

PrivateKey = Ed25519PrivateKey
PublicKey = Ed25519PublicKey


def key_id(key: PublicKey) -> str:
    """The SHA-256 of the raw public key, in hex."""
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def public_pem(key: PublicKey) -> str:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def parse_public_key(pem: str) -> PublicKey:
    try:
        key = serialization.load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        raise KeyFileError("expected a public key in PEM form, starting with -----BEGIN PUBLIC KEY-----") from None
    if not isinstance(key, PublicKey):
        raise KeyFileError(f"expected an Ed25519 public key, found {type(key).__name__}")
    return key


def load_key(path: Path) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except OSError as error:
        raise KeyFileError(f"cannot read the key {path}: {error.strerror}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PrivateKey):
        raise KeyFileError(
            f"{path} is not an unencrypted Ed25519 private key. Restore it, or move it aside to have a new one made."
        )
    return key


def load_or_create_key(path: Path) -> PrivateKey:
    """Make the key on first use, mode 0600. Processes that race all end up with the same key."""
    if not path.exists():
        try:
            _create_key(path)
        except OSError as error:
            raise KeyFileError(f"cannot write the key {path}: {error.strerror}") from None
    return load_key(path)


def _create_key(path: Path) -> None:
    pem = PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(pem)
        draft.flush()
        flush_to_disk(draft.fileno())
        # A link appears whole and never replaces a key that another process has just made.
        with contextlib.suppress(FileExistsError):
            os.link(draft.name, path)
