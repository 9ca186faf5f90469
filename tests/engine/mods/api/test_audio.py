"""`$.audio`, with scripts in the place of the system's player and synthesizer."""

import os

import pytest


@pytest.fixture
def speakers(tmp_path, monkeypatch):
    """What the player and the synthesizer were given."""
    heard = tmp_path / "heard"
    for name, body in {"afplay": '/bin/cat "$1"', "say": 'echo "$@"; /bin/cat'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{{ {body}; }} >> {heard}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return heard


def run(world, body, **files):
    source = f"on('command.run', async $ => ({{text: await (async () => {{ {body} }})().catch(String)}}))"
    session = world.start(world.mod("bell", source, files=files))
    session.first_env["PATH"] = os.environ["PATH"]
    return world.run(session.run_command("ring"))["text"]


def test_clips_and_speech_reach_the_systems_programs(world, speakers):
    body = """
        await $.audio.play({asset: 'ding.wav'})
        await $.audio.play({base64: btoa('DONG '), mime: 'audio/wav'})
        return (await $.audio.speak('--done', {voice: 'Ava'})).via"""
    assert run(world, body, **{"ding.wav": "DING "}) == "system"
    assert speakers.read_text() == "DING DONG -v Ava\n--done"


def test_a_loop_resolves_once_it_is_aborted(world, speakers):
    body = f"""
        const stop = new AbortController()
        const playing = $.audio.play({{base64: btoa('x')}}, {{shouldLoop: true, signal: stop.signal}})
        while (!(await $.fs.read('{speakers}').catch(String)).startsWith('xx')) await $.clock.sleep(20)
        stop.abort()
        return String(await playing)"""
    assert run(world, body) == "undefined"


@pytest.mark.parametrize(
    ("call", "why"),
    [
        ("play({asset: '../../../etc/hostname'})", "is no file in the mod's folder"),
        ("play({})", "takes { asset }"),
        ("speak('a', {voice: '-o/tmp/a'})", "the name of a voice"),
    ],
)
def test_what_is_no_clip_or_voice_is_refused(world, speakers, call, why):
    assert why in run(world, f"await $.audio.{call}")
    assert not speakers.exists()
