"""A call in neutral terms, the same on every agent."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

Kind = Literal["tool", "prompt", "mod"]
Stage = Literal["call", "rewrite", "effect"]
Access = Literal["read", "write", "delete"]

# The range in between is how Python holds the bytes of a file name that is not UTF-8.
_UNPAIRED = re.compile("[\ud800-\udc7f\udd00-\udfff]")
_CHOOSES_A_TARGET = re.compile(
    r"(?:KUBECONFIG|HELM_KUBECONTEXT|AWS_(?:(?:DEFAULT_)?PROFILE|VAULT|ENDPOINT_URL)|GOOGLE_PROJECT|AZURE_CONFIG_DIR"
    r"|CLOUDSDK_(?:CORE_PROJECT|CONFIG|ACTIVE_CONFIG_NAME)|ARM_SUBSCRIPTION_ID|PGHOST|PGSERVICE|MYSQL_HOST|DOCKER_HOST"
    r"|GH_HOST|GH_REPO|GITLAB_HOST|GOPROXY|GOPRIVATE|npm_config_registry|NPM_CONFIG_REGISTRY|PIP_CONFIG_FILE"
    r"|YARN_(?:NPM_)?REGISTRY\w*|(?:PIP|UV)_(?:DEFAULT_|EXTRA_)?INDEX(?:_URL)?|CARGO_REGISTR\w+_(?:DEFAULT|INDEX))="
)


def target_variables(environment: Iterable[str]) -> dict[str, str]:
    """Of an agent's `NAME=value` pairs, those that say where a command which names no target would go."""
    return dict(pair.partition("=")[::2] for pair in filter(_CHOOSES_A_TARGET.match, environment))


def own_target_variables() -> dict[str, str]:
    """Those of this process, for a command that shows what an agent started from the same shell would meet."""
    return target_variables(map("=".join, os.environ.items()))


@dataclass(frozen=True)
class ModCall:
    """The mod behind an effect, and the `$` member that it called, such as `fs.read`."""

    name: str
    call: str


@dataclass(frozen=True)
class Meaning:
    """The call of a known tool that does the same as a call of a host's own tool."""

    tool: str
    input: Mapping[str, Any]


@dataclass(frozen=True)
class Event:
    """One thing to decide. `tool` and the keys of `input` are Claude Code's, whatever the host.

    A prompt has no tool and the input `{"prompt": text}`. `paths` holds files that the input names in a form that
    only its host understands, such as a patch. `environment` holds the agent's variables that choose a cluster, an
    account or a registry; see `target_variables`. It is not recorded.
    """

    tool: str = ""
    input: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    cwd: str
    kind: Kind = "tool"
    host: str = ""
    session: str = ""
    call_id: str = ""
    stage: Stage = "call"
    mod: ModCall | None = None
    paths: tuple[tuple[str, Access], ...] = ()
    meaning: Meaning | None = None
    """If set, the facts are read from this. The record and the mods still get `tool` and `input`."""
    project: str = ""
    """The folder in which a person began the session, if `cwd` may have left it."""
    environment: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)

    def __post_init__(self) -> None:
        # JSON can carry half a surrogate pair, which no file system takes. Agents put U+FFFD in its place.
        object.__setattr__(self, "cwd", _UNPAIRED.sub("\ufffd", self.cwd))
        object.__setattr__(self, "project", _UNPAIRED.sub("\ufffd", self.project))
