"""Where modgate keeps one user's state."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from modgate_adapter.state.places import places_from_environment
from modgate_engine.errors import ModgateError


@dataclass(frozen=True)
class Home:
    state: Path
    """`$MODGATE_HOME`."""
    user: Path
    """The user's own home folder."""

    @classmethod
    def from_environment(cls) -> "Home":
        return cls(*map(Path, places_from_environment()))

    def create(self) -> None:
        """Make the state folder, for its owner alone."""
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ModgateError(f"Cannot make {self.state}: {error.strerror}. Set MODGATE_HOME elsewhere.") from None

    @cached_property
    def config(self) -> Path:
        return self.state / "config.toml"

    @cached_property
    def policy(self) -> Path:
        return self.state / "policy"

    @cached_property
    def device_key(self) -> Path:
        return self.state / "device.key"

    @cached_property
    def ledger(self) -> Path:
        return self.state / "ledger"
