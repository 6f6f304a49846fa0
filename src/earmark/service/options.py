"""Checks an application's options and makes an Assistant of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from earmark.core.budget import MIN_ROOM, Budget, check_fits
from earmark.core.errors import UsageError
from earmark.core.layout import fixed_parts
from earmark.core.records import Json
from earmark.core.tokens import count_tools
from earmark.service.assistant import Assistant
from earmark.service.limits import Limit
from earmark.service.services import Services
from earmark.service.summaries import Summarizer


@dataclass(frozen=True)
class Options:
    """What `build_graph` and the middleware have in common."""

    budget: Budget
    summarizer: BaseChatModel | Literal["extractive"] | None
    summary_timeout: float
    recall: bool
    memory_tools: bool
    max_tool_rounds: int

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Budget):
            raise UsageError("budget must be a Budget, such as Budget(tokens=8000)")
        if not (self.summarizer in (None, "extractive") or isinstance(self.summarizer, Runnable)):
            raise UsageError('summarizer must be a chat model or "extractive"')
        if self.max_tool_rounds < 1 or self.summary_timeout <= 0:
            raise UsageError("max_tool_rounds and summary_timeout must be above 0")


def make_assistant(
    services: Services,
    model: BaseChatModel,
    bound: Runnable[Any, Any],
    schemas: Sequence[Json],
    instructions: str,
    options: Options,
) -> Assistant:
    """`bound` is `model` with the tools of `schemas` bound."""
    if not isinstance(instructions, str):
        raise UsageError(f"instructions must be text, not {type(instructions).__name__}")
    budget, summarizer = options.budget, options.summarizer
    tool_tokens = count_tools(schemas)
    fixed = fixed_parts([instructions], tool_tokens, [])
    floor = sum(fixed.values()) + MIN_ROOM
    limit = Limit(services, model, budget.tokens, floor)
    check_fits(limit.ceiling, fixed)
    summary_limit = limit if summarizer is None else Limit(services, summarizer, budget.tokens, 2 * MIN_ROOM)
    folder = Summarizer(services, summarizer or model, summary_limit, options.summary_timeout)
    return Assistant(
        services,
        bound,
        instructions,
        tool_tokens,
        budget,
        limit,
        folder,
        options.recall,
        options.memory_tools,
        options.max_tool_rounds,
    )
