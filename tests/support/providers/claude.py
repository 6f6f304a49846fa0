"""Claude, on Anthropic's Messages API and on Bedrock's Converse API.

The rules are from Anthropic's "Preserved thinking" and "Prompt caching" pages, and Bedrock's pages on the same.
"""

import base64
import json
import struct
import zlib
from functools import cache
from typing import ClassVar

from providers.base import (
    KEY,
    LOOKBACK,
    MAX_MARKS,
    Block,
    Provider,
    RefusedError,
    as_json,
    canonical,
    new_id,
    prefixes,
    server_sent,
    words,
)

THOUGHT = "Let me think."
_MODEL = "claude-fable-5-1"


class _Claude(Provider):
    needs_plain_schemas = True

    def check(self, request):
        super().check(request)
        first = request.conversation[0]
        if (first.role, first.kind) != ("user", "text"):
            raise RefusedError("A conversation must start with a user message.")
        if any(not block.text.strip() for block in request.of("text")):
            raise RefusedError("text content blocks must be non-empty")
        for block, before in zip(request.blocks, prefixes(request.blocks), strict=False):
            if block.kind == "reasoning" and self.signed(block.signature) != (before, block.text):
                raise RefusedError("Invalid `signature` in `thinking` block. It is bound to a different conversation.")
        marks = [block.mark for block in request.blocks if block.mark]
        if len(marks) > MAX_MARKS:
            raise RefusedError(f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}.")
        if marks != sorted(marks):
            raise RefusedError("a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block")

    def bill(self, request):
        self.use_cache(request, [index + 1 for index, block in enumerate(request.blocks) if block.mark], LOOKBACK)

    def signature(self, request):
        return self.sign((prefixes(request.blocks)[-1], THOUGHT))


class Anthropic(_Claude):
    name = "anthropic:claude-fable-5-1"
    endings: ClassVar = {"length": "max_tokens", "refused": "refusal"}

    @property
    def env(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def client(self, **options):
        from langchain_anthropic import ChatAnthropic

        return ChatAnthropic(model="claude-fable-5-1", base_url=self.url, api_key=KEY, max_retries=0, **options)

    def parse(self, request):
        body = request.body
        blocks = [
            Block("system", "tool", canonical(tool["input_schema"]), tool["name"], mark=_lifetime(tool))
            for tool in body.get("tools", ())
        ]
        for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
            blocks += [self._block(message["role"], part) for part in _parts(message["content"])]
        if automatic := _lifetime(body):
            if blocks[-1].mark not in (None, automatic):
                raise RefusedError("The top-level cache_control differs from the last block's.")
            blocks[-1].mark = automatic
        return blocks

    def _block(self, role, part):
        match part["type"]:
            case "text":
                block = Block(role, "text", part["text"])
            case "thinking":
                block = Block(role, "reasoning", part["thinking"], signature=part.get("signature"))
            case "tool_use":
                block = Block(role, "call", canonical(part["input"]), part["id"])
            case "tool_result":
                block = Block(role, "result", canonical(_parts(part["content"])), part["tool_use_id"])
            case "document" | "image":
                block = Block(role, "file", part["type"])
            case other:
                raise RefusedError(f"Input tag '{other}' does not match any of the expected tags")
        block.mark = _lifetime(part)
        return block

    def error(self, refused):
        return {"type": "error", "error": {"type": refused.code or "invalid_request_error", "message": str(refused)}}

    def write(self, request, reply):
        content = [{"type": "thinking", "thinking": THOUGHT, "signature": self.signature(request)}]
        content += [{"type": "text", "text": reply.text}] * bool(reply.text)
        content += [{"type": "tool_use", "id": new_id("toolu"), "name": n, "input": a} for n, a in reply.calls]
        usage = {
            "input_tokens": request.uncached,
            "output_tokens": 9,
            "cache_read_input_tokens": request.read,
            "cache_creation_input_tokens": request.written,
            "cache_creation": {"ephemeral_5m_input_tokens": request.written, "ephemeral_1h_input_tokens": 0},
        }
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": _MODEL}
        stop = {"stop_reason": self.endings.get(reply.ending) or ("tool_use" if reply.calls else "end_turn")}
        if not (request.body.get("stream") or request.path.endswith("-stream")):
            return as_json(message | stop | {"content": content, "usage": usage})
        events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
        for index, block in enumerate(content):
            empty, deltas = _in_pieces(block)
            events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        last = {key: count for key, count in usage.items() if key != "cache_creation"}
        return self.stream([*events, {"type": "message_delta", "delta": stop, "usage": last}, {"type": "message_stop"}])

    def stream(self, events):
        return server_sent(events)


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _lifetime(part):
    return part["cache_control"].get("ttl", "5m") if part.get("cache_control") else None


def _in_pieces(block):
    if block["type"] == "text":
        return {"text": ""}, [{"type": "text_delta", "text": word} for word in words(block["text"])]
    if block["type"] == "tool_use":
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
    fields = ("thinking", "signature")
    return dict.fromkeys(fields, ""), [{"type": f"{name}_delta", name: block[name]} for name in fields]


class Bedrock(_Claude):
    name = "bedrock_converse:us.anthropic.claude-fable-5-1"
    endings: ClassVar = {"length": "max_tokens", "filtered": "guardrail_intervened"}

    @property
    def env(self):
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def client(self, model="us.anthropic.claude-fable-5-1", **options):
        from langchain_aws import ChatBedrockConverse

        runtime, control = (_aws_client(service, self.url) for service in ("bedrock-runtime", "bedrock"))
        return ChatBedrockConverse(
            model=model, client=runtime, bedrock_client=control, region_name="us-east-1", **options
        )

    def parse(self, request):
        body, blocks = request.body, []
        head = {"role": "system", "content": [*body.get("toolConfig", {}).get("tools", ()), *body.get("system", ())]}
        for message in [head, *body["messages"]]:
            for part in message["content"]:
                if "cachePoint" in part:
                    blocks[-1].mark = part["cachePoint"].get("ttl", "5m")
                else:
                    blocks.append(self._block(message["role"], part))
        return blocks

    def _block(self, role, part):
        match part:
            case {"toolSpec": tool}:
                return Block(role, "tool", canonical(tool["inputSchema"]), tool["name"])
            case {"reasoningContent": {"reasoningText": thought}}:
                return Block(role, "reasoning", thought["text"], signature=thought.get("signature"))
            case {"toolUse": call}:
                return Block(role, "call", canonical(call["input"]), call["toolUseId"])
            case {"toolResult": result}:
                return Block(role, "result", canonical(result["content"]), result["toolUseId"])
            case {"document": _} | {"image": _}:
                return Block(role, "file", next(iter(part)))
        return Block(role, "text", part["text"])

    def check(self, request):
        super().check(request)
        if "claude" not in request.path and any(block.mark for block in request.blocks):
            raise RefusedError("You invoked an unsupported model or your request did not allow prompt caching.", 403)

    def error(self, refused):
        return {"__type": refused.code or "ValidationException", "message": str(refused)}

    def write(self, request, reply):
        thought = {"text": THOUGHT, "signature": self.signature(request)}
        calls = [{"toolUseId": new_id("tooluse"), "name": name, "input": args} for name, args in reply.calls]
        stop = {"stopReason": self.endings.get(reply.ending) or ("tool_use" if calls else "end_turn")}
        usage = {"inputTokens": request.uncached, "outputTokens": 9, "totalTokens": request.tokens + 9}
        usage |= {"cacheReadInputTokens": request.read, "cacheWriteInputTokens": request.written}
        metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
        if not request.path.endswith("-stream"):
            content = [{"reasoningContent": {"reasoningText": thought}}, *[{"text": reply.text}] * bool(reply.text)]
            content += [{"toolUse": call} for call in calls]
            return as_json({"output": {"message": {"role": "assistant", "content": content}}} | stop | metadata)
        blocks = [(None, [{"reasoningContent": {key: value}} for key, value in thought.items()])]
        blocks += [(None, [{"text": word} for word in words(reply.text)])] * bool(reply.text)
        for call in calls:
            arguments = json.dumps(call.pop("input"))
            blocks.append(({"toolUse": call}, [{"toolUse": {"input": arguments}}]))
        frames = [_frame("messageStart", role="assistant")]
        for index, (start, deltas) in enumerate(blocks):
            frames += [_frame("contentBlockStart", contentBlockIndex=index, start=start)] * bool(start)
            frames += [_frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas]
            frames.append(_frame("contentBlockStop", contentBlockIndex=index))
        frames += [_frame("messageStop", **stop), _frame("metadata", **metadata)]
        return "application/vnd.amazon.eventstream", b"".join(frames)


class BedrockInvoke(Anthropic):
    """Bedrock's InvokeModel API, which carries Anthropic's own protocol."""

    name = "bedrock:us.anthropic.claude-fable-5-1"
    env = Bedrock.env
    error = Bedrock.error

    def stream(self, events):
        chunks = (base64.b64encode(json.dumps(event).encode()).decode() for event in events)
        return "application/vnd.amazon.eventstream", b"".join(_frame("chunk", bytes=chunk) for chunk in chunks)


@cache
def _aws_session():
    """One for all tests, since each session reads AWS's service descriptions again."""
    import boto3

    return boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name="us-east-1")


def _aws_client(service, url):
    from botocore.config import Config

    return _aws_session().client(service, endpoint_url=url, config=Config(retries={"max_attempts": 0}))


def _frame(event, **fields):
    """One message of AWS's binary event stream: lengths, headers and payload, with two checksums."""
    names = {":event-type": event, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in names.items()
    )
    payload = json.dumps(fields).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))
