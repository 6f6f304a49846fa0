"""Reads a failed model call: did the request overflow the window, and what should the user do?

Errors are read by their shape (status, code, class name, wording), so no provider's SDK is imported.
"""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from langchain_core import exceptions

from earmark.errors import EarmarkError
from earmark.models.chat.providers import OPENAI, Provider, provider_of

_MAX_READ = 4000  # Some servers echo the whole prompt in their error.
_MAX_SHOWN = 200
_MAX_CAUSES = 8

_OVERFLOW_CODE = re.compile(r"context_?(?:length|window|size)_?exceeded|exceed_context", re.IGNORECASE)
# Each server words an overflow its own way. But one sentence always names the input, a size, and too much of it.
_SIGNS_OF_OVERFLOW = [
    re.compile(rf"\b(?:{words})", re.IGNORECASE)
    for words in (
        r"(?:context|prompts?|inputs?|messages|conversation|token limit|too many tokens)\b",
        r"(?:tokens?|length|long|longer|window|context (?:size|limit))\b",
        r"exceed|overflow|too (?:long|large|many)|(?:longer|greater|larger|more) than|reduce|shorten|max(?:imum)?\b"
        r"|(?:is|of) only|(?:must|should) (?:be|have) (?:<|\[|less|fewer|at most)",
    )
]
_SENTENCE_END = re.compile(r"""[.!?]\s|['"], ['"]""")  # Or the end of a field of the error's body.
# No shorter conversation would cure one field, such as `messages[3].name`, or the length asked of the reply.
_OTHER_LIMIT = re.compile(r"\w(?:\[\d+\]|\.\d+)\.[a-z]|string too long|^(?!.*(?:context|\+)).*output tokens", re.I)
_STATED_LIMIT = re.compile(
    r"(?:maximum (?:context|prompt|model) length (?:is|of)"  # OpenAI, vLLM
    r"|context (?:size|length|window)(?: is| of)?(?: only)?|n_ctx['\"]?[:=]"  # llama.cpp
    r"|(?:limit|input length) of|token limit:|must be <=|should be \[\d,"  # OpenAI, Kimi, TGI, DashScope
    r"|tokens >|\d \+ \d+ >"  # Anthropic
    r"|tokens allowed"  # Gemini
    r") ?\(?(\d[\d,]{1,11})",
    re.IGNORECASE,
)
# One request that is over a whole minute's allowance: waiting cannot help.
_OVER_ALLOWANCE = re.compile(
    r"request too large.{0,300}?tokens per min(?:.{0,30}?limit:? (\d[\d,]{1,11}))?", re.IGNORECASE
)
_NO_TOOLS = re.compile(
    r"(?:does not|doesn't) support (?:tools|tool use|tool calling|function calling)(?! in)"  # Ollama, Bedrock
    r"|(?:tools?|tool use|tool calling|function calling)\W{0,2} (?:is|are) not (?:supported|enabled)"  # Groq, Gemini
    r"|tools param requires --jinja|requires --enable-auto-tool-choice"  # llama.cpp, vLLM
    r"|no endpoints found that support tool use",  # OpenRouter
    re.IGNORECASE,
)
_RESPONSES_ONLY = re.compile(r"use /v1/responses|only supported in v1/responses", re.IGNORECASE)
# Gemini says this with a 400, and Bedrock with a 403.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|API key expired|UnrecognizedClientException|ExpiredToken")
_FILTERED = re.compile(r"content_filter|content filter|content management policy")  # Azure
_RATE_LIMIT = re.compile(r"rate.?limit|per min|\bTPM\b|quota", re.IGNORECASE)
_SECRET = re.compile(
    r"(?:\b(?:sk|gsk|hf|xai)[-_]|\bAIza|\bBearer |(?<=://)[^/\s]+@|(?:key|token)(?: provided)?['\"]?[:=] ?)[^\s,]*"
    r"|(?<=key )['\"`][^\s,]+|\b(?=[\w-]*\d)[\w-]{32,}",
    re.IGNORECASE,
)
_STATUS_OF_CLASS = {
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelRateLimitError: 429,
    exceptions.ModelAPIError: 500,
}


def overflow_limit(error: BaseException) -> int | None:
    """The window that a context overflow states, 0 if it states none, or None for any other error."""
    chain = list(_causes(error))
    text = _wording(chain)
    if too_large := _OVER_ALLOWANCE.search(text):
        return int((too_large[1] or "0").replace(",", ""))
    classified = any(isinstance(link, exceptions.ContextOverflowError) for link in chain)
    worded = _OVERFLOW_CODE.search(text) or any(map(_tells_of_overflow, _SENTENCE_END.split(text)))
    status = _status(chain)
    if status == 429 or not (classified or ((worded or status == 413) and not _RATE_LIMIT.search(text))):
        return None
    stated = _STATED_LIMIT.search(text)
    return int(stated[1].replace(",", "")) if stated else 0


def _tells_of_overflow(sentence: str) -> bool:
    return all(sign.search(sentence) for sign in _SIGNS_OF_OVERFLOW) and not _OTHER_LIMIT.search(sentence)


def is_over_in_bytes(error: BaseException) -> bool:
    """An overflow of a proxy's or provider's limit on bytes. An attachment can cause one at any count of tokens."""
    chain = list(_causes(error))
    return _status(chain) == 413 and overflow_limit(error) == 0 and "token" not in _wording(chain).lower()


def is_rejection(error: BaseException) -> bool:
    """Whether the provider objects to something in the request other than its count of tokens."""
    return is_over_in_bytes(error) or (status_of(error) in (400, 415, 422) and overflow_limit(error) is None)


def refuses_cache_key(error: BaseException) -> bool:
    return status_of(error) in (400, 422) and "prompt_cache_key" in _wording([error])


def refuses_tools(error: BaseException) -> bool:
    """Whether the model cannot call tools at all."""
    if isinstance(error, NotImplementedError) and not error.args:  # The class has no `bind_tools` of its own.
        return True
    return status_of(error) is not None and bool(_NO_TOOLS.search(detail_of(error)))


def wants_responses_api(error: BaseException) -> bool:
    return status_of(error) in (400, 404) and bool(_RESPONSES_ONLY.search(_wording([error])))


def is_filtered_reply(error: BaseException) -> bool:
    """Azure's client raises when a filter stopped the reply, where the others return what there is of it."""
    return status_of(error) is None and bool(_FILTERED.search(str(error)))


def status_of(error: BaseException) -> int | None:
    return _status(list(_causes(error)))


def describe_failure(error: BaseException, client: object = None) -> str:
    """One line with the cause and the fix, in the settings of `client`'s provider. It never holds a key."""
    if isinstance(error, EarmarkError):
        return _printable(str(error))
    chain = list(_causes(error))
    status = _status(chain)
    server = _server(chain)
    classes = " ".join(kind.__name__ for link in chain for kind in type(link).__mro__)
    detail, wording = detail_of(error), _wording(chain)
    key, address = _settings(OPENAI if client is None else provider_of(client))

    if is_over_in_bytes(error):
        return f"{server} takes no request of this many bytes (413): send a smaller attachment, or lower the budget."
    if (limit := overflow_limit(error)) is not None:
        if _OVER_ALLOWANCE.search(wording):
            allowed = f"the {limit:,} tokens" if limit else "the tokens"
            return f"The request is larger than {allowed} that this account may send in a minute: lower the budget."
        window = f" of {limit:,} tokens" if limit else ""
        return f"The request is larger than the model's window{window}: lower the budget."
    # A refusal often quotes the key in a form that no pattern knows, so its words are not repeated.
    if status == 401 or (status and _BAD_KEY.search(wording)):
        return f"{server} refused the API key ({status}): check {key}."
    if "NoCredentials" in classes:
        return f"The model's client found no credentials: set {key}."
    if status == 403:
        return f"{server} denied access (403): check that {key} may use this model."
    if status == 404:
        return f"{server} knows no such model or path (404: {detail}): check EARMARK_MODEL and {address}."
    if status == 400 and _FILTERED.search(wording):
        return f"{server} filtered the request (400): undo the message that set its content filter off, or reword it."
    if status == 429 and "insufficient_quota" in wording:
        return f"{server} says the account's quota is used up (429): check its billing."
    if status == 429 or (status == 413 and _RATE_LIMIT.search(detail)):
        return f"{server} is limiting the rate of requests ({status}): wait and try again, or lower the budget."
    if status == 408 or (status is None and "Timeout" in classes):
        return f"{server} timed out: try again, or use a faster model or a smaller budget."
    if status is not None and status >= 500:
        return f"{server} failed ({status}: {detail}): try again, or see its log or status page."
    if re.search("IncompleteStream|RemoteProtocolError|ReadError", classes):
        return f"{server} dropped the connection before the reply ended: try again."
    if "Connect" in classes:
        return f"{server} cannot be reached: check that it is running, and check {address} and the network."
    return f"The model call failed ({status or type(error).__name__}: {detail}): try again, or check the settings."


def _settings(provider: Provider | None) -> tuple[str, str]:
    """What to call the key and the address."""
    return provider.keys[0] if provider else "the API key", (provider and provider.address) or "the server's address"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    # Only explicit causes: an error raised while handling an overflow is not itself one.
    for _ in range(_MAX_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__


def _wording(chain: list[BaseException]) -> str:
    return " ".join(str(part)[:_MAX_READ] for link in chain for part in (link, getattr(link, "body", "")))


def _status(chain: list[BaseException]) -> int | None:
    for link in chain:
        response = getattr(link, "response", None)
        from_aws = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
        stated = getattr(link, "status_code", None), getattr(response, "status_code", None), getattr(link, "code", None)
        for value in (*stated, from_aws):
            if isinstance(value, int) and 400 <= value < 600:
                return value
    return next((status for kind, status in _STATUS_OF_CLASS.items() if isinstance(chain[0], kind)), None)


def _server(chain: list[BaseException]) -> str:
    for link in chain:
        # Not getattr: httpx's `request` is a property that raises when there is none.
        request = vars(link).get("request") or vars(link).get("_request")
        if host := urlsplit(str(getattr(request, "url", ""))).netloc.rpartition("@")[2]:
            return f"The model server at {host}"
    return "The model server"


def detail_of(error: BaseException) -> str:
    """The server's own words: short, printable and without keys."""
    # Google's SDK has the body as `details`, and its LangChain client wraps that error in another.
    bodies = (getattr(link, name, None) for link in _causes(error) for name in ("body", "details"))
    body = next(filter(None, bodies), None)
    if isinstance(body, list):  # Gemini's, on its OpenAI-compatible address.
        body = body[0]
    if isinstance(body, Mapping):
        body = body.get("error", body)
    if isinstance(body, Mapping):
        body = body.get("message")
    text = _SECRET.sub("[hidden]", _printable((body if isinstance(body, str) else str(error))[:_MAX_READ]))
    return text[:_MAX_SHOWN] + "…" if len(text) > _MAX_SHOWN else text.rstrip(".") or "no details"


def _printable(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())
