"""Runs a mod's `*.test.ts` files against `claude-code/testing`, as `claude plugin test` does."""

import asyncio
import hashlib
import json
import os
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from modgate_engine.mods.dispatch.budget import Budget
from modgate_engine.mods.dispatch.mod import Mod, Plan
from modgate_engine.mods.errors import ModError, Rejection
from modgate_engine.mods.loading.manifest import HOOKS_FILE, PLUGIN_FILE, Manifest, read_mod
from modgate_engine.mods.loading.sources import read_sources
from modgate_engine.mods.sandbox.catalog import Catalog, ModFolder
from modgate_engine.mods.sandbox.process import Sandbox
from modgate_engine.mods.sandbox.realm import Message, Thrown
from modgate_engine.mods.screen.drawing import Site
from modgate_engine.mods.spec import trees
from modgate_engine.mods.testing.bench import Bench
from modgate_engine.mods.types import (
    TIERS,
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED, printable

_SUFFIXES = (".test.ts", ".test.tsx")
_WALL_CLOCK_FACTOR = 12
"""A test's own limit leaves out loading and settling, which cross processes here. This many times it is the end."""


@dataclass(frozen=True)
class TestResult:
    __test__ = False

    file: str
    name: str
    passed: bool
    ms: float
    error: str = ""
    output: tuple[str, ...] = ()
    """What was logged, and the hooks that were skipped."""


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
        return self.passed > 0 and self.failed == 0

    def render(self) -> str:
        lines = [] if self.results else ["There is no *.test.ts or *.test.tsx file.", ""]
        for file, results in groupby(self.results, lambda result: result.file):
            lines.append(f"{file}:")
            for result in results:
                lines.append(f"({'pass' if result.passed else 'fail'}) {result.name} [{result.ms:.1f}ms]")
                details = [] if result.passed else [result.error, *result.output]
                lines += [f"  {line}" for detail in details for line in detail.splitlines()]
            lines.append("")
        return printable("\n".join([*lines, f"{self.passed} passed, {self.failed} failed"]))


def run_tests(folder: Path | str) -> TestRun:
    """Run every test of the mod in this folder. Raises ModError if it is no mod."""
    return asyncio.run(_run_all(read_mod(folder)))


def _test_files(root: Path) -> list[str]:
    found = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "node_modules" and not name.startswith(".")]
        found += [os.path.relpath(os.path.join(folder, name), root) for name in names if name.endswith(_SUFFIXES)]
    return sorted(found)


async def _run_all(manifest: Manifest) -> TestRun:
    catalog = Catalog(keeps_warm=True)
    results: list[TestResult] = []
    with tempfile.TemporaryDirectory(prefix="modgate-test-") as scratch:
        try:
            for file in _test_files(manifest.root):
                results += await _TestFile(manifest, file, catalog, Path(scratch)).run()
        finally:
            await catalog.close()
    return TestRun(tuple(results))


class _TestFile(Mod):
    """A test file's realm. It is the link of stubs in each of its tests, and its requests drive that test's bench."""

    def __init__(self, manifest: Manifest, file: str, catalog: Catalog, scratch: Path) -> None:
        self._manifest, self._file, self._catalog, self._scratch = manifest, file, catalog, scratch
        self._bench = Bench(catalog, manifest.root, [], {})
        self._budget = Budget(0)
        self._mounted: list[Site] = []

    async def run(self) -> list[TestResult]:
        try:
            sandbox = Sandbox(read_sources(self._manifest.root, self._file, is_test=True), is_test=True)
        except ModError as error:
            return [TestResult(self._file, "(loading)", False, 0, str(error))]
        super().__init__(self._bench, Plan(replace(self._manifest, name="test"), sandbox, {}, "builtin"))
        try:
            await self.load()
            tests = await self.realm.request("list")
            results = [await self._run_one(index, test) for index, test in enumerate(tests)]
            return results or [TestResult(self._file, "(loading)", False, 0, "The file has no test.")]
        except (ModError, Rejection) as error:
            return [TestResult(self._file, "(loading)", False, 0, str(error))]
        finally:
            self.unload()
            await sandbox.close()

    async def _register(self) -> None:
        """A test file has no `register`: each test adds its own stubs."""

    async def _run_one(self, index: int, test: Object) -> TestResult:
        started, error = time.monotonic(), ""
        await self.ready()
        self._budget = Budget(test["timeoutMs"])
        try:
            folders = [
                ModFolder(self._manifest.root, tier=_tier(test["tier"])),
                *map(self._write_plugin, test["plugins"]),
            ]
            self._set_bench(folders, {self._manifest.name: test["options"]})
            async with asyncio.timeout(self._budget.ms / 1000 * _WALL_CLOCK_FACTOR), self._budget.enforced():
                await self.realm.request("run", index=index)
        except TimeoutError:
            error = f"The test timed out after {self._budget.ms} ms."
            self.overran()
        except Thrown as thrown:
            error = f"{thrown.name}: {thrown}" + (f"\nat {thrown.place}" if thrown.place else "")
        except Rejection as rejection:
            error = f"The test {rejection}."
        finally:
            self._bench.release()
            self.realm.abandon_requests()
        error = "\n".join(filter(None, [error, *self._bench.faults]))
        output = tuple(note.text for note in self._bench.printed)
        return TestResult(self._file, str(test["name"]), not error, (time.monotonic() - started) * 1000, error, output)

    def _set_bench(self, folders: list[ModFolder], options: dict[str, Object]) -> None:
        self._registered, self._mistakes, self._mounted = [], [], []
        self.set_hooks([])
        self._bench = Bench(self._catalog, self._manifest.root, folders, options)
        self.session, self._bench.stubs = self._bench, self

    def _set_bridge_kit(self, kit: Message) -> None:
        """The mod under test is loaded from its folder even if given inline, because its `register` has imports."""
        own = ModFolder(self._manifest.root)
        folders = [ModFolder(self._manifest.root / folder) for folder in kit["dirs"]]
        folders += [own if one["name"] == self._manifest.name else self._write_plugin(one) for one in kit["plugins"]]
        self._bench.release()
        self._set_bench(folders or [own], kit["options"])
        self._bench.is_strict = False

    def _write_plugin(self, plugin: Object) -> ModFolder:
        files = {
            PLUGIN_FILE: json.dumps({"name": plugin["name"] or ""}),
            HOOKS_FILE: json.dumps({"modules": ["./register.js"]}),
            "hooks/register.js": plugin["source"],
        }
        folder = self._scratch / hashlib.sha256(json.dumps(files).encode()).hexdigest()[:16]
        for name, text in files.items() if not folder.exists() else ():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        return ModFolder(folder, tier=_tier(plugin["tier"]))

    def _refuse_hook(self, mistake: str) -> None:
        self._mistakes.append(mistake)

    async def answer(self, message: Message) -> Value:
        op, bench = message["op"], self._bench
        if op == "kit":
            return self._set_bridge_kit(message)
        if op not in ("raise", "settle", "mount", "mounted"):
            return await super().answer(message)
        if self._mistakes:
            raise Rejection(f"test: hooks module did not load: {self._mistakes[0]}")
        with self._budget.paused():
            if op == "settle":
                return await bench.settle()
            await bench.start()
        if op == "raise":
            emit = partial(self.send_chunk, message["id"]) if message["event"] == "turn.step" else None
            return await bench.raise_as_host(message["event"], message["e"], emit)
        if op == "mount":
            self._mounted.append(await bench.mount(message["target"]))
            return len(self._mounted) - 1
        return await self._use(self._mounted[message["site"]], message["method"], message["argument"])

    async def _use(self, site: Site, method: str, argument: Value) -> Value:
        match method:
            case "drawn":
                return await self._bench.drawn(site)
            case "keepsBeneath":
                return any(node["type"] == "engine" for node in trees.walk(await self._bench.drawn(site)))
            case "redraw":
                await self._bench.redraw(site, argument)
            case "unmount":
                self._bench.sites = [other for other in self._bench.sites if other is not site]
            case _:
                return await self._bench.act(site, f"ui.{method}", argument)
        return UNDEFINED


def _tier(name: Value) -> Value:
    if name not in TIERS[:-1]:
        raise Rejection(f"names the tier {name}, which is none of {', '.join(TIERS[:-1])}")
    return name
