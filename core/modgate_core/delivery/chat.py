"""Chat, mail and paging services, through Apprise."""

import logging
from collections.abc import Sequence
from typing import ClassVar

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from modgate_core.delivery.messages import Message, Receipt, Target, Undelivered
from modgate_core.delivery.wording import inert, wording
from modgate_core.errors import CoreError

_TONES = {"decision.deny": NotifyType.WARNING, "request": NotifyType.WARNING, "alert": NotifyType.FAILURE}

# The warnings of Apprise and its HTTP library quote the address and the answer, and either may hold a credential.
logging.getLogger("apprise").propagate = False
logging.getLogger("urllib3").propagate = False


class ChatSender:
    BATCH: ClassVar[int] = 1

    def __init__(self, target: Target) -> None:
        if target.headers:
            raise CoreError("An Apprise destination takes no headers. Its address holds all of its settings.")
        # Templates are off because they are read from core's disk, where its keys are.
        asset = AppriseAsset(app_id="modgate", app_desc="modgate", http_redirects=False, allow_templates=False)
        service = Apprise.instantiate(target.url, asset)
        if service is None:
            raise CoreError("Apprise does not know that address. It looks like slack://…, discord://… or mailtos://….")
        service.redirects = False  # The address could have switched them on again.
        self._apprise = Apprise(service, asset)
        self._portal = target.portal

    def send(self, messages: Sequence[Message]) -> Receipt:
        (message,) = messages
        words = wording(message)
        lines = [f"{label}: {inert(text)}" for label, text in words.details.items()]
        if self._portal:
            lines.append(self._portal + words.page)
        lines.append(f"Message: {message.id}")
        tone = _TONES.get(message.type, NotifyType.INFO)
        if not self._apprise.notify("\n".join(lines), words.title, tone, NotifyFormat.TEXT):
            raise Undelivered("The service did not take the message. Try its address with the `apprise` command.")
        return Receipt()

    def close(self) -> None:
        """Apprise keeps no connection open."""
