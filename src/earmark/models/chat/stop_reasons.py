"""Whether a reply ended before it was complete, as each provider reports it."""

from typing import Literal

from langchain_core.messages import AIMessage, BaseMessage

from earmark.context.pairing import UNPARSED
from earmark.text.messages import calls_of, dumps, text_of, without_reasoning
from earmark.types import Json

Ending = Literal["cut short", "filtered", "refused"]

_REASONS: dict[str, Ending] = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"), "cut short"),
    **dict.fromkeys(("content_filter", "content_filtered", "guardrail_intervened", "safety", "recitation"), "filtered"),
    **dict.fromkeys(("blocklist", "prohibited_content", "spii"), "filtered"),
    "refusal": "refused",
}
# LangChain's clients translate their provider's reason into the last key. Older ones, and Ollama's, do not.
_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "normalized_finish_reason")


def ending_of(reply: BaseMessage) -> Ending | None:
    metadata = reply.response_metadata
    if (metadata.get("prompt_feedback") or {}).get("block_reason"):  # Gemini did not even begin.
        return "filtered"
    reasons = [*map(metadata.get, _KEYS), (metadata.get("incomplete_details") or {}).get("reason")]
    stated = next(filter(None, (_REASONS.get(str(reason).lower()) for reason in reasons)), None)
    return stated or ("refused" if _refusal(reply) else None)


def filtered_reply() -> AIMessage:
    return AIMessage("", response_metadata={"finish_reason": "content_filter"})


def made_safe(reply: BaseMessage) -> BaseMessage:
    """The reply in a form that is safe to act on, and to send back.

    A tool call that ended early must not run: a streaming client completes its JSON, so it would run with half of its
    arguments. Reasoning with nothing after it is dropped, since OpenAI refuses to take that back.
    """
    if calls := calls_of(reply):
        if not ending_of(reply) or UNPARSED in calls[-1]["args"]:
            return reply
        unfinished = calls[-1] | {"args": {UNPARSED: dumps(calls[-1]["args"])}}
        return reply.model_copy(update={"tool_calls": [*calls[:-1], unfinished]})
    if text_of(reply):
        return reply
    refusal = _refusal(reply)
    return reply.model_copy(update={"content": refusal}) if refusal else without_reasoning(reply)


def _refusal(reply: BaseMessage) -> str:
    """The model's own words for it, which OpenAI gives apart from the reply's text."""
    content = [] if isinstance(reply.content, str) else reply.content
    blocks: list[Json] = [each for each in content if isinstance(each, dict) and each.get("type") == "refusal"]
    return str(reply.additional_kwargs.get("refusal") or "".join(block.get("refusal") or "" for block in blocks))
