"""The options of `core serve` that concern people: core's address, single sign-on, and second persons."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from modgate_engine.errors import InputError

if TYPE_CHECKING:
    from modgate_core.settings import Settings


def _option(name: str, metavar: str, text: str) -> Any:
    variable = f"MODGATE_CORE_{name.upper().replace('-', '_')}"
    return typer.Option(f"--{name}", metavar=metavar, envvar=variable, help=text)


Url = Annotated[str | None, _option("url", "URL", "Where people reach core. Default: as each request names it.")]
Issuer = Annotated[str | None, _option("oidc-issuer", "URL", "Sign people in through this OpenID Connect provider.")]
ClientId = Annotated[str | None, _option("oidc-client-id", "ID", "The provider's name for core.")]
ClientSecret = Annotated[str | None, _option("oidc-client-secret", "TEXT", "Prefer the variable: `ps` shows this.")]
Admins = Annotated[str | None, _option("oidc-admins", "GROUPS", "The provider's groups for admins, with commas.")]
Approvers = Annotated[str | None, _option("oidc-approvers", "GROUPS", "Those who answer requests.")]
Viewers = Annotated[str | None, _option("oidc-viewers", "GROUPS", "Those who only read.")]
Developers = Annotated[str | None, _option("oidc-developers", "GROUPS", "Those who only enrol. `*` is everyone.")]
GroupsClaim = Annotated[str | None, _option("oidc-groups-claim", "NAME", "The claim with the groups. Default: groups.")]
Scopes = Annotated[str | None, _option("oidc-scopes", "SCOPES", "Default: profile, email and, if offered, groups.")]
SecondPerson = Annotated[str | None, _option("second-person", "ACTS", "What needs two people: publish, grant or both.")]


def settings_of(url: str | None, second_person: str | None, **oidc: str | None) -> "Settings":
    """`oidc` holds the options that start with `--oidc-`, by the rest of their names."""
    from modgate_core.services.audit import Role
    from modgate_core.settings import ACTS, Provider, Settings

    named = set(_listed((second_person or "").lower().replace("both", ",".join(ACTS))))
    if not named <= set(ACTS):
        raise InputError("--second-person takes publish, grant or both.")
    given = {name: value.strip() for name, value in oidc.items() if value}
    if given and "issuer" not in given:
        raise InputError(f"--oidc-{next(iter(given)).replace('_', '-')} has no effect without --oidc-issuer.")
    options: dict[Role, str] = {"admin": "admins", "approver": "approvers", "viewer": "viewers", "enroll": "developers"}
    groups = {role: _listed(given.pop(option, "")) for role, option in options.items()}
    provider = Provider(groups=groups, **given) if given else None
    return Settings((url or "").strip(), provider, [act for act in ACTS if act in named])


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
