import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError as IndependentError
from securesystemslib.signer import SSlibKey

from modgate_signing import dsse
from modgate_signing.errors import KeyFileError, VerificationError
from modgate_signing.keys import PrivateKey, key_id, load_or_create_key, parse_public_key
from tests.product import decide, modgate

KEY = PrivateKey.from_private_bytes(bytes(range(32)))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["sig", "keyid"]), inner),
    max_leaves=8,
)


def test_the_signed_bytes_match_the_vector_in_the_dsse_specification():
    signed = dsse.pae("http://example.com/HelloWorld", b"hello world")
    assert signed == b"DSSEv1 29 http://example.com/HelloWorld 11 hello world"


def test_securesystemslib_verifies_what_the_hook_signed(project):
    for command in ("ls", "cat .env", "echo 'é \u2028 \ud800'"):
        decide(command, project)
    key = parse_public_key(modgate("key", "show").stdout)
    verifier = SSlibKey(key_id(key), "ed25519", "ed25519", {"public": key.public_bytes_raw().hex()})
    lines = modgate("evidence", "export").stdout.splitlines()
    assert len(lines) == 3
    for line in lines:
        envelope = Envelope.from_dict(json.loads(line))
        assert envelope.verify([verifier], 1)
        assert envelope.payload_type == "application/vnd.in-toto+json"
        envelope.payload += b" "
        with pytest.raises(IndependentError):
            envelope.verify([verifier], 1)


@given(st.binary())
def test_either_base64_alphabet_verifies(payload):
    fields = json.loads(dsse.sign(payload, "type", KEY))
    assert dsse.verify(json.dumps(fields), "type", KEY.public_key()) == payload
    fields["payload"] = base64.urlsafe_b64encode(payload).decode()
    assert dsse.verify(json.dumps(fields), "type", KEY.public_key()) == payload


@given(st.sampled_from(["payload", "payloadType", "signatures"]), JSON)
def test_any_change_to_a_field_raises_the_one_error(field, value):
    fields = json.loads(dsse.sign(b"body", "type", KEY)) | {field: value}
    with pytest.raises(VerificationError):
        dsse.verify(json.dumps(fields), "type", KEY.public_key())


@given(st.text() | st.just("[" * 100_000))
def test_any_other_text_raises_the_one_error(text):
    with pytest.raises(VerificationError):
        dsse.verify(text, "type", KEY.public_key())


def test_racing_first_uses_share_one_private_key(state):
    path = state / "device.key"
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: key_id(load_or_create_key(path).public_key()), range(8)))
    assert len(ids) == 1
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(state.iterdir()) == [path]


def test_a_damaged_key_is_named_and_kept(state):
    (state / "device.key").write_text("half a key")
    with pytest.raises(KeyFileError, match="move it aside"):
        load_or_create_key(state / "device.key")
    assert (state / "device.key").read_text() == "half a key"
