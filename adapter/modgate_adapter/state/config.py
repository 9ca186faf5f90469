"""`config.toml`: the settings that a person writes."""

import contextlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, field_validator

from modgate_adapter.state.stored import locked
from modgate_engine.decisions import Mode
from modgate_engine.errors import InputError
from modgate_engine.files import write_atomically
from modgate_engine.mods.settings import ModSettings
from modgate_engine.rego.pack import Pack

MAX_KEEP_DAYS = 365_000
MAX_APPROVAL_SECONDS = 240
"""It leaves time to decide the call again before its deadline."""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class PolicySettings(_Table):
    """The choices of the base layer's owner. On an enrolled machine that is core, and these have no effect."""

    observe: StrictBool = False
    profile: str | None = None
    modes: dict[str, Mode] = {}

    @field_validator("profile")
    @classmethod
    def _is_known(cls, profile: str) -> str:
        known = sorted({"default", *Pack.default().data["profiles"]})
        if (name := profile.strip().lower()) not in known:
            raise ValueError(f"there is no profile {profile!r}; choose from {', '.join(known)}")
        return name


class SecretSettings(_Table):
    mask_output: StrictBool = True


class ApprovalSettings(_Table):
    wait_seconds: Annotated[int, Field(strict=True, gt=0, le=MAX_APPROVAL_SECONDS)] = MAX_APPROVAL_SECONDS


class EvidenceSettings(_Table):
    keep_days: Annotated[int, Field(strict=True, gt=0, le=MAX_KEEP_DAYS)] | None = None


class UndoSettings(_Table):
    keep: StrictBool = True
    keep_days: Annotated[int, Field(strict=True, gt=0, le=MAX_KEEP_DAYS)] = 14
    max_mb: Annotated[float, Field(strict=True, gt=0, le=10**9)] = 1024

    @property
    def most_bytes(self) -> int:
        return int(self.max_mb * 2**20)


class Config(_Table):
    version: Literal[1] = 1
    policy: PolicySettings = PolicySettings()
    secrets: SecretSettings = SecretSettings()
    approval: ApprovalSettings = ApprovalSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    undo: UndoSettings = UndoSettings()
    mods: ModSettings = ModSettings()


def read_config(path: Path) -> Config:
    """A missing file gives the defaults. Mod folders come back absolute."""
    return _parse(_text(path), path)


@contextlib.contextmanager
def editing_config(path: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Change the file and keep its comments. Nothing is written unless the result is valid."""
    with locked(path.parent):
        text = _text(path) or "version = 1\n"
        _parse(text, path)
        document = tomlkit.parse(text)
        yield document
        _parse(document.as_string(), path)
        write_atomically(path, document.as_string())


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        if path.is_symlink():
            raise InputError(f"{path} is a link to no file. Mend it or remove it.") from None
        return ""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _parse(text: str, path: Path) -> Config:
    try:
        config = Config.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        faults = [_fault(".".join(map(str, item["loc"])), item["type"], item["msg"]) for item in error.errors()]
        raise InputError(f"{path}: {'; '.join(faults)}.") from None
    return config.model_copy(update={"mods": config.mods.resolved(path.parent)})


def _fault(key: str, kind: str, message: str) -> str:
    if kind == "extra_forbidden":
        return f"unknown key `{key}`, remove it or correct its spelling"
    if key == "version":
        return "`version` must be 1 in this release; a higher one needs a newer modgate"
    if key.startswith("policy.modes."):
        return f'`{key}`: {message}, with the id in quotes: "family.rule" = "warn"'
    return f"`{key}`: {message.removeprefix('Value error, ')}"
