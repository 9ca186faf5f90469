"""What core's services raise. Any other ModgateError is bad input, and the API answers it with 400."""

from modgate_engine.errors import ModgateError


class CoreError(ModgateError):
    status = 400
    code = ""
    """Tells a program what to do next, where the status is not enough."""


class Unauthenticated(CoreError):
    status = 401


class Forbidden(CoreError):
    status = 403


class NotFound(CoreError):
    status = 404


class Conflict(CoreError):
    status = 409


class KeyOffline(Conflict):
    """Core does not hold the key that this needs."""


class SecondPersonNeeded(Conflict):
    """The change is stored, and takes effect once somebody else has agreed to it."""

    code = "second-person"


class TooLarge(CoreError):
    status = 413


class RateLimited(CoreError):
    status = 429


class Unavailable(CoreError):
    status = 503
