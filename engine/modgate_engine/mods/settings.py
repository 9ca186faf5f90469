"""The `[mods]` table of `config.toml`. A host plugin may pass the same keys in camel case."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from pydantic.alias_generators import to_camel


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, populate_by_name=True)


class ModelEndpoint(_Table):
    """Where `$.model` sends its requests."""

    url: str = Field(pattern=r"^https?://", description="The whole URL, such as https://HOST/v1/messages")
    wire: Literal["anthropic", "openai"] = "anthropic"
    api_key_env: str = Field("", description="The name of the variable that holds the key")
    models: dict[str, str] = Field({}, description="A mod's name for a model, or `*`, to the endpoint's name")


class ModSettings(_Table):
    """Which mods load, and their limits."""

    plugin_dirs: tuple[Path, ...] = Field((), description="Mod folders, outermost first")
    options: dict[str, dict[str, Any]] = Field({}, description="Values for `register`, by mod name")
    hook_timeout_ms: PositiveInt = 10_000
    catch_timeout_ms: PositiveInt = 1_000
    process_timeout_ms: PositiveInt = 30_000
    tool_aliases: dict[str, str] = Field({}, description="Claude Code's name for a tool, to the host's name")
    call_reach: Literal["earlier", "all"] = "earlier"
    model: ModelEndpoint | None = None

    def resolved(self, base: Path) -> Self:
        """These settings with every folder absolute. `base` is the folder of the file that named them."""
        folders = tuple(base / folder.expanduser() for folder in self.plugin_dirs)
        return self.model_copy(update={"plugin_dirs": folders})

    def overlaid(self, other: "ModSettings") -> Self:
        """These settings under those that `other` spells out. Its folders come after ours."""
        changes = {name: getattr(other, name) for name in other.model_fields_set}
        changes["plugin_dirs"] = tuple(dict.fromkeys(self.plugin_dirs + other.plugin_dirs))
        changes["tool_aliases"] = self.tool_aliases | other.tool_aliases
        changes["options"] = {
            mod: self.options.get(mod, {}) | other.options.get(mod, {}) for mod in self.options | other.options
        }
        return self.model_copy(update=changes)
