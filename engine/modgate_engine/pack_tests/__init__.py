"""Run a pack's own tests: OPA's `test_` rules, and tables of calls with the effect expected of each."""

from modgate_engine.gate.contained import compile_apart
from modgate_engine.pack_tests import tables, unit
from modgate_engine.pack_tests.results import TestResult, TestRun
from modgate_engine.rego.pack import Pack

__all__ = ["TestResult", "TestRun", "run_tests"]


def run_tests(pack: Pack, base: Pack | None = None) -> TestRun:
    """All Rego runs in throwaway processes, so a test that crashes or hangs only fails.

    The tables decide with `pack` as a layer over `base`, if that is given.
    Raises PolicyError if the pack, a test file or a table does not load.
    """
    compile_apart(pack)
    return TestRun((*unit.run(pack), *tables.run(pack, base)))
