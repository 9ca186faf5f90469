"""What Copilot gives mods."""

from modgate_adapter.hosts.copilot import HOST
from modgate_adapter.hosts.for_mods.base import ForMods, counted_tokens, neutral_call
from modgate_adapter.hosts.transcripts import Row, Transcript


def _read_row(transcript: Transcript, row: Row) -> None:
    match row["type"], row["data"]:
        case "user.message", {"content": str(text)}:
            transcript.say("user", text)
        case "assistant.message", {"content": str(text)} as reply:
            message = transcript.say("assistant", text)
            for call in reply.get("toolRequests", ()):
                transcript.use_tool(message, call["toolCallId"], *neutral_call(HOST, call["name"], call["arguments"]))
        case "tool.execution_complete", {"toolCallId": use_id, "success": succeeded} as done:
            output = done["result"]["content"] if succeeded else done["error"]["message"]
            transcript.report(transcript.say("user", ""), use_id, output, None, not succeeded)
        case "session.usage_record", {"usage": usage}:
            transcript.model, transcript.window = usage["model"], usage.get("maxPromptTokens", 0)
            transcript.count(
                row["id"], counted_tokens(usage["inputTokens"], usage["cacheReadTokens"], usage["outputTokens"])
            )


FOR_MODS = ForMods(read_row=_read_row)
