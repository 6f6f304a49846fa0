"""The providers that `provider:name` can choose, and the settings that each one's client reads.

scripts/run reads this file before anything is installed, so it imports only from the standard library.
"""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    """`client` is its LangChain class. Any one of `keys` will do, and the first is the usual one."""

    client: str
    package: str
    keys: tuple[str, ...] = ()
    address: str = ""
    also_needs: tuple[str, ...] = ()
    key_is_optional: bool = False  # The client can find credentials elsewhere, such as in a profile.


_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE")

OPENAI = Provider("ChatOpenAI", "langchain-openai", ("OPENAI_API_KEY",), "OPENAI_BASE_URL")

# By the names that LangChain's `init_chat_model` gives them.
PROVIDERS = {
    "anthropic": Provider(
        "ChatAnthropic", "langchain-anthropic", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), "ANTHROPIC_BASE_URL"
    ),
    "azure_openai": Provider(
        "AzureChatOpenAI",
        "langchain-openai",
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_FEDERATED_TOKEN_FILE"),
        "AZURE_OPENAI_ENDPOINT",
        also_needs=("AZURE_OPENAI_ENDPOINT", "OPENAI_API_VERSION"),
    ),
    "bedrock": Provider("ChatBedrock", "langchain-aws", _AWS_KEYS, "AWS_REGION", key_is_optional=True),
    "bedrock_converse": Provider("ChatBedrockConverse", "langchain-aws", _AWS_KEYS, "AWS_REGION", key_is_optional=True),
    "cohere": Provider("ChatCohere", "langchain-cohere", ("COHERE_API_KEY",)),
    "deepseek": Provider("ChatDeepSeek", "langchain-deepseek", ("DEEPSEEK_API_KEY",), "DEEPSEEK_API_BASE"),
    "fireworks": Provider("ChatFireworks", "langchain-fireworks", ("FIREWORKS_API_KEY",)),
    "google_genai": Provider(
        "ChatGoogleGenerativeAI",
        "langchain-google-genai",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
        "GOOGLE_GEMINI_BASE_URL",
    ),
    "google_vertexai": Provider(
        "ChatVertexAI", "langchain-google-vertexai", ("GOOGLE_APPLICATION_CREDENTIALS",), key_is_optional=True
    ),
    "groq": Provider("ChatGroq", "langchain-groq", ("GROQ_API_KEY",)),
    "mistralai": Provider("ChatMistralAI", "langchain-mistralai", ("MISTRAL_API_KEY",)),
    "ollama": Provider("ChatOllama", "langchain-ollama", ("OLLAMA_API_KEY",), "OLLAMA_HOST", key_is_optional=True),
    "openai": OPENAI,
    "openrouter": Provider("ChatOpenRouter", "langchain-openrouter", ("OPENROUTER_API_KEY",)),
    "perplexity": Provider("ChatPerplexity", "langchain-perplexity", ("PPLX_API_KEY",)),
    "together": Provider("ChatTogether", "langchain-together", ("TOGETHER_API_KEY",)),
    "xai": Provider("ChatXAI", "langchain-xai", ("XAI_API_KEY",)),
}
_BY_CLIENT = {provider.client: provider for provider in PROVIDERS.values()}

# With no model named, the first of these settings that is set chooses one. Ollama is asked which models it has.
DEFAULT_MODELS = {
    "OPENAI_BASE_URL": "gpt-5.4-mini",
    "OPENAI_API_KEY": "gpt-5.4-mini",
    "ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-5",
    "GOOGLE_API_KEY": "google_genai:gemini-3.8-flash",
    "GEMINI_API_KEY": "google_genai:gemini-3.8-flash",
    "OLLAMA_HOST": "ollama:",
}


def choose_name(given: str | None, setting: Callable[[str], str]) -> tuple[str, str | None]:
    """The name of the model to use. If the user named none and a setting chose it, that setting comes second."""
    if named := (given or "").strip() or setting("EARMARK_MODEL"):
        return named, None
    return next(((name, variable) for variable, name in DEFAULT_MODELS.items() if setting(variable)), ("local", None))


def class_names(client: object) -> list[str]:
    """Clients are known by the names of their classes, so that no provider's package is imported."""
    return [kind.__name__ for kind in type(client).__mro__]


def provider_of(client: object) -> Provider | None:
    return next((_BY_CLIENT[name] for name in class_names(client) if name in _BY_CLIENT), None)
