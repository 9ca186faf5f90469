"""A machine as it is known for a past call."""

import os
import re

from modgate_engine.facts import DiskWorkspace, StaticWorkspace

_NAMES_SERVERS = re.compile(
    r""".*/(?: \.git (?:/.*(?:config|commondir|config\.worktree))? | \.gitconfig | \.gitmodules | git/config
    | \.ssh/config(?:\.d/.*)? | \.npmrc | \.yarnrc(?:\.yml)? | pip\.conf | uv\.toml | \.cargo/config\.toml | go/env
    | \.gemrc | \.kube/config | gcloud/(?:active_config|configurations/.*) | azureProfile\.json )""",
    re.VERBOSE,
)


class PastWorkspace(StaticWorkspace):
    """The disk of that time is unknown. Today's stands in only for settings that name remotes, registries or clusters.

    They seldom change, and without them `git push origin` would lead nowhere.
    """

    def exists(self, path: str) -> bool | None:
        return True if _NAMES_SERVERS.fullmatch(path) and os.path.exists(path) else None

    def read(self, path: str) -> str | None:
        return DiskWorkspace(self.root, self.home).read(path) if _NAMES_SERVERS.fullmatch(path) else None
