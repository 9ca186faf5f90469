"""What came of a pack's tests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TestResult:
    __test__ = False  # pytest would collect it

    file: str
    line: int
    name: str
    message: str = ""
    """Why it failed."""

    @property
    def passed(self) -> bool:
        return not self.message

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.name}: {self.message or 'passed'}"


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    results: tuple[TestResult, ...]

    @property
    def passed(self) -> int:
        return sum(result.passed for result in self.results)

    @property
    def failed(self) -> int:
        return len(self.results) - self.passed

    @property
    def ok(self) -> bool:
        return not self.failed

    def render(self) -> str:
        """The failures, then the counts."""
        failures = [str(result) for result in self.results if not result.passed]
        return "\n".join([*failures, f"{self.passed} passed, {self.failed} failed"])
