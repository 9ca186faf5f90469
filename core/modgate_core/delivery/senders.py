"""The sender for each kind of destination. Its library is loaded only once such a destination exists."""

from modgate_core.delivery.messages import Sender, Target


def open_sender(target: Target) -> Sender:
    """Nothing is contacted yet. Raises CoreError if the address or the headers cannot be used."""
    match target.kind:
        case "webhook":
            from modgate_core.delivery.webhook import WebhookSender

            return WebhookSender(target)
        case "apprise":
            from modgate_core.delivery.chat import ChatSender

            return ChatSender(target)
        case "otlp":
            from modgate_core.delivery.otlp import OtlpSender

            return OtlpSender(target)
