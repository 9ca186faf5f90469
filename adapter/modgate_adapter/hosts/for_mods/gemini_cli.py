"""What Gemini CLI gives mods."""

from modgate_adapter.hosts.for_mods.base import ForMods, counted_tokens, neutral_call
from modgate_adapter.hosts.gemini_cli import HOST
from modgate_adapter.hosts.results import text_of
from modgate_adapter.hosts.transcripts import Row, Transcript


def _read_row(transcript: Transcript, row: Row) -> None:
    """A reply is written again, whole, each time that one of its calls moves on."""
    if row["type"] == "gemini":
        transcript.retract(row["id"])
        message = transcript.say("assistant", row["content"], row["id"])
        transcript.model = row.get("model", transcript.model)
        if tokens := row.get("tokens"):
            transcript.count(row["id"], counted_tokens(tokens["input"], tokens["cached"], tokens["output"]))
        for call in row.get("toolCalls", ()):
            transcript.use_tool(message, call["id"], *neutral_call(HOST, call["name"], call["args"]))
    elif row["type"] == "user":
        text = "".join(part.get("text", "") for part in row["content"])
        if text.startswith("<session_context>"):
            return
        message = transcript.say("user", text)
        for answer in (part["functionResponse"] for part in row["content"] if "functionResponse" in part):
            response = answer["response"]
            output = text_of(response.get("error", response.get("output")))
            transcript.report(message, answer["id"], output, None, "error" in response)


FOR_MODS = ForMods(read_row=_read_row)
