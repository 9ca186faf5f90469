"""What each list of the controls is compared with, in the facts of one call."""

from collections.abc import Mapping
from typing import Any

from modgate_engine.controls.lists import LISTS


def in_use(facts: Mapping[str, Any]) -> dict[str, list[str]]:
    """The targets of one call by the list that could name them, such as `network.allow`, spelled as its entries are.

    A target that is not known, and this machine, are left out. Facts of version 1 give their MCP tool and addresses.
    """
    endpoints = facts.get("endpoints")
    if endpoints is None:
        hosts = [url["host"] for url in facts["urls"] if url["host"] not in ("", "localhost", "127.0.0.1")]
    else:
        hosts = [endpoint["host"] for endpoint in endpoints if endpoint["known"] and not endpoint["local"]]
    pushes, packages, contexts = (facts.get(name, ()) for name in ("pushes", "packages", "contexts"))
    used = {
        "mcp.allow": [name for name, _ in LISTS["mcp.allow"].targets(facts)],
        "network.allow": hosts,
        "git.push_to": [push["address"] for push in pushes],
        "git.protected": [push["branch"] for push in pushes if push["branch"] != "*"],
        "packages.deny": [f"{package['ecosystem']}:{package['name']}" for package in packages if package["name"]],
        "packages.registries": [package["registry"] for package in packages],
        "production.kube_contexts": [context["name"] for context in contexts if context["kind"] == "kube"],
        "production.cloud_profiles": [context["name"] for context in contexts if context["kind"] == "cloud"],
        "production.hosts": hosts,
    }
    return {key: [name for name in dict.fromkeys(names) if name and "$" not in name] for key, names in used.items()}
