"""`$.model`, through the endpoint of `[mods.model]`. The key never reaches a mod."""

import asyncio
import json
import os

from pydantic import PositiveFloat, PositiveInt

from modgate_engine.mods.api import http
from modgate_engine.mods.api.call import Call
from modgate_engine.mods.api.members import MAX_TIMEOUT_MS, Fields, member
from modgate_engine.mods.errors import Refusal
from modgate_engine.mods.settings import ModelEndpoint
from modgate_engine.mods.types import (
    Object,
    Value,
)
from modgate_engine.mods.values import UNDEFINED

_DEFAULT_TIMEOUT_MS = 120_000
_NO_USAGE = dict.fromkeys(
    ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"), 0
)

Blocks = str | list[Object]


class ClassifyOptions(Fields):
    model: str = "haiku"


def _text_of(blocks: Value) -> str:
    if not isinstance(blocks, list):
        return blocks if isinstance(blocks, str) else ""
    return "".join(block["text"] for block in blocks if isinstance(block, dict) and isinstance(block.get("text"), str))


def _messages_of(prompt: Blocks) -> list[dict[str, str]]:
    if isinstance(prompt, list) and all("role" in each for each in prompt):
        return [{"role": str(each["role"]), "content": _text_of(each.get("content"))} for each in prompt]
    return [{"role": "user", "content": _text_of(prompt)}]


def _headers(call: Call, endpoint: ModelEndpoint) -> dict[str, str]:
    name = endpoint.api_key_env
    key = call.session.first_env.get(name) or os.environ.get(name, "")
    if name and not key:
        raise Refusal(f"the variable {name}, which [mods.model] names, is not set")
    if endpoint.wire == "anthropic":
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})
    return {"authorization": f"Bearer {key}"} if key else {}


def _read_reply(text: str) -> tuple[str, dict[str, int]]:
    """The answer and its usage, from either wire's server-sent events."""
    pieces, usage = [], dict(_NO_USAGE)
    for line in text.split("\n"):
        if not line.startswith("data:") or line[5:].strip() == "[DONE]":
            continue
        event = json.loads(line[5:])
        if event.get("error"):
            raise ValueError("the endpoint reported an error")
        pieces.append(event.get("delta", {}).get("text", ""))
        pieces += [choice.get("delta", {}).get("content") or "" for choice in event.get("choices") or []]
        counts = event.get("message", event).get("usage") or {}
        counts = {
            "input_tokens": counts.get("prompt_tokens"),
            "output_tokens": counts.get("completion_tokens"),
        } | counts
        usage |= {name: int(counts[name] or 0) for name in usage if counts.get(name)}
    return "".join(pieces), usage


@member("model.complete")
async def complete(
    call: Call,
    model: str,
    prompt: Blocks,
    system: Blocks = "",
    max_tokens: PositiveInt = 1024,
    timeout_ms: PositiveFloat = _DEFAULT_TIMEOUT_MS,
    schema_: Object | None = None,
) -> Object:
    endpoint = call.session.settings.model
    if endpoint is None and "$.model.complete" not in call.session.host.abilities:
        raise Refusal("no model is set up. Give its url under [mods.model] in config.toml")
    messages, instructions = _messages_of(prompt), _text_of(system)
    if schema_ is not None:
        instructions += f"\nAnswer with JSON alone, fitting this JSON Schema: {json.dumps(schema_)}"
    whole = "\n".join([instructions, *(message["content"] for message in messages)]).strip()
    if endpoint is None:
        request = {"model": model, "system": instructions, "messages": messages, "maxTokens": max_tokens}
        return await _by_the_agent(call, request, whole, timeout_ms)
    model = endpoint.models.get(model) or endpoint.models.get("*", model)
    headers = _headers(call, endpoint)
    await call.gate("Model", {"model": model, "prompt": whole, "url": endpoint.url})

    body: Object = {"model": model, "messages": messages, "max_tokens": max_tokens, "stream": True}
    if endpoint.wire == "openai":
        body["stream_options"] = {"include_usage": True}
        body["messages"] = [{"role": "system", "content": instructions}] * bool(instructions) + messages
    elif instructions:
        body["system"] = instructions
    status = None
    try:
        async with await http.open_client() as client:
            posting = client.build_request("POST", endpoint.url, headers=headers, json=body)
            response, reply = await http.send(client, posting, min(timeout_ms, MAX_TIMEOUT_MS))
        status = response.status_code
        if not response.is_success:
            raise ValueError("the endpoint refused")
        answer, usage = _read_reply(reply.decode(errors="replace"))
    except TimeoutError:
        return {"isAnswered": False, "reason": "aborted", "usage": _NO_USAGE}
    except (Refusal, ValueError, AttributeError, TypeError):
        return {"isAnswered": False, "reason": "api-error", "status": status, "error": "unknown", "usage": _NO_USAGE}
    return _reply(answer, usage, model)


async def _by_the_agent(call: Call, request: Object, whole: str, timeout_ms: float) -> Object:
    """With no endpoint set, the agent's own model and account answer, as in Claude Code."""
    await call.gate("Model", {"model": request["model"], "prompt": whole})
    try:
        async with asyncio.timeout(min(timeout_ms, MAX_TIMEOUT_MS) / 1000):
            answer = await call.ask_host("model.complete", request)
    except TimeoutError:
        return {"isAnswered": False, "reason": "aborted", "usage": _NO_USAGE}
    if answer.get("text") is None:
        return {"isAnswered": False, "reason": "api-error", "error": "unknown", "usage": _NO_USAGE}
    return _reply(answer["text"], _NO_USAGE | answer.get("usage", {}), answer.get("model", request["model"]))


def _reply(answer: str, usage: dict[str, int], model: str) -> Object:
    if not answer:
        return {"isAnswered": False, "reason": "empty-reply", "usage": usage}
    return {"isAnswered": True, "text": answer, "usage": usage, "model": model}


@member("model.classify")
async def classify(call: Call, text: str, labels: list[str], options: ClassifyOptions | None = None) -> object:
    system = f"Classify the user's text. Answer with exactly one of these labels: {json.dumps(labels)}"
    reply = await complete(call, (options or ClassifyOptions()).model, text, system, max_tokens=64)
    answer = reply.get("text", "").strip(" \n\"'`.").casefold()
    return next((label for label in labels if label.casefold() == answer), UNDEFINED)


@member("model.fork")
async def fork(call: Call, prompt: str) -> object:
    messages = await call.ask_host("session.messages", {})
    transcript = "\n\n".join(f"{message['role']}: {message['text']}" for message in messages if message.get("text"))
    model = await call.ask_host("session.model", {})
    return await complete(call, str(model), prompt, f"The conversation so far:\n\n{transcript}")
