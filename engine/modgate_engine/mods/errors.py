"""What loading and running mods can raise."""

from modgate_engine.errors import ModgateError


class ModError(ModgateError):
    """A folder is no mod, or its module does not load."""


class Rejection(ModgateError):
    """An event or a `$` call has no answer. A mod sees a rejected promise with this message."""

    def __init__(self, message: str, name: str = "HooksError") -> None:
        super().__init__(message)
        self.name = name


class RequiredModError(ModgateError):
    """A required mod did not load, or its hook failed. Block the call that it should have seen."""


class WrongShape(Rejection):
    """A hook's result does not fit its event."""


class RefusedTree(WrongShape):
    """A `ui.render` hook returned an element that cannot be drawn."""


class Refusal(Rejection):
    """A `$` call was turned down at the bottom of its chain. The mod's name and the member are put before the text."""
