"""Sending evidence. Core says where each chain stands, so an upload can stop anywhere and be repeated at will."""

import contextlib
from collections.abc import Iterable, Iterator
from itertools import takewhile

from modgate_adapter.state import enrolment as state
from modgate_adapter.state.answers import read_answers
from modgate_adapter.state.home import Home
from modgate_adapter.sync.client import DeviceClient, Refused, SyncError
from modgate_adapter.sync.follow import current_enrolment, held_keyring
from modgate_adapter.sync.ledger import readable_chains, resume_point
from modgate_adapter.sync.skew import CORE_IS_OLDER, first_core_takes
from modgate_core.protocol import MAX_BATCH_BYTES, Digests, Heads, History, Shortfall, Uploaded
from modgate_engine.errors import PolicyError
from modgate_engine.evidence.chain_file import ChainFile, DamagedChain
from modgate_engine.evidence.ledger import Ledger
from modgate_engine.evidence.records import Record
from modgate_engine.evidence.statements import Receipt
from modgate_signing.chain import Head
from modgate_signing.errors import VerificationError
from modgate_signing.keys import key_id, public_pem

BATCH_RECORDS = 500
BATCH_BYTES = 900 * 2**10
"""Under the limit that common proxies put on a request."""
BATCH_SECONDS = 120


class Uploader:
    def __init__(self, home: Home, client: DeviceClient) -> None:
        self._home = home
        self._client = client
        self._public_key = public_pem(client.key.public_key())
        self.holds_back = False
        """Whether the last upload left records here because core is too old for them."""

    def history(self) -> dict[str, int]:
        """How long each chain was at enrolment. The first call fixes it."""
        if (noted := state.read_progress(self._home).history) is not None:
            return noted
        noted = {}
        for chain in readable_chains(self._home, self._public_key):
            with contextlib.suppress(DamagedChain):
                noted[chain.chain] = chain.head().sequence
        state.update_progress(self._home, history=noted)
        return noted

    def upload(self) -> int:
        """Send all that core lacks. Returns how many records it took."""
        try:
            accepted = self._upload_chains()
        except Refused as error:
            state.update_progress(self._home, upload_problem=f"Core refuses this device's evidence: {error}")
            raise
        problem = CORE_IS_OLDER if self.holds_back else ""
        if state.read_progress(self._home).upload_problem != problem:
            state.update_progress(self._home, upload_problem=problem)
        return accepted

    def _upload_chains(self) -> int:
        held, grants = current_enrolment(self._home).bundle, read_answers(self._home).grants
        history = History(chains=self.history(), assignment=held.assignment if held else "", grants=grants)
        answer, self.holds_back = self._client.ask(Heads, "/v1/device/heads", history), False
        heads = answer.heads
        accepted, packs_on_core, lengths = 0, set[str](), dict[str, int]()
        for chain in readable_chains(self._home, self._public_key):
            # What can be read of a damaged chain goes; core flags the new chain that replaces it.
            with contextlib.suppress(DamagedChain):
                last = chain.head()
                lengths[chain.chain] = last.sequence
                after = resume_point(chain, heads)
                if after < last.sequence:
                    chain.checkpoint()  # Else a power cut could lose records that core has countersigned.
                envelopes = chain.envelopes(after)
                for batch in batches(envelopes if answer.version > 1 else takewhile(self._may_go, envelopes)):
                    self._send_packs(batch, packs_on_core)
                    accepted += self._send(chain, batch)
                if self.holds_back:  # Whatever follows would leave a gap.
                    return accepted
                with state.editing_progress(self._home) as progress:
                    progress.sent[chain.chain] = last
        if heads and not accepted:
            self._report_shortfall(heads[-1], lengths.get(heads[-1].chain, 0))
        if gone := state.read_progress(self._home).sent.keys() - lengths.keys():
            with state.editing_progress(self._home) as progress:
                progress.sent = {chain: head for chain, head in progress.sent.items() if chain not in gone}
        return accepted

    def _may_go(self, envelope: str) -> bool:
        self.holds_back = not first_core_takes(envelope)
        return not self.holds_back

    def _report_shortfall(self, newest: Head, length: int) -> None:
        """The ledger was read after core answered, and it only grows. So if it is shorter, it has lost records."""
        if length < newest.sequence:
            try:
                self._client.send("/v1/device/shortfall", Shortfall(chain=newest.chain, length=length))
            except Refused as refusal:
                if refusal.status not in (404, 405):  # An older core has no such route.
                    raise

    def _send_packs(self, batch: list[str], on_core: set[str]) -> None:
        named: set[str] = set()
        for envelope in batch:
            with contextlib.suppress(VerificationError):
                named.update(layer.digest for layer in Record.from_unverified(envelope).decision.layers)
        if unsure := named - on_core:
            missing = self._client.ask(Digests, "/v1/device/missing-packs", Digests(digests=sorted(unsure))).digests
            for digest in unsure.intersection(missing):
                # A pack that is lost or too large must not hold the records back. Core flags those that name it.
                with contextlib.suppress(PolicyError):
                    pack = Ledger(self._home.ledger).pack(digest)
                    if pack and len(stored := pack.to_json().encode()) <= MAX_BATCH_BYTES:
                        self._client.send("/v1/device/packs", stored, seconds=BATCH_SECONDS)
            on_core |= unsure

    def _send(self, chain: ChainFile, batch: list[str]) -> int:
        body = "".join(f"{envelope}\n" for envelope in batch).encode(errors="replace")
        uploaded = self._client.ask(Uploaded, "/v1/device/evidence", body, seconds=BATCH_SECONDS)
        if uploaded.receipt:
            try:
                receipt = Receipt.verify(uploaded.receipt, held_keyring(current_enrolment(self._home)))
                if receipt.device != key_id(self._client.key.public_key()):
                    raise VerificationError("it is another device's")
            except VerificationError as error:
                if not uploaded.accepted:
                    return 0  # An earlier receipt, perhaps under a key that has been retired since.
                raise SyncError(f"Core's receipt for the evidence is bad: {error}.") from None
            if resume_point(chain, [receipt.head]):
                with state.editing_progress(self._home) as progress:
                    progress.receipts[chain.chain] = uploaded.receipt
                    progress.countersigned[chain.chain] = progress.sent[chain.chain] = receipt.head
        return uploaded.accepted


def batches(envelopes: Iterable[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for envelope in envelopes:
        if len(envelope) >= MAX_BATCH_BYTES:
            continue  # Core flags the gap.
        if batch and (len(batch) == BATCH_RECORDS or size + len(envelope) > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(envelope)
        size += len(envelope) + 1
    if batch:
        yield batch
