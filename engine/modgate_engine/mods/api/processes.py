"""`$.process`. The gate sees the command as a shell would be given it: with its folder, variables and input."""

import asyncio
import codecs
import contextlib
import os
import shlex
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence

from pydantic import Field, PositiveFloat

from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MAX_BYTES, MAX_TIMEOUT_MS, Fields, member
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.types import (
    FinishedProcess,
)

_PIPE = asyncio.subprocess.PIPE


class RunInit(Fields):
    cwd: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    stdin: str | None = None
    timeout_ms: PositiveFloat | None = None


def _as_shell(argv: Sequence[str], cwd: str | None, env: Mapping[str, str], stdin: str | None) -> str:
    variables = ["env", *(f"{name}={value}" for name, value in env.items())] if env else []
    command = shlex.join([*variables, *argv])
    if cwd is not None:
        command = f"cd {shlex.quote(cwd)} && {command}"
    if stdin:
        end = "END"
        while end in stdin:
            end = f"END_{os.urandom(8).hex()}"
        command += f" <<'{end}'\n{stdin}\n{end}"
    return command


@contextlib.asynccontextmanager
async def _running(
    call: Call, argv: Sequence[str], cwd: str | None, env: Mapping[str, str]
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A child in a group of its own, which is killed whole if the call is given up."""
    async with call.mod.processes:
        child = await asyncio.create_subprocess_exec(
            *argv,
            cwd=cwd or call.session.cwd,
            env=env,
            stdin=_PIPE,
            stdout=_PIPE,
            stderr=_PIPE,
            start_new_session=True,
        )
        try:
            yield child
        except BaseException:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
            call.session.spawn(child.communicate())
            raise


async def _exchange(
    child: asyncio.subprocess.Process, stdin: str | None, take: Callable[[str, bytes], Awaitable[None]]
) -> int:
    async def feed(pipe: asyncio.StreamWriter) -> None:
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            pipe.write((stdin or "").encode())
            await pipe.drain()
        pipe.close()

    async def drain(name: str, pipe: asyncio.StreamReader) -> None:
        while data := await pipe.read(2**16):
            await take(name, data)
            await asyncio.sleep(0)

    assert child.stdin and child.stdout and child.stderr
    work = [
        asyncio.create_task(job)
        for job in (feed(child.stdin), drain("stdout", child.stdout), drain("stderr", child.stderr))
    ]
    try:
        await asyncio.gather(*work)
    finally:
        for task in work:
            task.cancel()
    return await child.wait()


async def _decided(call: Call, argv: list[str], cwd: str | None, env: dict[str, str], stdin: str | None) -> str | None:
    folder = None if cwd is None else os.path.normpath(os.path.join(call.session.cwd, cwd))
    if not argv or len(stdin or "") > MAX_BYTES:
        raise Refusal("takes a command, and at most 4 MiB of input")
    changed = {name: value for name, value in call.session.changed_variables.items() if value is not None}
    await call.gate("Bash", {"command": _as_shell(argv, folder, changed | env, stdin)})
    return folder


async def collect(call: Call, argv: Sequence[str], init: RunInit, env: Mapping[str, str]) -> FinishedProcess:
    """Run a command that the gate has passed, to its end. `init.env` goes over `env`."""
    output = {"stdout": bytearray(), "stderr": bytearray()}

    async def keep(name: str, data: bytes) -> None:
        output[name] += data[: MAX_BYTES + 1 - len(output[name])]

    ms = min(init.timeout_ms or call.session.settings.process_timeout_ms, MAX_TIMEOUT_MS)
    try:
        async with _running(call, argv, init.cwd, {**env, **init.env}) as child, asyncio.timeout(ms / 1000):
            status = await _exchange(child, init.stdin, keep)
    except TimeoutError:
        raise Refusal(f"timed out after {ms:g} ms") from None
    return FinishedProcess(
        exitCode=status if status >= 0 else 128 - status,
        stdout=output["stdout"][:MAX_BYTES].decode(errors="replace"),
        stderr=output["stderr"][:MAX_BYTES].decode(errors="replace"),
        isStdoutTruncated=len(output["stdout"]) > MAX_BYTES,
        isStderrTruncated=len(output["stderr"]) > MAX_BYTES,
    )


@member("process.run")
async def run(call: Call, argv: list[str], init: RunInit | None = None) -> FinishedProcess:
    init = init or RunInit()
    session_env = dict(call.session.env)  # What is set while the gate decides must not reach this child.
    folder = await _decided(call, argv, init.cwd, init.env, init.stdin)
    return await collect(
        call, await call.session.host.confined(argv), init.model_copy(update={"cwd": folder}), session_env
    )


@member("process.spawn")
async def spawn(
    call: Call, argv: list[str], cwd: str | None = None, env: dict[str, str] | None = None, input: str | None = None
) -> object:
    decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}

    async def emit(name: str, data: bytes) -> None:
        if call.emit is not None and (text := decoders[name].decode(data)):
            async with one_at_a_time:
                await call.emit({"stream": name, "text": text})

    one_at_a_time = asyncio.Lock()
    whole_env = call.session.env | (env or {})
    folder = await _decided(call, argv, cwd, env or {}, input)
    async with _running(call, await call.session.host.confined(argv), folder, whole_env) as child:
        status = await _exchange(child, input, emit)
    return {"code": status, "signal": None} if status >= 0 else {"code": None, "signal": signal.Signals(-status).name}


@member("process.hookEnv")
async def hook_env(call: Call) -> dict[str, str]:
    return {"CLAUDE_PLUGIN_ROOT": str(call.mod.plan.manifest.root), "CLAUDE_PROJECT_DIR": call.session.root}
