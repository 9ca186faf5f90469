"""Durations as people type them."""

import re
from datetime import UTC, datetime, timedelta

from modgate_engine.errors import InputError
from modgate_engine.evidence.ledger import timestamp

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\s*"


def parse_duration(text: str, at_most: str = "5200w") -> float:
    """The seconds in `90s`, `15m`, `1h30m` or `2 days`."""
    seconds = _seconds(text)
    if not seconds:
        raise InputError(f"{text!r} is not a duration. Give a number and a unit, such as 90s, 15m, 1h30m or 2d.")
    if seconds > _seconds(at_most):
        raise InputError(f"{text} is too long: the most is {at_most}.")
    return seconds


def parse_moment(text: str, end_of_day: bool = False) -> str:
    """A date, or a duration before now, as a time in the records' form."""
    try:
        is_whole_day = end_of_day and len(text) <= len("2026-01-31")
        return timestamp(datetime.fromisoformat(text) + timedelta(days=is_whole_day))
    except ValueError:
        if not _seconds(text):
            raise InputError(f"{text!r} is not a duration such as 2h, or a date such as 2026-01-31.") from None
        return timestamp(datetime.now(UTC) - timedelta(seconds=parse_duration(text)))


def _seconds(text: str) -> float:
    cleaned = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", cleaned):
        return 0
    return sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_PART, cleaned))
