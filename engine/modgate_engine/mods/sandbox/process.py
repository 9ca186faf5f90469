"""The Deno process of one mod, and the private copy that it runs from.

The process may read that copy and nothing else, and the mod's code runs in Workers that may not even do that. Static
imports need no permission, so the import map shuts out every file beyond the copy.
"""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

import deno

from modgate_engine.mods.errors import ModError
from modgate_engine.mods.loading.sources import TEST_MODULES, Sources
from modgate_engine.mods.values import MARK

MAX_MESSAGE_BYTES = 32 * 2**20
MAX_HEAP_MIB = 256
MAX_MEMORY_BYTES = 512 * 2**20

_RUNTIME = Path(__file__).parent / "runtime"
_OUT_OF_MEMORY = (70, -signal.SIGTRAP)
"""The supervisor's own status, and the way that V8 ends a process whose heap is full."""
_WITHOUT_CORE_FILE = ("/bin/sh", "-c", 'ulimit -c 0; exec "$@"', "sh")
"""A core file would hold unredacted calls."""
_DENO_SETTINGS = {"DENO_NO_UPDATE_CHECK": "1", "DENO_NO_PACKAGE_JSON": "1", "NO_COLOR": "1", "MALLOC_ARENA_MAX": "1"}
_V8_FLAGS = (
    "--disallow-code-generation-from-strings",
    f"--max-old-space-size={MAX_HEAP_MIB}",
    # Every session's Worker has a young generation of its own, which would otherwise grow to many times this size.
    "--max-semi-space-size=1",
    "--expose-gc",
)
_LARGE_LINE_BYTES = 2**16
_REST_FOR_WORK = 4
_LINES_A_TURN = 16
_MOST_UNRESTED = 8
_AS_MODULE = {".cjs": ".mjs", ".cts": ".mts"}


def _new_folder(parent: Path | None) -> Path:
    """Each copy is named for the process that made it, so that those which a killed daemon left can be removed."""
    if parent is not None:
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for copy in parent.glob("modgate-mod-[1-9]*-*"):
            try:
                os.kill(int(copy.name.split("-")[2]), 0)
            except (OSError, ValueError):
                shutil.rmtree(copy, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"modgate-mod-{os.getpid()}-", dir=parent)).resolve()


class Occupant(Protocol):
    """The engine's end of one Worker."""

    def receive(self, line: bytes) -> None: ...

    def rest(self) -> None: ...

    def lost(self, why: str) -> None: ...


class Sandbox:
    """Starts on first need, ends with its last Worker, and starts anew after it was killed.

    The private copy is made in `copies`. Only a test leaves that to the temporary folder, which mods may write to.
    """

    def __init__(
        self, sources: Sources, copies: Path | None = None, *, is_test: bool = False, keeps_warm: bool = False
    ) -> None:
        self.sources = sources
        self._copies = copies
        self._is_test = is_test
        self._keeps_warm = keeps_warm
        self._process: asyncio.subprocess.Process | None = None
        self._readers: set[asyncio.Task[None]] = set()
        self._occupants: dict[int, Occupant] = {}
        self._unrested: dict[Occupant, None] = {}
        self._last_number = 0
        self._starting = asyncio.Lock()

    def note_work(self, occupant: Occupant) -> None:
        """Only the few Workers that worked last may keep their garbage, so memory does not grow with the load."""
        self._unrested.pop(occupant, None)
        self._unrested[occupant] = None
        if len(self._unrested) > _MOST_UNRESTED:
            longest_idle = next(iter(self._unrested))
            del self._unrested[longest_idle]
            longest_idle.rest()

    async def open(self, occupant: Occupant) -> tuple[Callable[[str], None], Callable[[], None]]:
        """Start a Worker. Returns a function that sends it a line, and one that ends it."""
        async with self._starting:
            process = self._process or await self._start()
        self._last_number = number = self._last_number + 1
        self._occupants[number] = occupant

        def send(text: str) -> None:
            if process is self._process and process.stdin is not None:
                process.stdin.write(f"{number}\t{text}\n".encode())

        def close() -> None:
            send("close")
            self._unrested.pop(occupant, None)
            if self._occupants.pop(number, None) and not self._occupants and not self._keeps_warm:
                self.kill("ended")

        send("open")
        return send, close

    def kill(self, why: str) -> None:
        """End every Worker. Nothing less stops one that spins."""
        process, occupants = self._process, self._occupants
        self._process, self._occupants, self._unrested = None, {}, {}
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        for occupant in occupants.values():
            occupant.lost(why)

    async def close(self) -> None:
        self.kill("was unloaded")
        await asyncio.gather(*self._readers)

    async def _start(self) -> asyncio.subprocess.Process:
        try:
            folder = await asyncio.to_thread(_new_folder, self._copies)
        except OSError as error:
            raise ModError(f"Cannot copy the mod: {error}. Check that the disk has room.") from None
        time_zone = {"TZ": os.environ["TZ"]} if "TZ" in os.environ else {}
        try:
            await asyncio.to_thread(self._lay_out, folder)
            self._process = await asyncio.create_subprocess_exec(
                *_WITHOUT_CORE_FILE,
                deno.find_deno_bin(),
                *("run", "--no-prompt", "--no-remote", "--no-npm", "--no-lock", "--unstable-worker-options"),
                f"--v8-flags={','.join(_V8_FLAGS)}",
                *("--config=deno.json", "--allow-read=.", "runtime/supervisor.js", MARK, str(MAX_MEMORY_BYTES)),
                cwd=folder,
                env={"DENO_DIR": str(folder / "cache"), **_DENO_SETTINGS, **time_zone},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                limit=MAX_MESSAGE_BYTES,
                start_new_session=True,
            )
        except BaseException as error:
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, OSError):
                raise ModError(f"Cannot start Deno: {error}. Check that the disk has room.") from None
            raise
        reader = asyncio.create_task(self._read(self._process, folder))
        self._readers.add(reader)
        reader.add_done_callback(self._readers.discard)
        return self._process

    def _lay_out(self, folder: Path) -> None:
        def copy_of(name: str) -> str:
            return f"mod/{name}{_AS_MODULE.get(Path(name).suffix, '')}"

        def url_of(name: str | None) -> str:
            return "./types.js" if name is None else f"./{quote(copy_of(name), safe='/@+,=[]()!$&~')}"

        shutil.copytree(_RUNTIME, folder / "runtime", copy_function=shutil.copyfile)
        for name, text in self.sources.files.items():
            (folder / copy_of(name)).parent.mkdir(parents=True, exist_ok=True)
            (folder / copy_of(name)).write_text(text, encoding="utf-8")
        imports = {"file:///": "outside-the-mod:/", "./": "./", "claude-code": "./runtime/claude-code.js"}
        imports |= {f"./mod/{path}": url_of(name) for path, name in self.sources.imports.items() if path[-1] != "/"}
        if self._is_test:
            imports |= {module: f"./runtime/{file}" for module, file in TEST_MODULES.items()}
        # Deno takes `.` and `..` for the names of packages.
        scopes = {
            url_of(name): {dots: url_of(index) for dots, index in self.sources.indexes_by_dots(name).items()}
            for name in self.sources.files
        }
        jsx = {"jsx": "react", "jsxFactory": "h", "jsxFragmentFactory": "Fragment"}
        config = {"imports": imports, "scopes": scopes, "compilerOptions": jsx, "unstable": ["sloppy-imports"]}
        entry = json.dumps(url_of(self.sources.entry))
        (folder / "deno.json").write_text(json.dumps(config))
        (folder / "types.js").write_text("export {}\n")
        clients = ", ".join(
            f"{json.dumps(module)}: () => import({json.dumps(url_of(name))})"
            for module, name in self.sources.clients.items()
        )
        lines = ["import { serve } from './runtime/realm.js'", f"serve(() => import({entry}), {{{clients}}})"]
        (folder / "entry.js").write_text("\n".join(lines + ["import 'claude-code/testing'"] * self._is_test))

    async def _read(self, process: asyncio.subprocess.Process, folder: Path) -> None:
        assert process.stdout is not None
        why = ""
        try:
            lines = 0
            while (line := await process.stdout.readline()).endswith(b"\n") and process is self._process:
                started = time.thread_time()
                number, _, message = line.partition(b"\t")
                if occupant := self._occupants.get(int(number)):
                    occupant.receive(message)
                # Neither large lines nor a buffer full of small ones may keep the loop from other work.
                if len(line) > _LARGE_LINE_BYTES:
                    await asyncio.sleep((time.thread_time() - started) * _REST_FOR_WORK)
                elif (lines := lines + 1) % _LINES_A_TURN == 0:
                    await asyncio.sleep(0)
        except ValueError:
            why = f"sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB"
        finally:
            if process is self._process and not why and process.stdout.at_eof():
                status = await process.wait()
                why = "ran out of memory" if status in _OUT_OF_MEMORY else f"died with status {status}"
            if process is self._process:
                self.kill(why or "was unloaded")
            await process.communicate()
            shutil.rmtree(folder, ignore_errors=True)
