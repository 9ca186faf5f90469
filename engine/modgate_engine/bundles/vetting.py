"""What a source must pass before it is signed."""

from modgate_engine.bundles.bundle import Content
from modgate_engine.bundles.source import Source
from modgate_engine.errors import PolicyError
from modgate_engine.rego.testing import run_tests


def vet(source: Source) -> Content:
    """Check, compile and test it, each in a throwaway process. Raises PolicyError, one fault to a line."""
    content = source.content()
    failed = [result for result in run_tests(content.pack).results if not result.passed]
    if failed:
        raise PolicyError("\n".join(f"{test.file}:{test.line}: {test.name} failed: {test.message}" for test in failed))
    return content
