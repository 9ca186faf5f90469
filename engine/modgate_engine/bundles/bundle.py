"""What a bundle holds, and its layout.

.manifest              OPA's manifest, with ours under `metadata.modgate`
.signatures.json
data.json              the pack's data
policy/**.rego         the pack's modules, exactly as they are compiled
mods/NAME.mod.json     a mod's files, in one piece so that OPA takes none of them for policy or data
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from modgate_engine.bundles import archive
from modgate_engine.bundles.archive import BundleError
from modgate_engine.rego.pack import Pack
from modgate_signing.bundles import canonical_json, sign_files, verify_files
from modgate_signing.errors import VerificationError
from modgate_signing.keys import PrivateKey, PublicKey

FORMAT_VERSION = 1
MOD_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"

Count = Annotated[int, Field(ge=1, lt=2**31)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Manifest(_Part):
    organisation: str
    group: str
    epoch: Count
    revision: Count
    facts_version: Count
    """The lowest version of the facts that the rules need."""

    @property
    def serial(self) -> tuple[int, int]:
        """Later bundles have higher ones."""
        return self.epoch, self.revision


class ModFile(_Part):
    content: bytes
    executable: bool = False


class Mod(_Part):
    files: dict[str, ModFile]
    required: bool = False
    """Whether a call is blocked when the mod fails."""

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, ModFile]) -> dict[str, ModFile]:
        for name in files:
            if any(str(folder) in files for folder in PurePosixPath(archive.check_path(name)).parents):
                raise BundleError(f"the path {name!r} lies under a file")
        return files


@dataclass(frozen=True)
class Content:
    pack: Pack
    mods: Mapping[str, Mod] = field(default_factory=dict)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    content: Content

    def sign(self, key: PrivateKey) -> bytes:
        """The archive. Raises BundleError past a limit."""
        pack, ours = self.content.pack, {"format": FORMAT_VERSION, **self.manifest.model_dump()}
        manifest = {"revision": "{}.{}".format(*self.manifest.serial), "rego_version": 1, "metadata": {"modgate": ours}}
        try:
            files = {".manifest": canonical_json(manifest), "data.json": canonical_json(pack.data)}
            files |= {f"policy/{name}": text.encode() for name, text in pack.modules.items()}
        except ValueError:
            raise BundleError(
                "the pack holds NaN, infinity or half a surrogate pair, which JSON cannot carry"
            ) from None
        for name, mod in self.content.mods.items():
            if not re.fullmatch(MOD_NAME, name):
                raise BundleError(f"rename the mod {name[:80]!r}: use up to 64 letters, digits, `.`, `_` and `-`")
            files[f"mods/{name}.mod.json"] = mod.model_dump_json().encode()
        return archive.pack(sign_files(files, key))

    @classmethod
    def verify(cls, packed: bytes, keys: Iterable[PublicKey]) -> "Bundle":
        """Read an archive that one of `keys` signed. Raises BundleError. Whose it is, is for `check_fit`."""
        files = archive.unpack(packed)
        try:
            verify_files(files, keys)
        except VerificationError as error:
            raise BundleError(str(error)) from None
        return cls._from_files(files)

    @classmethod
    def from_trusted(cls, packed: bytes) -> "Bundle":
        """Read an archive that was verified when it was stored, perhaps under a key that has been retired since."""
        return cls._from_files(archive.unpack(packed))

    def check_fit(self, organisation: str, group: str, facts_version: int, held: tuple[int, int] | None) -> None:
        """Raise BundleError unless a device of this group, holding the serial `held`, may take this bundle."""
        manifest = self.manifest
        if manifest.organisation != organisation:
            raise BundleError("it is another organisation's")
        if manifest.group != group:
            raise BundleError(f"it is for the group {manifest.group!r}, and this device is in {group!r}")
        if held and manifest.serial <= held:
            raise BundleError(
                "it is older: epoch {} revision {} does not come after epoch {} revision {}".format(
                    *manifest.serial, *held
                )
            )
        if manifest.facts_version > facts_version:
            raise BundleError(
                f"it needs newer facts (version {manifest.facts_version}; this release has {facts_version}), "
                "so upgrade modgate"
            )

    @classmethod
    def _from_files(cls, files: Mapping[str, bytes]) -> "Bundle":
        try:
            ours = json.loads(files[".manifest"])["metadata"]["modgate"]
            if ours.pop("format") != FORMAT_VERSION:
                raise BundleError("its format is not one that this release reads; upgrade modgate")
            modules, mods = {}, {}
            for name, content in files.items():
                if name.startswith("policy/"):
                    modules[name.removeprefix("policy/")] = content.decode()
                elif found := re.fullmatch(rf"mods/({MOD_NAME})\.mod\.json", name):
                    mods[found[1]] = Mod.model_validate_json(content)
            pack = Pack.built(modules, {**json.loads(files["data.json"])})
            return cls(Manifest.model_validate(ours, strict=True), Content(pack, mods))
        except (ValidationError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise BundleError("it is not laid out as a modgate bundle") from None
