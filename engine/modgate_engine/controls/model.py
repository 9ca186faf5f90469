"""What `controls.toml` may hold. The JSON Schema, the errors and the portal's forms all come from these classes."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from modgate_engine.controls import entries
from modgate_engine.controls.commands import CommandPattern
from modgate_engine.decisions import FindingEffect
from modgate_engine.errors import InputError

MOST_ENTRIES = 50_000


def _checked_by(read: Callable[[str], object]) -> AfterValidator:
    def check(written: str) -> str:
        written = unicodedata.normalize("NFC", written.strip())
        try:
            read(written)
        except ValueError as error:
            raise ValueError(f"`{written[:100]}` {error}") from None
        return written

    return AfterValidator(check)


def _list(description: str, *examples: str) -> Any:
    return Field(None, description=description, examples=[list(examples)], max_length=MOST_ENTRIES)


Hosts = list[Annotated[str, _checked_by(entries.hosts)]] | None
Repositories = list[Annotated[str, _checked_by(entries.repositories)]] | None
Names = list[Annotated[str, _checked_by(entries.names)]] | None
Patterns = list[Annotated[str, _checked_by(entries.paths)]] | None


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Section(_Table):
    """What every section takes. A list that is None is not set, and an empty list of what is allowed allows nothing."""

    effect: FindingEffect = Field("deny", description="What happens to a call that breaks this control.")
    reason: str = Field("", max_length=1000, description="Why, and what to do instead. The model reads this.")
    repositories: Repositories = _list("Holds only in projects with one of these remotes.", "github.com/acme/payments")

    @field_validator("effect", mode="before")
    @classmethod
    def _in_any_case(cls, effect: object) -> object:
        return effect.strip().lower() if isinstance(effect, str) else effect

    @field_validator("repositories")
    @classmethod
    def _names_one(cls, repositories: list[str] | None) -> list[str] | None:
        if repositories == []:
            raise ValueError("`repositories` is empty, so this would hold nowhere; remove the key to hold everywhere")
        return repositories

    @classmethod
    def list_names(cls) -> list[str]:
        """The keys of the section's own lists."""
        return [name for name in cls.model_fields if name not in (*Section.model_fields, "id", "command")]

    @model_validator(mode="after")
    def _sets_a_list(self) -> Self:
        names = self.list_names()
        if names and all(getattr(self, name) is None for name in names):
            wanted = " or ".join(f"`{name}`" for name in names)
            raise ValueError(f"[{type(self).__name__.lower()}] sets no list, so it does nothing; give it {wanted}")
        return self


class Rule(Section):
    """Stops the commands that fit a pattern."""

    id: str = Field(description="The rule's name in findings, modes and exceptions.", examples=["acme.prod-migrate"])
    command: str = Field(
        description="A program, its first operands, and flags in any order. `*` matches within a word.",
        examples=["alembic upgrade --tag=prod"],
    )

    @field_validator("id")
    @classmethod
    def _is_a_name(cls, rule: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,99}", rule, re.ASCII) or rule.startswith("gate."):
            raise ValueError(f"`{rule[:100]}` cannot be an id; write it as `acme.prod-migrate`")
        return rule

    @field_validator("command")
    @classmethod
    def _is_a_pattern(cls, command: str) -> str:
        try:
            CommandPattern.parse(command)
        except InputError as error:
            raise ValueError(str(error)) from None
        return command


class Mcp(Section):
    """The MCP servers and tools that may be used."""

    allow: list[Annotated[str, _checked_by(entries.tools)]] | None = _list(
        "The tools that are allowed, as SERVER.TOOL.", "github.*", "linear.get_*"
    )


class Network(Section):
    """The hosts that may be reached."""

    allow: Hosts = _list("The hosts that are allowed. This machine always is.", "github.com", "*.acme.dev")


class Git(Section):
    """Where code may be pushed."""

    push_to: Repositories = _list("The repositories that may be pushed to.", "github.com/acme/*")
    protected: Names = _list("The branches that may not be pushed to.", "main", "release/*")


class Packages(Section):
    """Which packages may be installed or run, and from where."""

    deny: list[Annotated[str, _checked_by(entries.packages)]] | None = _list(
        "The packages that are denied, as ECOSYSTEM:NAME.", "npm:event-stream", "pypi:ctx"
    )
    registries: Hosts = _list("The hosts that packages may come from.", "packages.acme.dev")


class Paths(Section):
    """Files that may not be changed, or not be read."""

    read_only: Patterns = _list("What may not be changed, as in .gitignore.", "migrations/**")
    private: Patterns = _list("What the model may not read, as in .gitignore.", "customer-data/**")


class Production(Section):
    """What is production. Changes there are stopped, and reads pass."""

    kube_contexts: Names = _list("The Kubernetes contexts that are production.", "prod-*")
    cloud_profiles: Names = _list("The AWS profiles, Google Cloud projects and Azure subscriptions.", "acme-prod")
    hosts: Hosts = _list("The databases and other hosts that are production.", "*.prod.acme.dev")


class Controls(_Table):
    """A team's policy. Every section is optional."""

    model_config = ConfigDict(title="modgate controls")

    version: Literal[1] = Field(1, description="The version of this file's format.")
    rule: list[Rule] = Field([], max_length=MOST_ENTRIES)
    mcp: Mcp | None = None
    network: Network | None = None
    git: Git | None = None
    packages: Packages | None = None
    paths: Paths | None = None
    production: Production | None = None

    def sections(self) -> Iterator[tuple[str, Section]]:
        """Each rule and each section that is set, with its key in the file."""
        yield from (("rule", rule) for rule in self.rule)
        yield from ((name, section) for name in SECTIONS if isinstance(section := getattr(self, name), Section))


SECTIONS: dict[str, type[Section]] = {
    "rule": Rule,
    "mcp": Mcp,
    "network": Network,
    "git": Git,
    "packages": Packages,
    "paths": Paths,
    "production": Production,
}


def controls_schema() -> dict[str, Any]:
    """The JSON Schema of `controls.toml`, for editors."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Controls.model_json_schema()}
