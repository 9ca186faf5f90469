"""Webhooks, signed as the Standard Webhooks specification says."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from typing import ClassVar

from standardwebhooks import Webhook

from modgate_core.delivery.messages import Gone, Message, Receipt, Target, Undelivered
from modgate_core.delivery.posting import Poster, http_url
from modgate_engine.evidence.ledger import timestamp


class WebhookSender:
    BATCH: ClassVar[int] = 1

    def __init__(self, target: Target) -> None:
        self._signer = Webhook(target.secret)
        self._poster = Poster(http_url(target.url), target.headers)

    def send(self, messages: Sequence[Message]) -> Receipt:
        (message,) = messages
        payload = {"type": message.type, "timestamp": timestamp(message.time), "data": message.data}
        # The header has the time of this try, not of the event, because a receiver refuses an old one as a replay.
        body, tried = json.dumps(payload, separators=(",", ":")), datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message.id,
            "webhook-timestamp": str(int(tried.timestamp())),
            "webhook-signature": self._signer.sign(message.id, tried, body),
        }
        answer = self._poster.post(body.encode(), headers)
        if answer.status == HTTPStatus.GONE:
            raise Gone(answer.problem)
        if not answer.is_success:
            raise Undelivered(answer.problem, answer.retry_after)
        return Receipt()

    def close(self) -> None:
        self._poster.close()
