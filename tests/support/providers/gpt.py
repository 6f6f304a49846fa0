"""GPT models, on OpenAI's and Azure's two APIs: Chat Completions and Responses.

The rules are from OpenAI's prompt caching guide, its SDK's types, and errors that its users have quoted in public.
"""

import json
import re

from providers.base import KEY, Block, RefusedError, as_json, canonical, new_id, server_sent, words
from providers.completions import REFUSAL, Completions


class OpenAI(Completions):
    """From GPT-5.6 a model reasons by default, and then takes function tools on the Responses API only."""

    name = "openai:gpt-5.6"
    needs_plain_schemas = True

    def __init__(self):
        super().__init__()
        self.reasoning_of = {}  # The id of the reasoning item that each other item came with.

    def parse(self, request):
        if "/responses" not in request.path:
            yield from super().parse(request)
            return
        for tool in request.body.get("tools", ()):
            yield Block("system", "tool", canonical(tool["parameters"]), tool["name"])
        for item in request.body["input"]:
            match item["type"]:
                case "reasoning":
                    yield Block("assistant", "reasoning", "", item["id"], item.get("encrypted_content"))
                case "function_call":
                    yield Block("assistant", "call", item["arguments"], item["call_id"])
                case "function_call_output":
                    yield Block("user", "result", canonical(item["output"]), item["call_id"])
                case _ if isinstance(item["content"], str):
                    yield Block(item["role"], "text", item["content"])
                case _:
                    yield from (_part(item["role"], part) for part in item["content"])

    def check(self, request):
        super().check(request)
        body = request.body
        if "/responses" in request.path:
            self._check_items(body)
        elif request.tools and body.get("reasoning_effort", self._default_effort(body["model"])) != "none":
            raise RefusedError(
                f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions. "
                "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
            )

    def _default_effort(self, model):
        return "none" if re.match(r"gpt-(4|5\.[1-5])", model) else "medium"

    def _check_items(self, body):
        ids = [item.get("id") for item in body["input"]]
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if (needed := self.reasoning_of.get(item.get("id"))) and needed not in ids:
                raise RefusedError(f"Item '{item['id']}' was provided without its required 'reasoning' item.")
            if item["type"] != "reasoning":
                continue
            if body.get("store") is False and self.signed(item.get("encrypted_content")) != item["id"]:
                raise RefusedError(f"Item with id '{item['id']}' not found. Items are not persisted.", 404)
            if following.get("type") != "function_call" and following.get("role") != "assistant":
                raise RefusedError(f"Item '{item['id']}' was provided without its required following item.")

    def write(self, request, reply):
        if "/responses" not in request.path:
            return super().write(request, reply)
        usage = {"input_tokens": request.tokens, "output_tokens": 9, "total_tokens": request.tokens + 9}
        usage["input_tokens_details"] = {"cached_tokens": request.read, "cache_write_tokens": request.written}
        usage["output_tokens_details"] = {"reasoning_tokens": 4}
        reason = {"length": "max_output_tokens", "filtered": "content_filter"}.get(reply.ending)
        head = {"id": new_id("resp"), "object": "response", "created_at": 0, "model": request.body["model"]}
        response = head | {"output": self._items(reply), "usage": usage, "status": "completed"}
        if reason:
            response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
        if not request.body.get("stream"):
            return as_json(response)
        events = [{"type": "response.created", "response": head | {"output": [], "status": "in_progress"}}]
        for index, item in enumerate(response["output"]):
            events += [event | {"output_index": index} for event in _events(item)]
        return server_sent([*events, {"type": f"response.{response['status']}", "response": response}])

    def _items(self, reply):
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.ending == "refused":
            part = {"type": "refusal", "refusal": REFUSAL}
        message = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": [part]}
        items = [message] if reply.text or reply.ending == "refused" else []
        for name, args in reply.calls:
            call = {"type": "function_call", "id": new_id("fc"), "call_id": new_id("call")}
            items.append(call | {"name": name, "arguments": json.dumps(args)})
        thought = new_id("rs")
        self.reasoning_of |= {item["id"]: thought for item in items}
        return [{"type": "reasoning", "id": thought, "summary": [], "encrypted_content": self.sign(thought)}, *items]


def _part(role, part):
    if part["type"] in ("input_file", "input_image"):
        return Block(role, "file", part["type"])
    return Block(role, "text", part.get("text", part.get("refusal")))


def _events(item):
    empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
    yield {"type": "response.output_item.added", "item": item | empty}
    place = {"item_id": item["id"], "content_index": 0}
    if item["type"] == "function_call":
        yield place | {"type": "response.function_call_arguments.delta", "delta": item["arguments"]}
    for part in item.get("content", ()):
        for word in words(part.get("text", "")):
            yield place | {"type": "response.output_text.delta", "delta": word}
        yield place | part | {"type": f"response.{part['type']}.done"}
    yield {"type": "response.output_item.done", "item": item}


class OpenAICompletions(OpenAI):
    """An earlier model, which stays on Chat Completions."""

    name = "openai:gpt-5.4-mini"


class Azure(OpenAI):
    """A deployment's name does not say which model it is. This one is a GPT-5.6."""

    name = "azure_openai:support-bot"

    @property
    def env(self):
        return {
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": KEY,
            "OPENAI_API_VERSION": "2025-04-01-preview",
        }

    def client(self, **options):
        from langchain_openai import AzureChatOpenAI

        where = {"azure_endpoint": self.url, "azure_deployment": "support-bot", "api_version": "2025-04-01-preview"}
        return AzureChatOpenAI(**where, api_key=KEY, max_retries=0, **options)

    def _default_effort(self, model):
        return "medium"
