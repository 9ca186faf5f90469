"""Lines from a plugin and from a transcript, however they are cut or damaged."""

import asyncio
import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modgate_adapter.hosts.for_mods.registry import for_mods
from modgate_adapter.hosts.registry import HOSTS
from modgate_adapter.hosts.transcripts import Transcript
from modgate_adapter.transport.rpc import Peer

KEYS = "type message content payload data id usage user assistant gemini text tool_use tool_result timestamp"
WORDS = st.sampled_from(KEYS.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(max_examples=50)
@given(st.lists(VALUES, min_size=1, max_size=5), st.integers(1, 40))
def test_messages_arrive_whole_and_in_order_however_they_are_cut(values, size):
    async def receive():
        heard, finished = [], asyncio.Event()

        async def hear(params):
            heard.append(params["value"])
            if len(heard) == len(values):
                finished.set()

        ours, theirs = socket.socketpair()
        _, writer = await asyncio.open_connection(sock=ours)
        reader = asyncio.StreamReader()
        running = asyncio.create_task(Peer(reader, writer, {"hear": hear}).run())
        lines = [json.dumps({"method": "hear", "params": {"value": value}}, ensure_ascii=False) for value in values]
        data = "".join(f"{line}\r\n\n" for line in lines).encode()
        for start in range(0, len(data), size):
            reader.feed_data(data[start : start + size])
            await asyncio.sleep(0)
        await asyncio.wait_for(finished.wait(), 30)
        running.cancel()
        writer.close()
        theirs.close()
        return heard

    assert asyncio.run(receive()) == values


@pytest.mark.parametrize("host", [name for name in HOSTS if for_mods(name).read_row])
@settings(max_examples=50)
@given(rows=st.lists(VALUES, max_size=6))
def test_a_transcript_of_anything_gives_well_shaped_messages(host, rows, project):
    path = project / "transcript.jsonl"
    path.write_bytes(b"\xff{\n" + "".join(f"{json.dumps(row)}\n" for row in rows).encode())
    transcript = Transcript(str(path), for_mods(host).read_row)
    transcript.catch_up()
    assert all(isinstance(message["text"], str) for message in transcript.messages)


def test_a_transcript_is_read_as_it_grows_and_a_reply_counts_once(project):
    def reply(text):
        usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
        body = {"id": "m1", "model": "m", "content": [{"type": "text", "text": text}], "usage": usage}
        return json.dumps({"type": "assistant", "message": body}) + "\n"

    path, whole = project / "transcript.jsonl", reply("one ") + reply("two")
    transcript = Transcript(str(path), for_mods("claude-code").read_row)
    for written, answer in (("", None), (whole[:-9], "one "), (whole, "one two"), (reply("new"), "new")):
        path.write_text(written)
        transcript.catch_up()
        assert transcript.answer == answer
    assert (transcript.context_tokens, transcript.tokens_since(0)["output_tokens"]) == (100, 5)


@pytest.mark.parametrize(
    ("minutes", "kind"), [(300, "five_hour"), (10_080, "seven_day"), (60, "primary"), (None, "primary")]
)
def test_a_rate_limit_of_codex_is_named_by_its_length(minutes, kind, project):
    window = {"used_percent": 41.0, "window_minutes": minutes, "resets_at": 1_800_000_000}
    counts = [{"info": None, "rate_limits": {"primary": window, "secondary": None}}, {"rate_limits": None}]
    rows = [{"type": "event_msg", "payload": {"type": "token_count", **count}} for count in counts]
    path = project / "transcript.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    transcript = Transcript(str(path), for_mods("codex").read_row)
    transcript.catch_up()
    assert transcript.rate_limits == [{"kind": kind, "percentUsed": 41.0, "resetsAt": "2027-01-15T08:00:00+00:00"}]
