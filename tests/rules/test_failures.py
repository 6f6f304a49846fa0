import httpx2
import openai
import pytest
from langchain_core import exceptions

from earmark.errors import ModelError
from earmark.models.chat.failures import describe_failure, overflow_limit, refuses_tools

REQUEST = httpx2.Request("POST", "https://me:hunter2@models.example/v1/chat/completions")


def refusal(status, message, **fields):
    response = httpx2.Response(status, request=REQUEST)
    return openai.APIStatusError(message, response=response, body={"message": message, **fields})


@pytest.mark.parametrize(
    ("message", "limit"),
    [
        ("This model's maximum context length is 128000 tokens. However, your messages resulted in 130204.", 128000),
        ("Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300000.", 272000),
        ("Your input exceeds the context window of this model.", 0),
        ("request (9009 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192),
        ("Context size has been exceeded.", 0),
        ("the input length exceeds the context length", 0),
        ("prompt too long; exceeded max context length by 412 tokens", 0),
        ("The decoder prompt (length 5000) is longer than the maximum model length of 4096.", 4096),
        ("You passed 5000 input tokens. However, the model's context length is only 4096 tokens.", 4096),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8192),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200000),
        ("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000", 200000),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1048576),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 0),
        ("invalid params, context window exceeds limit", 0),
        ("Prompt has 32769 tokens, but the configured context size is 32768 tokens; shorten it", 32768),
        ("Input validation error: `inputs` must have less than 4096 tokens. Given: 5000", 0),
        ("Your request exceeded model token limit: 262144", 262144),
        ("Range of input length should be [1, 30720]", 30720),
    ],
)
def test_an_overflow_gives_the_stated_window(message, limit):
    assert overflow_limit(refusal(400, message)) == overflow_limit(ValueError(message)) == limit


@pytest.mark.parametrize(
    ("status", "message", "limit"),
    [
        (
            429,
            "Request too large for gpt-5.6 in organization x on tokens per min (TPM): Limit 30000, Requested 9",
            30000,
        ),
        (413, "Request too large for model `llama` on tokens per minute (TPM): Limit 6000, Requested 9000.", 6000),
        (429, "Request too large on input tokens per minute.", 0),
    ],
)
def test_a_request_over_a_minutes_allowance_must_shrink_and_not_wait(status, message, limit):
    assert overflow_limit(refusal(status, message)) == limit
    assert describe_failure(refusal(status, message)).endswith("may send in a minute: lower the budget.")


@pytest.mark.parametrize(
    ("message", "refuses"),
    [
        ("library/gemma3:4b does not support tools", True),
        ("This model doesn't support tool use.", True),
        ("`tool calling` is not supported with this model", True),
        ("Function calling is not enabled for models/gemma-3-27b-it", True),
        ("tools param requires --jinja flag", True),
        ('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', True),
        ("Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions.", False),
        ("This model doesn't support tool use in streaming mode.", False),
        ("Invalid schema for function 'fare'", False),
    ],
)
def test_a_model_without_tools_is_told_from_a_bad_tool(message, refuses):
    assert refuses_tools(refusal(400, message)) is refuses


def test_an_overflow_is_known_by_its_code_class_or_cause():
    assert overflow_limit(refusal(400, "Too big", code="context_length_exceeded")) == 0
    assert overflow_limit(refusal(400, "Too big", type="exceed_context_size_error", n_ctx=2048)) == 2048
    wrapper = RuntimeError("The step failed")
    wrapper.__cause__ = exceptions.ContextOverflowError("No room")
    assert overflow_limit(wrapper) == 0


@pytest.mark.parametrize(
    "error",
    [
        refusal(429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 4500."),
        refusal(429, "Input tokens exceed your limit for this minute"),
        ValueError("Input tokens exceed your rate limit of 30000 per minute"),
        refusal(400, "max_tokens is too large: 90000"),
        refusal(400, "max_tokens: 90000 > 64000, the maximum number of output tokens", param="messages"),
        refusal(400, "max_tokens: Input should be less than or equal to 8192"),
        refusal(400, "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64."),
        refusal(400, "messages.1.content.0.image.source: image length exceeds 5 MB maximum"),
        refusal(400, "Invalid 'messages': empty array. Expected an array with minimum length 1."),
        refusal(413, "Rate limit reached for requests"),
        TimeoutError("context deadline exceeded"),
    ],
)
def test_other_errors_are_no_overflow(error):
    assert overflow_limit(error) is None


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (refusal(401, "No"), "check OPENAI_API_KEY"),
        (exceptions.ModelAuthenticationError("No"), "check OPENAI_API_KEY"),
        (refusal(403, "No"), "may use this model"),
        (refusal(404, "model 'lama' not found"), "'lama' not found): check EARMARK_MODEL"),
        (refusal(429, "Slow down"), "wait and try again"),
        (refusal(429, "You exceeded your current quota", code="insufficient_quota"), "billing"),
        (refusal(503, "Loading model"), "503: Loading model"),
        (refusal(400, "prompt is too long: 9000 tokens > 8000 maximum"), "window of 8,000 tokens"),
        (openai.APITimeoutError(REQUEST), "models.example timed out"),
        (TimeoutError(), "timed out"),
        (openai.APIConnectionError(request=REQUEST), "models.example cannot be reached"),
        (httpx2.RemoteProtocolError("peer closed connection"), "dropped the connection"),
        (RuntimeError(), "RuntimeError: no details"),
        (ModelError("Already clear: do this."), "Already clear: do this."),
    ],
)
def test_a_failure_names_its_cause_and_fix(error, expected):
    assert expected in describe_failure(error)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
@pytest.mark.parametrize(
    "leak",
    [
        "sk-proj-hunter2",
        "Bearer hunter2",
        "https://me:hunter2@host/v1",
        "/v1?key=hunter2",
        "Incorrect API key provided: hunter2",
        "Invalid API key 'hunter2'",
        "hunter2" * 6,
    ],
)
def test_a_key_is_never_shown(status, leak):
    assert "hunter2" not in describe_failure(refusal(status, f"Refused {leak} today"))


def test_a_servers_page_becomes_one_short_printable_line():
    line = describe_failure(refusal(502, "<html>\n\x1b[2J" + "Bad gateway\r\n" * 10_000))
    assert line.isprintable()
    assert len(line) < 350
