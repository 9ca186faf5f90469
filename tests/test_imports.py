"""import-linter holds the floors. It cannot see a cycle within one floor, or between a package and its own module."""

import graphlib

import grimp

PACKAGES = ("modgate_adapter", "modgate_core", "modgate_engine", "modgate_policy", "modgate_signing")


def test_no_module_imports_itself_by_way_of_others():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
