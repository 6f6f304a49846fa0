"""What LangChain's OpenAI clients leave undone for current GPT, DeepSeek and Gemini models.

The methods with a leading underscore are those that LangChain's own provider packages override. They are private all
the same, and tests/hosted/ fails if they change.
"""

import hashlib
import re
from typing import TYPE_CHECKING, Any, Self

from langchain_core.messages import AIMessage, BaseMessage

from earmark.models.chat.failures import refuses_cache_key, status_of, wants_responses_api
from earmark.models.chat.providers import class_names
from earmark.types import Json

if TYPE_CHECKING:
    from langchain_openai.chat_models.base import BaseChatOpenAI as _Client
else:
    _Client = object

_GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?:-|$)")
_RECENT = (5, 6)
_RANDOM_ID = re.compile(r"[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[\da-f]{4}-[\da-f]{12}")
_CORRECTIONS = 2  # What a server can correct in one call: the API, and the cache key.
_SIGNATURES = "thought_signatures"
# Google's value for a call that has no signature, because another model made it or an earlier release stored it.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

# What servers have answered in this process: whether a model there takes its tools on the Responses API.
_uses_responses: dict[tuple[object, ...], bool] = {}
_takes_no_cache_key: set[tuple[object, ...]] = set()


def mixins_for(client: Any) -> tuple[type, ...]:
    if "BaseChatOpenAI" not in class_names(client):
        return ()
    identity = f"{class_names(client)} {client.model_name} {client.openai_api_base}".lower()
    if "deepseek" in identity:
        return _ReturnsReasoning, _StoresNothing
    return _ReturnsSignatures if "gemini" in identity else _RecentGpt, _StoresNothing


def privacy_mixins(client: Any) -> tuple[type, ...]:
    return (_StandsAlone,) if "BaseChatOpenAI" in class_names(client) else ()


class _StoresNothing(_Client):
    """By default the Responses API keeps a request for 30 days, where forgetting cannot reach it."""

    def _get_request_payload(self, input_: Any, **options: Any) -> Json:
        given = self._default_params | options
        # The option goes in first, since it changes how earlier replies are written. `extra_body` would override it.
        if self._use_responses_api(given) and given.get("store") is None and not self._continues(given):
            options["store"] = False
        return super()._get_request_payload(input_, **options)

    def _continues(self, given: Json) -> bool:
        """Whether the application has the server keep the conversation, which needs each request stored."""
        return bool(self.use_previous_response_id or given.get("previous_response_id"))


class _StandsAlone(_StoresNothing):
    """For a request of Earmark's own, which has no tools and continues no conversation."""

    def _get_request_payload(self, input_: Any, **options: Any) -> Json:
        payload = super()._get_request_payload(input_, **options)
        payload.pop("parallel_tool_calls", None)  # OpenAI refuses it in a request with no tools.
        return payload

    def _continues(self, given: Json) -> bool:
        return False


class _RecentGpt(_Client):
    """From GPT-5.6, a model that reasons takes tools only on the Responses API, and its cache needs a key.

    A model's name says what to try first, and the server's answer decides: an Azure deployment can have any name,
    and a gateway may know neither that API nor the key.
    """

    def invoke(self, input: Any, config: Any = None, **options: Any) -> AIMessage:
        for _ in range(_CORRECTIONS):
            client = self._on_best_api(options)
            try:
                return super(_RecentGpt, client).invoke(input, config, **options)
            except Exception as error:
                if not self._corrects_after(error, switched=client is not self):
                    raise
        return super(_RecentGpt, self._on_best_api(options)).invoke(input, config, **options)

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> AIMessage:
        for _ in range(_CORRECTIONS):
            client = self._on_best_api(options)
            try:
                return await super(_RecentGpt, client).ainvoke(input, config, **options)
            except Exception as error:
                if not self._corrects_after(error, switched=client is not self):
                    raise
        return await super(_RecentGpt, self._on_best_api(options)).ainvoke(input, config, **options)

    def _get_request_payload(self, input_: Any, **options: Any) -> Json:
        payload = super()._get_request_payload(input_, **options)
        endpoint = self._endpoint()
        if (self._is_recent() or _uses_responses.get(endpoint)) and endpoint not in _takes_no_cache_key:
            payload.setdefault("prompt_cache_key", _cache_key(self._convert_input(input_).to_messages()))
        return payload

    def _is_recent(self) -> bool:
        version = _GPT.match(self.model_name or getattr(self, "deployment_name", None) or "")
        return bool(version and (int(version[1]), int(version[2] or 0)) >= _RECENT)

    def _on_best_api(self, options: Json) -> Self:
        reasons = options.get("reasoning_effort", self.reasoning_effort) != "none"
        expected = self._is_recent() and reasons and self.use_responses_api is None
        if not (options.get("tools") and _uses_responses.get(self._endpoint(), expected)):
            return self
        include = [*(self.include or ()), "reasoning.encrypted_content"]
        return self.model_copy(update={"use_responses_api": True, "include": include})

    def _corrects_after(self, error: Exception, *, switched: bool) -> bool:
        """Note what the error says of this server, and return whether another try would differ."""
        if refuses_cache_key(error):
            _takes_no_cache_key.add(self._endpoint())
            return True
        wrong_api = status_of(error) in (404, 405, 501) if switched else wants_responses_api(error)
        if wrong_api:
            _uses_responses[self._endpoint()] = not switched
        return wrong_api

    def _endpoint(self) -> tuple[object, ...]:
        return str(getattr(self.root_async_client, "base_url", "")), self.model_name, self.reasoning_effort


def _cache_key(messages: list[BaseMessage]) -> str:
    """The same for requests that extend each other, and different between threads, as a key takes 15 requests a minute.

    It comes from the window's first message: its id if that is random, or else its text, which the provider has anyway.
    A digest of a user's or thread's id could be undone by guessing.
    """
    first = next((each for each in messages if each.type != "system"), messages[0])
    source = str(first.id) if _RANDOM_ID.fullmatch(str(first.id)) else first.text
    return hashlib.sha256(source.encode(errors="replace")).hexdigest()[:32]


class _ReturnsExtras(_Client):
    """Keeps fields of a reply that Chat Completions does not define, and sends them back with that reply."""

    def _extras(self, reply: Json) -> Json:
        raise NotImplementedError

    def _restore(self, sent: Json, extras: Json) -> None:
        raise NotImplementedError

    def _create_chat_result(self, response: Any, generation_info: Any = None) -> Any:
        result = super()._create_chat_result(response, generation_info)
        choices = (response if isinstance(response, dict) else response.model_dump(warnings=False))["choices"]
        for generation, choice in zip(result.generations, choices, strict=False):
            generation.message.additional_kwargs |= self._extras(choice["message"])
        return result

    def _convert_chunk_to_generation_chunk(self, chunk: Any, *given: Any, **named: Any) -> Any:
        generation = super()._convert_chunk_to_generation_chunk(chunk, *given, **named)
        if generation and chunk.get("choices"):
            generation.message.additional_kwargs |= self._extras(chunk["choices"][0].get("delta") or {})
        return generation

    def _get_request_payload(self, input_: Any, **options: Any) -> Json:
        payload = super()._get_request_payload(input_, **options)
        messages: list[BaseMessage] = self._convert_input(input_).to_messages()
        for sent, message in zip(payload.get("messages", ()), messages, strict=False):
            if isinstance(message, AIMessage) and payload.get("tools"):
                self._restore(sent, message.additional_kwargs)
        return payload


class _ReturnsReasoning(_ReturnsExtras):
    """DeepSeek, when it is offered tools, wants `reasoning_content` on every earlier reply, even if it is empty."""

    def _extras(self, reply: Json) -> Json:
        return {"reasoning_content": reply["reasoning_content"]} if reply.get("reasoning_content") else {}

    def _restore(self, sent: Json, extras: Json) -> None:
        sent["reasoning_content"] = extras.get("reasoning_content") or ""


class _ReturnsSignatures(_ReturnsExtras):
    """Gemini signs the first tool call of each reply, and wants that signature back."""

    def _extras(self, reply: Json) -> Json:
        signed = {
            call["id"]: call["extra_content"] for call in reply.get("tool_calls") or () if "extra_content" in call
        }
        return {_SIGNATURES: signed} if signed else {}

    def _restore(self, sent: Json, extras: Json) -> None:
        for index, call in enumerate(sent.get("tool_calls", ())):
            if signature := extras.get(_SIGNATURES, {}).get(call["id"], None if index else _UNSIGNED):
                call["extra_content"] = signature
