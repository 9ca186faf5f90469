"""`$.audio`, through the system's own player. None of these players follows a playlist or opens the network."""

import asyncio
import base64
import mimetypes
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from modgate_engine.mods.api import http, processes
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MAX_BYTES, MAX_TIMEOUT_MS, Fields, member
from modgate_engine.mods.errors import Refusal

AUDIO = "Audio"
"""The tool that the gate sees."""
REST_SECONDS = 0.05

_PLAYERS = {"afplay": (), "paplay": (), "pw-play": (), "aplay": ("-q",)}
_SYNTHESIZERS = {"say": (), "espeak-ng": ("--stdin",), "espeak": ("--stdin",)}
_VOICE = re.compile(r"\w[\w ()+-]{0,63}")


class Clip(Fields):
    asset: str = ""
    url: str = ""
    base64: str = ""
    mime: str = ""


@member("audio.play")
async def play(call: Call, clip: Clip, should_loop: bool = False) -> None:
    """With no player it plays nothing and resolves, as Claude Code does."""
    await call.gate(AUDIO, {"name": clip.asset or clip.mime or "a URL"})
    if (player := _installed(call, _PLAYERS)) is None:
        return
    sound = await _bytes_of(call, clip)
    suffix = mimetypes.guess_extension(clip.mime or mimetypes.guess_type(clip.asset or clip.url)[0] or "") or ".wav"
    with tempfile.NamedTemporaryFile(prefix="modgate-clip-", suffix=suffix) as file:
        await asyncio.to_thread(Path(file.name).write_bytes, sound)
        await _run(call, [*player, file.name])
        while should_loop:
            await asyncio.sleep(REST_SECONDS)
            await _run(call, [*player, file.name])


@member("audio.speak")
async def speak(call: Call, text: str, voice: str = "") -> object:
    if voice and not _VOICE.fullmatch(voice):
        raise Refusal("takes the name of a voice")
    await call.gate(AUDIO, {"content": text})
    if (synthesizer := _installed(call, _SYNTHESIZERS)) is None:
        raise Refusal(f"there is no synthesizer: none of {', '.join(_SYNTHESIZERS)} is installed")
    await _run(call, [*synthesizer, *(("-v", voice) if voice else ())], text)
    return {"via": "system"}


def _installed(call: Call, programs: Mapping[str, tuple[str, ...]]) -> list[str] | None:
    """The gate sees no command, so no variable that a mod has set may choose or steer the program."""
    found = ((shutil.which(name, path=call.session.first_env.get("PATH")), flags) for name, flags in programs.items())
    return next(([path, *flags] for path, flags in found if path), None)


async def _run(call: Call, argv: list[str], stdin: str | None = None) -> None:
    init = processes.RunInit.model_validate({"stdin": stdin, "timeoutMs": MAX_TIMEOUT_MS})
    ran = await processes.collect(call, argv, init, call.session.first_env)
    if ran["exitCode"]:
        raise Refusal(f"{Path(argv[0]).name} failed: {ran['stderr'].strip()[:200]}")


async def _bytes_of(call: Call, clip: Clip) -> bytes:
    if clip.url:
        response, body = await http.download(call, clip.url, http.FetchInit())
        if not response.is_success:
            raise Refusal(f"the clip's server answered {response.status_code}")
        return body
    if not clip.asset:
        sound = base64.b64decode(clip.base64)
    else:
        root = call.mod.plan.manifest.root.resolve()
        path = (root / clip.asset).resolve()
        if not path.is_relative_to(root) or not path.is_file():
            raise Refusal(f"{clip.asset} is no file in the mod's folder")
        with path.open("rb") as file:
            sound = await asyncio.to_thread(file.read, MAX_BYTES + 1)
    if not 0 < len(sound) <= MAX_BYTES:
        raise Refusal("takes { asset }, { url } or { base64, mime }, of at most 4 MiB")
    return sound
