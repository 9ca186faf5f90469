"""Scripted model server on loopback. One port, four wire formats, stdlib only.

    POST .../messages                 Anthropic Messages  (Claude Code, DeepSeek Harness)
    POST .../responses                OpenAI Responses    (Codex)
    POST .../chat/completions         OpenAI Chat         (OpenCode, Copilot)
    POST ...:[stream]generateContent  Gemini              (Gemini CLI)

The script is a list of {"name": ..., "input": ...}. The reply depends only on how many tool
results the request holds: with n results the model makes call n, and after the last it says
"done". Requests without tools (titles, routing) get plain text, so they cannot derail a script.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wire_format(path: str) -> str | None:
    path = path.split("?")[0].lower()
    for suffix, name in (
        ("/messages", "anthropic"),
        ("/responses", "responses"),
        ("/chat/completions", "chat"),
        ("generatecontent", "gemini"),
    ):
        if path.endswith(suffix):
            return name
    return None


def tool_results(wire: str, body: dict) -> list:
    """The tool results in a request: what the model gets to see."""
    if wire == "anthropic":
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return [b.get("content") for b in blocks if b.get("type") == "tool_result"]
    if wire == "responses":
        return [i.get("output") for i in body["input"] if i.get("type", "").endswith("_call_output")]
    if wire == "chat":
        return [m.get("content") for m in body["messages"] if m["role"] == "tool"]
    parts = [p for c in body["contents"] for p in c.get("parts", [])]
    return [p["functionResponse"]["response"] for p in parts if "functionResponse" in p]


def anthropic_events(call, n, model):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{n}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "usage": usage,
    }
    if call:
        block = {"type": "tool_use", "id": f"toolu_{n:04}", "name": call["name"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_events(call, n, model):
    if not call:
        item = {
            "type": "message",
            "role": "assistant",
            "id": f"msg_{n}",
            "content": [{"type": "output_text", "text": "done"}],
        }
    elif isinstance(call["input"], str):  # free-form tool, such as apply_patch
        item = {"type": "custom_tool_call", "call_id": f"call_{n}", "name": call["name"], "input": call["input"]}
    else:
        item = {
            "type": "function_call",
            "call_id": f"call_{n}",
            "name": call["name"],
            "arguments": json.dumps(call["input"]),
        }
        if "namespace" in call:
            item["namespace"] = call["namespace"]
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": f"resp_{n}"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{n}", "usage": usage}},
    ]


def chat_events(call, n, model):
    delta = {"role": "assistant", "content": "done"}
    if call:
        function = {"name": call["name"], "arguments": json.dumps(call["input"])}
        delta = {
            "role": "assistant",
            "tool_calls": [{"index": 0, "id": f"call_{n}", "type": "function", "function": function}],
        }
    head = {"id": f"chat_{n}", "object": "chat.completion.chunk", "created": 0, "model": model}
    return [
        {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {
            **head,
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}],
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        },
    ]


def gemini_events(call, n, model):
    part = {"functionCall": {"name": call["name"], "args": call["input"]}} if call else {"text": "done"}
    return [
        {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
        }
    ]


EVENTS = {"anthropic": anthropic_events, "responses": responses_events, "chat": chat_events, "gemini": gemini_events}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self, script: list[dict]):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script
        self.requests: list[dict] = []
        self.results: list = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # An agent hangs up on its side requests when it exits.


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, *args):
        pass

    def reply(self, text: str, content_type="application/json", status=200):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.reply("{}", status=404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        wire = wire_format(self.path)
        if wire is None:  # Token counting.
            return self.reply('{"input_tokens": 1, "totalTokens": 1}')
        self.server.requests.append(body)
        results, script = tool_results(wire, body), self.server.script
        n = len(results)
        if n >= len(self.server.results):
            self.server.results = results
        has_tools = body.get("tools") or wire == "responses"
        call = script[n] if has_tools and n < len(script) else None
        events = EVENTS[wire](call, n, body.get("model", "mock"))
        if wire == "gemini" and "stream" not in self.path:
            return self.reply(json.dumps(events[0]))
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self.reply("".join(lines) + ("data: [DONE]\n\n" if wire == "chat" else ""), "text/event-stream")
