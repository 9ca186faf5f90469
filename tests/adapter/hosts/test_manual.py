"""docs/hosts.md follows the hosts' declarations. Run this module to write its tables anew."""

import re
from dataclasses import replace
from pathlib import Path

from modgate_adapter.hosts.base import ABILITIES
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.wiring import Site
from modgate_adapter.modstore.abilities import by_host

MANUAL = Path(__file__).parents[3] / "docs/hosts.md"
SITE = Site(scope="user", home=Path("~"), state=Path("state"), project=Path("."), env={}, mods=True)


def table(head, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in (head, ["---"] * len(head), *rows))


def marks(name, sets):
    return ["yes" if name in held else "no" for held in sets]


def generated():
    hosts = HOSTS.values()
    titles = [host.title for host in hosts]
    abilities = [
        ["Name", *(f"`{host.name}`" for host in hosts)],
        ["Version tried", *(host.tried or "**not run**" for host in hosts)],
        *([title, *marks(name, (host.abilities for host in hosts))] for name, title in ABILITIES.items()),
    ]
    served = [by_host()[host.name] for host in hosts]
    names = sorted(set().union(*served), key=lambda name: (name[0] == "$", name.startswith("classic."), name))
    mods = [
        ["A mod's tools", *("native" if host.name == "dsh" else "MCP" for host in hosts)],
        ["A mod's commands", *("native" if host.name == "dsh" else "`mods run`" for host in hosts)],
        *([f"`{name}`", *marks(name, served)] for name in names),
    ]
    files = [
        [host.title, *map(files_of(host), ("user", "project", "managed")), quoted(host.setup.variables)]
        for host in hosts
    ]
    return {
        "abilities": table(["", *titles], abilities),
        "mods": table(["", *titles], mods),
        "files": table(["Host", "User", "Project", "Managed (Linux)", "Moved by"], files),
        "gaps": table(["Host", "Gap"], [[host.title, gap] for host in hosts for gap in host.gaps]),
    }


def files_of(host):
    def at(scope):
        files = host.setup.files(replace(SITE, scope=scope)) if scope in host.setup.scopes else ()
        return quoted(file.path for file in files if getattr(file, "items", True))

    return at


def quoted(names):
    return ", ".join(f"`{name}`" for name in names) or "none"


def up_to_date(page):
    for name, text in generated().items():
        page, count = re.subn(rf"(?s)(<!-- {name} -->\n).*?(<!-- /{name} -->)", rf"\1{text}\n\2", page)
        assert count == 1, name
    return page


def test_the_tables_follow_the_declarations(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    assert MANUAL.read_text() == up_to_date(MANUAL.read_text()), "run: python -m tests.adapter.hosts.test_manual"


if __name__ == "__main__":
    MANUAL.write_text(up_to_date(MANUAL.read_text()))
