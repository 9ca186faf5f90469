"""What a source must pass before it is signed."""

import tempfile
from pathlib import Path

from modgate_engine.bundles.bundle import Content, Mod
from modgate_engine.bundles.inheritance import join
from modgate_engine.bundles.source import Source
from modgate_engine.errors import PolicyError
from modgate_engine.events import Event
from modgate_engine.facts import StaticWorkspace
from modgate_engine.files import write_atomically
from modgate_engine.gate.contained import ContainedGate
from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.validate import validate
from modgate_engine.pack_tests import run_tests
from modgate_engine.rego.pack import Pack


def vet(source: Source, organisation: Content | None = None) -> Content:
    """Check, compile and test it, each in a throwaway process. Raises PolicyError, one fault to a line.

    Returns what devices would get, which is the source joined with the organisation's policy if there is one.
    """
    joined = join(organisation, source)
    if joined.ignored:
        raise PolicyError("\n".join(f"{_modes_file(source)}:1: {fault}; remove that mode" for fault in joined.ignored))
    content = joined.content
    for name, mod in source.mods.items():
        _check_mod(name, mod)
    failed = [result for result in run_tests(content.pack).results if not result.passed]
    if failed:
        raise PolicyError("\n".join(f"{test.file}:{test.line}: {test.name} failed: {test.message}" for test in failed))
    check_decides(content.pack)
    return content


def _modes_file(source: Source) -> str:
    return "modes/data.json" if "modes/data.json" in source.files else "data.json"


def check_decides(pack: Pack) -> None:
    """A pack that compiles can still fail on every call, and each failure is a deny."""
    workspace = StaticWorkspace("/home/dev", "/home/dev/project")
    with ContainedGate(pack, check=False) as gate:
        decision = gate.decide(Event("Bash", {"command": "ls -l src"}, cwd=workspace.root), workspace)
    if decision.facts is None:
        raise PolicyError(f"it cannot decide even `ls -l src`. {decision.findings[0].reason}")


def _check_mod(name: str, mod: Mod) -> None:
    """None of its code runs. A required mod that could not load would block every call in the fleet."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve() / "mod"
        for relative, file in mod.files.items():
            write_atomically(folder / relative, file.content)
        try:
            errors = validate(folder).errors
        except ModError as error:
            errors = [str(error)]
    if errors:
        raise PolicyError("\n".join(f"mods/{name}: {error}".replace(str(folder), f"mods/{name}") for error in errors))
