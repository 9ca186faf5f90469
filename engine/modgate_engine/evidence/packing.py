"""Envelopes in a fraction of their size, to be given back byte for byte. No I/O.

A packed envelope is its signature followed by its payload as one Zstandard frame. The frame refers to a dictionary
that holds what all records share: the names and usual values of their fields, and the ids of the device and the chain.
"""

import base64
from dataclasses import replace

import zstandard

from modgate_engine.decisions import Decision, LayerResult
from modgate_engine.events import Event
from modgate_engine.evidence.records import Record
from modgate_engine.rego.pack import Pack
from modgate_signing import dsse
from modgate_signing.chain import PAYLOAD_TYPE
from modgate_signing.errors import VerificationError

SIGNATURE_BYTES = 64
MAX_PAYLOAD_BYTES = 256 * 2**20
LEVEL = 6

_SAMPLES = (
    ("Edit", {"file_path": "src/app.py", "old_string": "", "new_string": "", "replace_all": "false"}),
    ("Read", {"file_path": "README.md"}),
    ("Bash", {"command": "rm -rf build; echo $HOME > /tmp/out.txt; curl https://example.com; npm install left-pad"}),
    ("Bash", {"command": "cd src && git status --short | tail -n 20; python -m pytest tests", "description": "Run"}),
)


class Packer:
    """For one thread at a time."""

    def __init__(self, dictionary: bytes, device: str) -> None:
        shared = zstandard.ZstdCompressionDict(dictionary, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
        self._compressor = zstandard.ZstdCompressor(level=LEVEL, dict_data=shared)
        self._decompressor = zstandard.ZstdDecompressor(dict_data=shared)
        self._device = device

    def pack(self, envelope: str) -> bytes | str:
        """An envelope that could not be given back exactly, such as a damaged one, stays as it is."""
        try:
            _, payload, [(_, signature)] = dsse.parse(envelope)
        except (VerificationError, ValueError):
            return envelope
        is_exact = dsse.assemble(payload, PAYLOAD_TYPE, self._device, signature) == envelope
        return self.pack_signed(payload, self._device, signature) if is_exact else envelope

    def pack_signed(self, payload: bytes, signer: str, signature: bytes) -> bytes | str:
        """Pack an envelope from its parts, which spares a new record the writing and parsing of its JSON."""
        if signer != self._device or len(signature) != SIGNATURE_BYTES or len(payload) > MAX_PAYLOAD_BYTES:
            return dsse.assemble(payload, PAYLOAD_TYPE, signer, signature)
        return signature + self._compressor.compress(payload)

    def unpack(self, packed: bytes) -> str:
        """Damaged bytes come back in Base64, so that an export loses nothing and verification names the record."""
        signature, frame = packed[:SIGNATURE_BYTES], packed[SIGNATURE_BYTES:]
        try:
            if 0 <= zstandard.frame_content_size(frame) <= MAX_PAYLOAD_BYTES:
                return dsse.assemble(self._decompressor.decompress(frame), PAYLOAD_TYPE, self._device, signature)
        except zstandard.ZstdError:
            pass
        return base64.b64encode(packed).decode()


def new_dictionary(chain: str, device: str) -> bytes:
    """Records of made-up calls. It holds nothing of the user's, so it may outlive records that are pruned."""
    from modgate_engine.facts import FACTS_VERSION, StaticWorkspace, facts  # Slow to import, and readers do without.

    workspace = StaticWorkspace("/home/dev", "/home/dev/project")
    layers = (LayerResult("base", Pack.default().digest, (), (), {}),)
    records = [Record(action={"name": "outcome", "decision": chain, "outcome": "ran"})]
    for tool, given in _SAMPLES:
        event = Event(tool, given, cwd=workspace.root)
        found = facts(event, workspace)
        decision = Decision("pass", (), layers, facts=found.document, input=found.call)
        records.append(Record.of(event, decision, "pass", FACTS_VERSION))
    return b"".join(replace(record, chain=chain, device=device).payload() for record in records)
