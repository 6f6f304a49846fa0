"""Answers a request: as a turn of the agent, or, if nothing may be kept, straight from the model."""

import json
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

from langchain_core.messages import AIMessageChunk, BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import interrupt

from earmark.context.budget import ceiling
from earmark.context.pairing import UNPARSED
from earmark.errors import ModelError, UsageError
from earmark.graph.configured import graph_for
from earmark.history import returning
from earmark.memory import Memory, database_of
from earmark.models.chat.adapting import for_one_call
from earmark.models.chat.choose import ChosenModel
from earmark.models.chat.failures import describe_failure
from earmark.models.chat.stop_reasons import ending_of
from earmark.models.chat.wrappers import with_tools
from earmark.stores.server import sent
from earmark.text.inputs import checked_value
from earmark.text.messages import calls_of, dumps, text_of
from earmark.text.tokens import count_text, count_tools
from earmark.types import Json
from earmark.user import UserMemory, owner_of
from earmark.web.api.shapes import Message
from earmark.web.completions.asked import ChatRequest, as_stored
from earmark.web.completions.fingerprints import Fingerprints, secret_of
from earmark.web.completions.resent import History, is_blanked, stored_copy
from earmark.workers import in_worker

_FINISHES = {"cut short": "length", "filtered": "content_filter"}
# A message as Open WebUI quotes it, when it asks for a title, tags or follow-ups.
_QUOTED = re.compile(r"^(USER|ASSISTANT): (.*?)(?=\n(?:USER: |ASSISTANT: |</chat_history>)|\Z)", re.M | re.S)


@dataclass
class Reply:
    """The client sees one reply, however many calls of the model it took."""

    asked: ChatRequest
    on_text: Callable[[str], Awaitable[None]] | None = None
    text: str = ""
    parts: list[BaseMessage] = field(default_factory=list)
    _streamed: str = ""  # Of the call that is under way.

    async def write(self, text: str) -> None:
        if text:
            follows_earlier_call = self.text and not self._streamed
            shown = f"\n\n{text}" if follows_earlier_call else text
            self.text += shown
            self._streamed += text
            if self.on_text:
                await self.on_text(shown)

    async def add(self, message: BaseMessage) -> None:
        if (whole := text_of(message)).startswith(self._streamed):
            await self.write(whole.removeprefix(self._streamed))
        self.parts.append(message)
        self._streamed = ""

    def calls(self) -> list[Json]:
        """Those of the client's own tools, in OpenAI's form."""
        functions = self.asked.functions
        return [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": functions[call["name"]].name, "arguments": dumps(call["args"])},
            }
            for call in calls_of(self.parts[-1])
            if call["name"] in functions and UNPARSED not in call["args"]
        ]

    def finish_reason(self) -> str:
        return "tool_calls" if self.calls() else _FINISHES.get(str(ending_of(self.parts[-1])), "stop")

    def usage(self) -> Json:
        counts = [vars(each).get("usage_metadata") or {} for each in self.parts]
        read, written = (sum(each.get(key, 0) for each in counts) for key in ("input_tokens", "output_tokens"))
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}


async def _leave_to_client(**_: object) -> None:
    """The turn pauses here. The client's next request has the result."""
    interrupt(None)


def _described_tools(asked: ChatRequest) -> str:
    return dumps(checked_value([[name, each.description, each.parameters] for name, each in asked.functions.items()]))


def _tools(described: str) -> list[StructuredTool]:
    nothing: Json = {"type": "object", "properties": {}}
    tools = [
        StructuredTool(name=name, description=text or "", args_schema=schema or nothing, coroutine=_leave_to_client)
        for name, text, schema in json.loads(described)
    ]
    for tool in tools:
        try:
            convert_to_openai_tool(tool)
        except (LookupError, ValueError, TypeError, AttributeError):
            raise UsageError(f"the schema of the tool {tool.name!r} is not valid: check each $ref in it") from None
    return tools


class Assistant:
    def __init__(self, memory: Memory, chosen: ChosenModel, budget: int | None) -> None:
        self._memory, self._database, self._chosen, self._budget = memory, database_of(memory), chosen, budget
        self._secret = secret_of(self._database.backend)
        self._graph = lru_cache(64)(self._new_graph)
        self._graph("[]", 0)  # A bad budget is named now, and the model learns from the REST API's messages too.

    def _new_graph(self, described_tools: str, system_tokens: int) -> CompiledStateGraph[Any, Any, Any, Any]:
        """A front end's tools and system message can fill the default budget, so they are added to it."""
        tools, budget = _tools(described_tools), self._budget
        if (tools or system_tokens) and not (budget or self._chosen.small):
            usual = ceiling(None, (self._chosen.chat.profile or {}).get("max_input_tokens"))
            budget = usual + system_tokens + count_tools([*map(convert_to_openai_tool, tools)])
        return graph_for(
            self._chosen,
            self._memory,
            tools=tools,
            budget_tokens=budget,
            instructions=lambda turn: turn.context["system"] or "You are a helpful assistant.",
        )

    async def turn(self, user: UserMemory, project: str | None, chat: str | None, reply: Reply, *, retry: bool) -> None:
        asked, owner = reply.asked, owner_of(user)

        def prepared() -> tuple[CompiledStateGraph[Any, Any, Any, Any], History, Json]:
            history = History(self._database, owner, Fingerprints(self._secret, owner), chat, asked.history)
            context = {"user_id": user.id, "project": project, "system": asked.system}
            system_tokens = count_text(asked.system) // 1000 * 1000  # Rounded, so that few graphs serve all requests.
            return self._graph(_described_tools(asked), system_tokens), history, context

        graph, history, context = await in_worker(prepared)
        async with self._database.locks.ahold(history.lock):
            placed = await in_worker(history.place, retry=retry, client_tools=asked.functions)
            if placed.reply:
                await reply.add(placed.reply)
            else:
                given: Json = {"messages": placed.question or []}
                config = {"configurable": {"thread_id": placed.thread.id}}
                modes = ["updates", "messages"] if asked.stream else ["updates"]
                events = cast(Any, graph).astream(given, config, context=context, stream_mode=modes)
                await _follow(events, reply)
            said = Message(role="assistant", content=reply.text, tool_calls=reply.calls())
            await in_worker(history.note_reply, placed.thread, str(reply.parts[-1].id), said)

    async def without_memory(self, user: UserMemory, reply: Reply, *, is_task: bool) -> None:
        """For a temporary chat, or a front end's own task, such as a title. Nothing is recalled or stored."""
        asked, chat = reply.asked, self._chosen.chat
        messages = [*([SystemMessage(asked.system)] if asked.system else []), *map(as_stored, asked.history)]
        if is_task:
            messages = await in_worker(self._without_forgotten, owner_of(user), messages)
        tools = [] if self._chosen.small else _tools(_described_tools(asked))
        model = with_tools(for_one_call(chat), tools) if tools else for_one_call(chat)
        whole = AIMessageChunk(content="")
        try:
            if not asked.stream:
                await reply.add(await model.ainvoke(messages))
                return
            async with aclosing(cast(AsyncGenerator[Any, None], model.astream(messages))) as chunks:
                async for chunk in chunks:
                    whole += chunk
                    await reply.write(text_of(chunk))
        except Exception as error:
            raise ModelError(describe_failure(error, chat)) from error
        await reply.add(whole)

    def _without_forgotten(self, owner: str, messages: list[BaseMessage]) -> list[BaseMessage]:
        """A task quotes the client's copy of the chat."""

        def as_kept(quoted: re.Match[str]) -> str:
            said = Message(role="user" if quoted[1] == "USER" else "assistant", content=quoted[2])
            digest = Fingerprints(self._secret, owner).digest(said)
            rows = sent.by_digest(sql, owner, [digest])[digest]
            if copy := next((stored_copy(sql, owner, row).message for row in rows if row.position is not None), None):
                return f"{quoted[1]}: {text_of(copy)}" if is_blanked(copy) else quoted[0]
            if rows and not any(row.replaced for row in rows):
                return ""
            if said.role == "user" and quoted.string.startswith("\n</chat_history>", quoted.end()):
                return quoted[0]  # It is being said now: a web search is planned before its turn.
            return text_of(returning.without_forgotten(sql, owner, [HumanMessage(quoted[0])])[0])

        with self._database.backend.read() as sql:
            *earlier, last = messages
            if "</chat_history>" not in text_of(last) or not _QUOTED.search(text_of(last)):
                return returning.without_forgotten(sql, owner, messages)
            quoting = HumanMessage(_QUOTED.sub(as_kept, text_of(last)))
            return [*returning.without_forgotten(sql, owner, earlier), quoting]


async def _follow(events: AsyncGenerator[tuple[str, Any], None], reply: Reply) -> None:
    async with aclosing(events):
        async for mode, event in events:
            if mode == "updates":
                for message in (event.get("model") or {}).get("messages", ()):
                    await reply.add(message)
            elif isinstance(event[0], AIMessageChunk) and event[1]["langgraph_node"] == "model":
                await reply.write(text_of(event[0]))
