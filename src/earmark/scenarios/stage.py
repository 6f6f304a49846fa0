"""What a scenario runs on: a model, a temporary database, a clock that it can move, and a sheet to write on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph

from earmark import Budget, Memory, UserMemory, build_graph
from earmark.models.chat.choose import ChosenModel
from earmark.scenarios.reading import Reading, read
from earmark.scenarios.sheet import Sheet
from earmark.text.messages import text_of
from earmark.types import Json, Scope

_TOPICS = ("the garden", "a film", "the train ride", "lunch", "a podcast", "the weather", "a long walk")


def small_talk(turn: int) -> str:
    return f"By the way, {_TOPICS[turn % len(_TOPICS)]} was pleasant today."


@dataclass
class Clock:
    time: datetime = datetime(2026, 8, 24, 9, tzinfo=UTC)

    def __call__(self) -> datetime:
        return self.time


@dataclass(frozen=True)
class Exchange:
    """One turn. `seen` is its first request, as the model got it; `tokens` is the size of all its requests."""

    seen: Reading
    reply: str
    state: Json
    tools: list[str]
    tokens: int

    def preference(self, key: str) -> tuple[object, str]:
        resolved = self.state["preferences"].get(key, {})
        return resolved.get("value"), resolved.get("source", "default")

    def says(self, *texts: str) -> bool:
        """A real model may add thousands separators or bold type."""
        plain = self.reply.casefold().replace(",", "").replace("*", "")
        return all(text.casefold() in plain for text in texts)

    @property
    def reached(self) -> str:
        parts = [name for name in self.seen.parts if name not in ("notes", "window")]
        return ", ".join([*parts, f"{len(self.seen.window)} earlier messages"])


class _Requests(BaseCallbackHandler):
    def __init__(self) -> None:
        self.sent: list[list[BaseMessage]] = []

    def on_chat_model_start(self, serialized: Json, messages: list[list[BaseMessage]], **kwargs: Any) -> None:
        if kwargs["metadata"].get("langgraph_node") == "model":
            self.sent += messages


@dataclass
class Dialogue:
    graph: CompiledStateGraph[Any, Any, Any, Any]
    user: UserMemory
    scope: Scope
    sheet: Sheet
    thread_id: str = field(default_factory=lambda: str(uuid4()))
    learn: bool = True

    def _config(self) -> RunnableConfig:
        options = {"thread_id": self.thread_id, "user_id": self.user.id, "scope": self.scope, "learn": self.learn}
        return {"configurable": options}

    def say(self, text: str) -> Exchange:
        self.sheet.count_turn()
        requests = _Requests()
        state = self.graph.invoke({"messages": [("user", text)]}, {**self._config(), "callbacks": [requests]})
        messages = state["messages"]
        asked = max(index for index, message in enumerate(messages) if isinstance(message, HumanMessage))
        tools = [str(message.name) for message in messages[asked:] if isinstance(message, ToolMessage)]
        return Exchange(read(requests.sent[0]), text_of(messages[-1]), state, tools, sum(state["receipt"]["requests"]))

    def update(self, values: Json) -> None:
        self.graph.update_state(self._config(), values)

    def new_thread(self) -> None:
        self.thread_id = str(uuid4())


@dataclass(frozen=True)
class Stage:
    model: ChosenModel
    stand_in: bool
    memory: Memory
    database: Path
    clock: Clock
    sheet: Sheet

    def conversation(
        self,
        instructions: str,
        *,
        scope: Scope = "user",
        budget: Budget | None = None,
        tools: Sequence[BaseTool] = (),
        memory_tools: bool = False,
        recall: bool = True,
    ) -> Dialogue:
        """Each has a user of its own, so that no variant learns from another."""
        small = self.model.small
        graph = build_graph(
            self.model.chat,
            self.memory,
            instructions=instructions,
            budget=budget,
            tools=() if small else tools,
            memory_tools=memory_tools and not small,
            recall=recall,
            summarizer="extractive" if small or self.stand_in else None,
        )
        return Dialogue(graph, self.memory.user(str(uuid4())), scope, self.sheet)

    def check(self, outcome: str, holds: object, *, needs_tools: bool = False) -> None:
        self.sheet.outcome(outcome, None if needs_tools and self.model.small else bool(holds))
