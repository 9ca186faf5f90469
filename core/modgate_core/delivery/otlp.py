"""Log records for a SIEM, as binary protobuf over OTLP/HTTP.

This uses OpenTelemetry's message types and not its exporter, which keeps a queue of its own in memory and does not
say why a try failed.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import ClassVar

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest, ExportLogsServiceResponse
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from pydantic import JsonValue

from modgate_core.delivery.messages import Message, Receipt, Rejected, Target, Undelivered
from modgate_core.delivery.posting import RELEASE, Poster, http_url
from modgate_core.delivery.wording import wording
from modgate_core.store.columns import milliseconds, well_formed

RETRYABLE = (429, 502, 503, 504)
"""OTLP forbids a client to send a request again after any other status from 400 up."""

_INFO = ("INFO", logs_pb2.SEVERITY_NUMBER_INFO)
_WARN = ("WARN", logs_pb2.SEVERITY_NUMBER_WARN)
_SEVERITIES = {"decision.deny": _WARN, "decision.ask": _WARN, "alert": ("ERROR", logs_pb2.SEVERITY_NUMBER_ERROR)}


class OtlpSender:
    BATCH: ClassVar[int] = 200

    def __init__(self, target: Target) -> None:
        url = http_url(target.url)
        self._poster = Poster(url.copy_with(path="/v1/logs") if url.path == "/" else url, target.headers)

    def send(self, messages: Sequence[Message]) -> Receipt:
        answer = self._poster.post(_request(messages).SerializeToString(), {"content-type": "application/x-protobuf"})
        if answer.status >= 400 and answer.status not in RETRYABLE:
            raise Rejected(answer.problem)
        if not answer.is_success:
            raise Undelivered(answer.problem, answer.retry_after)
        if answer.content_type.startswith("text/html"):
            raise Undelivered("The receiver answered with a web page, so this is not a collector's address.")
        try:
            dropped = ExportLogsServiceResponse.FromString(answer.body).partial_success.rejected_log_records
        except DecodeError:
            # Some receivers answer in JSON. The status has already said that they took the records.
            return Receipt()
        return Receipt(min(max(dropped, 0), len(messages)))

    def close(self) -> None:
        self._poster.close()


def _request(messages: Sequence[Message]) -> ExportLogsServiceRequest:
    resource = Resource(attributes=_pairs({"service.name": "modgate", "service.version": RELEASE}))
    scope = InstrumentationScope(name="modgate.core", version=RELEASE)
    logs = logs_pb2.ScopeLogs(scope=scope, log_records=map(_log_record, messages))
    return ExportLogsServiceRequest(resource_logs=[logs_pb2.ResourceLogs(resource=resource, scope_logs=[logs])])


def _log_record(message: Message) -> logs_pb2.LogRecord:
    severity_text, severity_number = _SEVERITIES.get(message.type, _INFO)
    fields = {f"modgate.{name}": value for name, value in message.data.items()}
    return logs_pb2.LogRecord(
        time_unix_nano=_nanoseconds(message.time),
        observed_time_unix_nano=_nanoseconds(message.queued),
        severity_text=severity_text,
        severity_number=severity_number,
        event_name=f"modgate.{message.type}",
        body=_value(wording(message).line),
        # The type is an attribute too, because older collectors drop the event's name.
        attributes=_pairs({**fields, "modgate.type": message.type, "log.record.uid": message.id}),
    )


def _nanoseconds(moment: datetime) -> int:
    return milliseconds(moment) * 10**6


def _pairs(fields: Mapping[str, JsonValue]) -> list[KeyValue]:
    return [KeyValue(key=well_formed(name), value=_value(value)) for name, value in fields.items() if value is not None]


def _value(value: JsonValue) -> AnyValue:
    match value:
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case list():
            return AnyValue(array_value=ArrayValue(values=map(_value, value)))
        case dict():
            return AnyValue(kvlist_value=KeyValueList(values=_pairs(value)))
        case str():
            return AnyValue(string_value=well_formed(value))  # Protobuf takes only UTF-8, which a file name may not be.
    return AnyValue()
