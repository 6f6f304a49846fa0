"""A model on a server: through its provider's own client, or through any OpenAI-compatible address."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI
from openai import Timeout
from pydantic import SecretStr

from earmark.environment import setting
from earmark.errors import ModelError, UsageError
from earmark.models.chat.failures import detail_of
from earmark.models.chat.providers import OPENAI, PROVIDERS, Provider

# The long wait is for each piece of a reply: a server on a CPU may read a prompt for minutes.
_HOSTED_WAIT = 120.0
_CUSTOM_WAIT = 300.0
_CONNECT_WAIT = 10.0
_RETRIES = 2

_WITH_TIMEOUT = {"timeout": _HOSTED_WAIT, "max_retries": _RETRIES}
_LIKE_OPENAI = _WITH_TIMEOUT | {"stream_usage": True, "stream_chunk_timeout": _HOSTED_WAIT}
# Several clients would wait for ever, or report no usage when they stream. One that is not listed keeps its defaults.
_OPTIONS: dict[str, dict[str, Any]] = {
    "anthropic": _WITH_TIMEOUT,
    "azure_openai": _LIKE_OPENAI,
    "bedrock": _WITH_TIMEOUT | {"timeout": int(_HOSTED_WAIT)},
    "bedrock_converse": _WITH_TIMEOUT | {"timeout": int(_HOSTED_WAIT)},
    "deepseek": _LIKE_OPENAI,
    "google_genai": _WITH_TIMEOUT | {"max_retries": _RETRIES + 1},  # It counts the first try.
    "ollama": {"client_kwargs": {"timeout": _CUSTOM_WAIT}},
}


def connect_to_provider(full_name: str) -> BaseChatModel:
    """`full_name` is `provider:model`. A missing package or setting is named before any connection is made."""
    prefix, _, name = full_name.partition(":")
    prefix, name = prefix.lower(), name.strip()
    provider = PROVIDERS[prefix]
    if not name:
        raise UsageError(f"{full_name!r} names no model: write {prefix}:NAME")
    if provider is OPENAI and (url := setting(OPENAI.address)):
        return connect(name, key=setting(OPENAI.keys[0]), url=url, has_responses_api=True)
    _check_ready(full_name, provider)
    if provider is OPENAI:
        return connect(name, key=setting(OPENAI.keys[0]), url="")
    from langchain.chat_models import init_chat_model

    options = _OPTIONS.get(prefix, {})
    if not provider.key_is_optional and (key := setting(provider.keys[0])):
        options = options | {"api_key": key}  # The client would keep a pasted key's spaces or newline.
    try:
        chat: BaseChatModel = init_chat_model(name, model_provider=prefix, **options)
    except Exception as error:
        settings = " and ".join(filter(None, [provider.keys[0], provider.address]))
        raise UsageError(f"Cannot set up {full_name!r} ({detail_of(error)}): check {settings}.") from error
    return chat


def newest_on_ollama(advice: str) -> str:
    """The chat model that OLLAMA_HOST got last, and one that takes tools if it has any. `advice` ends an error."""
    _check_ready("ollama:NAME", PROVIDERS["ollama"])
    try:
        from ollama import Client  # The import reads OLLAMA_HOST, and fails on a bad one.

        with Client(timeout=_CONNECT_WAIT) as client:
            # It lists the newest first. A cloud model would send the conversation on to another host.
            names = [each.model for each in client.list().models if each.model and not each.model.endswith("cloud")]
            abilities = {name: client.show(name).capabilities or () for name in names}
    except Exception as error:
        raise ModelError(f"Cannot list the models at OLLAMA_HOST ({detail_of(error)}). {advice}") from error
    if not (able := [name for wanted in ("tools", "completion") for name in names if wanted in abilities[name]]):
        raise UsageError(f"The Ollama at OLLAMA_HOST has no chat model of its own: pull one. {advice}")
    return str(able[0])


def _check_ready(full_name: str, provider: Provider) -> None:
    packages = [] if provider is OPENAI else ["langchain", provider.package]
    if absent := " ".join(package for package in packages if not find_spec(package.replace("-", "_"))):
        raise UsageError(f"The model {full_name!r} needs its provider's client: run pip install {absent}")
    has_key = provider.key_is_optional or any(map(setting, provider.keys))
    needed = provider.also_needs if has_key else (provider.keys[0], *provider.also_needs)
    if unset := [variable for variable in needed if not setting(variable)]:
        raise UsageError(f"The model {full_name!r} needs {' and '.join(unset)}: set that, or put it in .env")
    _check_key(provider.keys[0], setting(provider.keys[0]))


def _check_key(variable: str, key: str) -> None:
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{variable} holds a character that no key has: copy the key again.")


def connect(name: str, *, key: str, url: str, has_responses_api: bool = False) -> ChatOpenAI:
    """`url` is empty for OpenAI itself; any other server may need no `key`."""
    _check_key("OPENAI_API_KEY", key)
    host = _host(url) if url else "api.openai.com"
    custom = host != "api.openai.com"
    wait = _CUSTOM_WAIT if custom else _HOSTED_WAIT
    return ChatOpenAI(
        model=name,
        api_key=SecretStr(key or "none"),
        # Always explicit, because the client takes an empty OPENAI_BASE_URL for an address.
        base_url=url or f"https://{host}/v1",
        timeout=Timeout(wait, connect=_CONNECT_WAIT),
        stream_chunk_timeout=wait,
        max_retries=_RETRIES,
        stream_usage=True,
        # Some model names would select the Responses API, which few other servers have.
        use_responses_api=False if custom and not has_responses_api else None,
    )


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.hostname
    except ValueError:
        pass
    raise UsageError("OPENAI_BASE_URL is not an http(s) address: write it like http://localhost:11434/v1")
