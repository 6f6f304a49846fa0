"""The graph that the chat, the server and Studio run, fitted to the chosen model."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph

from earmark.context.budget import Budget, ceiling
from earmark.graph.build import build_graph
from earmark.memory import Memory
from earmark.models.chat.choose import ChosenModel
from earmark.models.chat.providers import PROVIDERS, provider_of

_REPLY_ROOM = 4096


def graph_for(
    chosen: ChosenModel,
    memory: Memory,
    *,
    tools: Sequence[BaseTool | Callable[..., Any]],
    budget_tokens: int | None = None,
    user: str | None = None,
    **options: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A small model only words replies: it gets no tools, its own small budget and an extractive summary.

    `options` go to `build_graph`.
    """
    if chosen.small and tools:
        warnings.warn(f"{chosen.label} is too small to use tools, so it gets none: choose a larger model", stacklevel=2)
    tokens = chosen.budget_tokens if budget_tokens is None else budget_tokens
    budget, chat = Budget(tokens), chosen.chat
    if provider_of(chat) is PROVIDERS["ollama"]:
        # Ollama's window can default to 4,096 tokens, and it cuts a longer prompt without an error.
        budget = Budget(tokens := ceiling(tokens, None))
        chat = chat.model_copy(update={"num_ctx": tokens + _REPLY_ROOM})
    return build_graph(
        chat,
        memory,
        tools=() if chosen.small else tools,
        budget=budget,
        summarizer="extractive" if chosen.small else None,
        memory_tools=not chosen.small,
        default_user=user,
        **options,
    )
