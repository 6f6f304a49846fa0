"""What the steps of a turn share: the model, the instructions and the application's options."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import Runnable

from earmark.context import small_models
from earmark.context.budget import MIN_ROOM, Budget, check_fits
from earmark.context.layout import fixed_parts
from earmark.context.plan import checksum
from earmark.context.prompt import joined
from earmark.context.rendering import pins_section
from earmark.database import Database
from earmark.errors import UsageError
from earmark.models.chat.wrappers import client_of, is_small, without_tools
from earmark.nodes.limits import Limit
from earmark.nodes.state import State
from earmark.text.messages import text_of
from earmark.text.tokens import count_tools
from earmark.types import Json

MAX_TOOL_ROUNDS = 2000  # The default. Loops are stopped much sooner, so this only bounds what a turn can cost.
_RUN_INSTRUCTIONS = "earmark_instructions"  # A key that the steps see in their state, and that is never saved.


def with_instructions(state: State, text: str) -> State:
    return cast(State, {**state, _RUN_INSTRUCTIONS: text})


def run_instructions(state: State) -> list[str]:
    """What the application's function gave for this run, if it has one."""
    return [str(text)] if (text := state.get(_RUN_INSTRUCTIONS)) else []


@dataclass(frozen=True)
class Settings:
    """The arguments that `build_graph` and the middleware have in common."""

    budget: Budget
    summarizer: BaseChatModel | Literal["extractive"] | None
    summary_timeout: float
    recall: bool
    memory_tools: bool
    max_tool_rounds: int
    direct_tools: frozenset[str] = frozenset()  # Their results end the turn. A host agent sees to that itself.

    def __post_init__(self) -> None:
        if not isinstance(self.budget, Budget):
            raise UsageError("budget must be a Budget, such as Budget(tokens=8000)")
        if not (self.summarizer in (None, "extractive") or isinstance(self.summarizer, Runnable)):
            raise UsageError('summarizer must be a chat model or "extractive"')
        if self.max_tool_rounds < 1 or self.summary_timeout <= 0:
            raise UsageError("max_tool_rounds and summary_timeout must be above 0")


def warn_of_no_tools(model: object) -> None:
    client = client_of(model)
    name = getattr(client, "model_name", None) or getattr(client, "model", None) or type(client).__name__
    warnings.warn(f"{name} cannot call tools, so it gets none. Memory works without them.", stacklevel=3)


class Agent:
    def __init__(
        self,
        database: Database,
        model: BaseChatModel,
        with_tools: Runnable[Any, Any],
        schemas: Sequence[Json],
        instructions: str | SystemMessage,
        settings: Settings,
    ) -> None:
        """`with_tools` is `model` with the tools of `schemas` bound. A host agent gives its own system message."""
        if not isinstance(instructions, str | SystemMessage):
            raise UsageError(f"instructions must be text or a function, not {type(instructions).__name__}")
        self.database = database
        self.model = with_tools
        self.small = is_small(model)
        if self.small and isinstance(instructions, str):
            instructions = f"{instructions} {small_models.INSTRUCTION}".strip()
        self._system = SystemMessage(instructions) if isinstance(instructions, str) else instructions
        self._instructions = text_of(self._system)
        self.settings = settings
        self.has_tools = bool(schemas)
        self.tool_tokens = count_tools(schemas)
        tokens, fixed = settings.budget.tokens, self.fixed({})
        self.limit = Limit(database, model, tokens, sum(fixed.values()) + MIN_ROOM)
        check_fits(self.limit.ceiling, fixed)
        # A provider's cache, and its signatures on reasoning, hold only while all of these stay the same.
        self.setup = checksum([self.limit.model_key, self._instructions, schemas])

        own = settings.summarizer
        self.summarizer = own or model
        self.summary_limit = self.limit if own is None else Limit(database, own, self.limit.ceiling, 2 * MIN_ROOM)
        self.no_summary_until = 0.0  # On the monotonic clock. A summarizer that timed out is left alone until then.

    def drop_tools(self, *, quietly: bool = False) -> None:
        """Go on without tools, once the model has refused them."""
        if self.has_tools and not quietly:
            warn_of_no_tools(self.model)
        self.model, self.settings = without_tools(self.model), replace(self.settings, memory_tools=False)
        self.setup = checksum([self.limit.model_key, self._instructions, []])
        self.has_tools, self.tool_tokens = False, 0

    def fixed(self, state: State) -> dict[str, int]:
        """The sizes of what every request must carry whole."""
        texts = [self._instructions, *run_instructions(state), *state.get("system", ())]
        return fixed_parts(texts, self.tool_tokens, state.get("pins", ()))

    def system_message(self, state: State, pins: Sequence[str]) -> list[BaseMessage]:
        """Instructions, system messages from the input, and the application's pins. A host's cache marks stay."""
        content = self._system.content
        texts = [*filter(None, [*run_instructions(state), *state.get("system", ()), pins_section(pins)])]
        if texts and isinstance(content, str):
            content = joined([content, *texts])
        elif texts:
            content = [*content, {"type": "text", "text": joined(texts)}]
        return [self._system.model_copy(update={"content": content})] if content else []
