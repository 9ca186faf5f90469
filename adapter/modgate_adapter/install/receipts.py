"""What `install` did, so that `uninstall` can undo it and `refresh` can find it. It keeps nobody's settings."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from modgate_adapter.hosts.wiring import Scope, Site
from modgate_adapter.state.stored import StateFile


class Before(BaseModel):
    """What a file was like, as far as removing our entries cannot tell."""

    model_config = ConfigDict(extra="forbid")

    existed: bool = True
    blank: str | None = None
    """Its text, if that was only white space."""
    lost_bom: bool = False
    empties: dict[str, str] = {}


class Receipt(BaseModel):
    model_config = ConfigDict(extra="forbid")

    host: str
    scope: Scope
    project: Path | None = None
    env: dict[str, str] = {}
    """The variables that had moved the host's folder."""
    files: dict[Path, Before] = {}
    folders: list[Path] = []
    """Those that we made."""


class Receipts(StateFile):
    installs: list[Receipt] = Field(default_factory=list)


def receipts_file(site: Site) -> Path:
    """A managed install is the machine's, whichever administrator made it."""
    return site.root / "etc/modgate/installs.json" if site.scope == "managed" else site.state / "installs.json"
