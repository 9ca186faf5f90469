"""Switching a mod off in the agent that loaded it by itself, once modgate loads it instead."""

from modgate_adapter.hosts.base import Host
from modgate_adapter.hosts.for_mods.base import OwnMod
from modgate_adapter.install.documents import Unreadable
from modgate_adapter.install.json_document import JsonDocument
from modgate_engine.files import write_atomically


def switch_off(host: Host, mod: OwnMod) -> str:
    """Returns what was done, or what is left for the person to do."""
    if isinstance(mod.switch, str):
        return f"{mod.switch} Until then {host.title} runs it, and modgate runs it in the other agents."
    path, item = mod.switch
    try:
        document = JsonDocument(path.read_bytes().decode("utf-8-sig") if path.exists() else "", comments=False)
        document.overwrite(item)
        write_atomically(path, document.text)
    except (OSError, UnicodeDecodeError, Unreadable) as error:
        return f"Switch {mod.name} off in {host.title} yourself, because {path} cannot be changed: {error}"
    return f"Switched its plugin off in {path}, along with any skills that it has. Restart {host.title}."
