"""Asking core's approvers about a call that is waiting, and taking their grant."""

import contextlib
import secrets
import time
from collections.abc import Callable

from modgate_adapter.guard.approving import NO_ANSWER, Verdict
from modgate_adapter.state.answers import keep_approval
from modgate_adapter.state.home import Home
from modgate_adapter.state.recorder import Recorder
from modgate_adapter.sync.client import ANSWER_SECONDS, DeviceClient, Refused, SyncError
from modgate_adapter.sync.follow import current_enrolment, device_client, held_keyring
from modgate_adapter.sync.upload import Uploader
from modgate_core.protocol import ApprovalAsk, ApprovalTake, ExceptionAnswer, Taken
from modgate_engine.decisions import RuleException
from modgate_engine.errors import ModgateError
from modgate_engine.evidence.statements import Approval
from modgate_engine.text import one_line
from modgate_signing.errors import VerificationError
from modgate_signing.keys import key_id

POLL_SECONDS = 10
PAUSE_SECONDS = 0.2
MAX_FAILURES, RETRY_SECONDS = 15, 1
"""Once the request is made, the wait outlasts a restart of core. Before that, the first failure ends it."""


def ask_approver(home: Home, decision: str, is_wanted: Callable[[], bool]) -> Verdict:
    try:
        with contextlib.closing(device_client(current_enrolment(home), Recorder(home).key)) as client:
            Uploader(home, client).upload()
            return _Asking(home, client, decision).until_answered(is_wanted)
    except Refused as refusal:
        return Verdict("unanswered", f"Core did not take the request for approval. {one_line(str(refusal), 300)}")
    except ModgateError as error:
        return Verdict("unanswered", f"No approver can be reached. {error} Try the same call again later.")


class _Asking:
    def __init__(self, home: Home, client: DeviceClient, decision: str) -> None:
        self._home = home
        self._client = client
        self._ask = ApprovalAsk(decision=decision)

    def until_answered(self, is_wanted: Callable[[], bool]) -> Verdict:
        failures, answer = 0, self._poll()
        while is_wanted():
            if answer.state in ("refused", "revoked"):
                said = f" Their note: {one_line(answer.note, 500)}" if answer.note else ""
                return Verdict("refuse", f"An approver refused it.{said}")
            try:
                if answer.state == "granted" and (grant := self._take(answer.id)):
                    return Verdict("approve", grant=grant)
                time.sleep(PAUSE_SECONDS)
                failures, answer = 0, self._poll()
            except SyncError as error:
                failures += 1
                if failures == MAX_FAILURES or (isinstance(error, Refused) and error.status < 500):
                    raise
                time.sleep(RETRY_SECONDS)
        return NO_ANSWER

    def _poll(self) -> ExceptionAnswer:
        answer = self._client.ask(
            ExceptionAnswer, "/v1/device/approvals", self._ask, seconds=self._ask.wait + ANSWER_SECONDS
        )
        self._ask.request, self._ask.wait = answer.id, POLL_SECONDS
        return answer

    def _take(self, request: int) -> RuleException | None:
        """None if another call was quicker."""
        take = ApprovalTake(request=request, decision=self._ask.decision, nonce=secrets.token_hex(16))
        if not (signed := self._client.ask(Taken, "/v1/device/approvals/take", take).approval):
            return None
        try:
            approval = Approval.verify(signed, held_keyring(current_enrolment(self._home)))
            if (approval.device, approval.nonce) != (key_id(self._client.key.public_key()), take.nonce):
                raise VerificationError("it was made for another request")
        except VerificationError as error:
            raise ModgateError(f"The grant is not from the core that was pinned: {error}.") from None
        with contextlib.suppress(ModgateError):  # No decision depends on the copy.
            keep_approval(self._home, signed)
        return approval.exception
