"""The `[mods]` table of `config.toml`. A host plugin may pass the same keys in camel case."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveInt
from pydantic.alias_generators import to_camel

from modgate_engine.mods.types import (
    Object,
)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel, populate_by_name=True)


class ModelEndpoint(_Table):
    """Where `$.model` sends its requests."""

    url: str = Field(pattern=r"^https?://", description="The whole URL, such as https://HOST/v1/messages")
    wire: Literal["anthropic", "openai"] = "anthropic"
    api_key_env: str = Field("", description="The name of the variable that holds the key")
    models: dict[str, str] = Field({}, description="A mod's name for a model, or `*`, to the endpoint's name")


class Price(_Table):
    """Dollars for a million tokens. Cached ones cost as much as other input, unless they have a price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def of(self, usage: Object) -> float:
        rates = {"input": self.input, "output": self.output}
        for kind, rate in (("cache_read_input", self.cache_read), ("cache_creation_input", self.cache_write)):
            rates[kind] = self.input if rate is None else rate
        return float(sum(rate * (usage.get(f"{kind}_tokens") or 0) for kind, rate in rates.items()) / 1e6)


class Hold(_Table):
    """All that a held mod may do. In each entry a `*` stands for any text."""

    hooks: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()


class ModSettings(_Table):
    """Which mods load, and their limits."""

    plugin_dirs: tuple[Path, ...] = Field((), description="Mod folders, outermost first")
    options: dict[str, Object] = Field({}, description="Values for `register`, by mod name")
    hook_timeout_ms: PositiveInt = 10_000
    catch_timeout_ms: PositiveInt = 1_000
    process_timeout_ms: PositiveInt = 30_000
    tool_aliases: dict[str, str] = Field({}, description="Claude Code's name for a tool, to the host's name")
    band_rows: PositiveInt = Field(10, description="The rows that the band above the prompt offers each mod")
    band_columns: PositiveInt | None = Field(None, description="The most columns that it offers")
    call_reach: Literal["earlier", "all"] = "earlier"
    model: ModelEndpoint | None = None
    agent_models: dict[str, dict[Literal["haiku", "sonnet", "opus"], str]] = Field(
        {}, description="By agent, its model for each of Claude's. An empty name keeps the session's own"
    )
    prices: dict[str, Price] = Field({}, description="By model, or `*`, for agents that report no cost")
    hold: dict[str, Hold] = Field({}, description="By mod name")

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
