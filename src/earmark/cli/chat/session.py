"""A running chat: its thread, and each turn from the user's line to the notices after the reply."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt

from earmark.access import project_of, shared_owners
from earmark.cli.answers import Lines
from earmark.cli.chat.loop import Loop
from earmark.cli.chat.news import News
from earmark.cli.chat.screen import Screen
from earmark.cli.chat.thread import ChatThread
from earmark.cli.terminal import one_line
from earmark.errors import EarmarkError, ModelError, UsageError
from earmark.learning import timing
from earmark.memory import Memory, database_of
from earmark.stores import queue
from earmark.text.messages import calls_of, text_of
from earmark.types import Json, Thread
from earmark.user import UserMemory, owner_of

Graph = CompiledStateGraph[Any, Any, Any, Any]
APPROVAL = "earmark_approval"  # An interrupt whose value has this key asks its question for a yes or no.
_ENDINGS = {
    "cut short": "The reply was cut short at the model's length limit. You can ask it to go on.",
    "filtered": "The reply was filtered by the model's provider. /undo takes the turn back.",
    "refused": "The model refused to answer. /undo takes the turn back.",
    "stopped at the limit": "The job was stopped at the limit of tool rounds. You can ask it to go on.",
    "stopped in a loop": "The job was stopped because it kept repeating itself. You can ask it to go on.",
}


class NoGraphError(EarmarkError):
    """The model, tools or budget are unusable, so no later turn could work either."""


class Session:
    def __init__(
        self,
        memory: Memory,
        user: UserMemory,
        screen: Screen,
        loop: Loop,
        make_graph: Callable[[], Graph],
        *,
        incognito: bool,
        shared: Sequence[str] = (),
    ) -> None:
        self.user, self.screen, self.lines = user, screen, Lines()
        self._memory, self._loop, self._make_graph, self._incognito = memory, loop, make_graph, incognito
        self._shared = list(shared)
        self.everywhere = memory.user(user.id)  # The user with all their projects.
        self.failed = False  # Whether any turn did.
        self.over = False
        self._graph: Graph | None = None
        self._streamed = ""
        self._refused: list[str] = []
        self._news = News(database_of(memory))
        self.enter(None)

    def enter(self, thread: Thread | None) -> None:
        """Go to a thread, or to a new one. Its id is a UUID, since Studio takes no other."""
        incognito = self._incognito or (thread is not None and thread.scope != "user")
        thread_id = thread.id if thread else str(uuid4())
        if thread and (row := database_of(self._memory).find_thread(thread.id)):  # It may be a project's.
            self.user = self._memory.user(self.user.id, project=project_of(row.user))
        shared = shared_owners(self._shared)
        self.conversation = ChatThread(self._memory, self.user, thread_id, incognito=incognito, shared=shared)
        self.unsent: HumanMessage | None = None  # A line whose turn ended before it was stored.

    @property
    def project(self) -> str | None:
        return project_of(owner_of(self.user))

    def prepare(self) -> Graph:
        """The graph is made on first use, so that a script of commands loads no model."""
        try:
            self._graph = self._graph or self._make_graph()
        except EarmarkError as error:
            raise NoGraphError(str(error)) from error
        return self._graph

    def tell_news(self) -> None:
        """Call this between replies."""
        for line in self._news.lines(self.conversation.access):
            self.screen.notice(line)

    def up_to_date(self) -> UserMemory:
        """For reading facts. If messages wait for the chat's model, it is opened first."""
        if self._has_unread() and not self._graph:
            self.prepare()
        return self.conversation.memory

    def _has_unread(self) -> bool:
        with database_of(self._memory).backend.quick_read() as sql:
            return any(each.for_model for each in queue.waiting(sql, owner_of(self.user), newest=1))

    def finish_learning(self, *, interactive: bool) -> None:
        """Before the chat ends. Whatever stays unread waits for the next one."""
        if self._graph and self._has_unread():
            if interactive:
                self.screen.notice("Learning from the last messages. Ctrl-C leaves them for next time.")
            with suppress(KeyboardInterrupt, ModelError):
                timing.read_now(database_of(self._memory), owner_of(self.user))
        self.tell_news()

    def _config(self, **options: Any) -> RunnableConfig:
        scope = {"scope": "thread"} if self.conversation.incognito else {}
        reach = {"user_id": self.user.id, "project": self.project, "shared": self._shared, **scope}
        return {"configurable": {"thread_id": self.conversation.id, **reach, **options}}

    def update(self, **values: Any) -> None:
        self.prepare().update_state(self._config(), values, as_node="model")

    def compact(self) -> Json:
        """Return the receipt."""
        self._run({"messages": []}, self._config(earmark_compact=True))
        return dict(self.prepare().get_state(self._config()).values["receipt"])

    def say(self, message: HumanMessage) -> None:
        turn_id = message.id = message.id or str(uuid4())
        self.unsent, self._refused = message, []
        try:
            questions = self._run({"messages": [message]}, self._config())
            while questions:
                answers = {each.id: self._answer(each.value) for each in questions}
                questions = self._run(Command(resume=answers), self._config())
            for last in self.conversation.ending(1):
                if isinstance(last.message, ToolMessage):  # A `return_direct` tool's result is the reply.
                    self._write(text_of(last.message))
                    self._end_reply()
        except (Exception, SystemExit):
            self.failed = True
            raise
        finally:
            if self.conversation.words(turn_id) is not None:
                self.unsent = None
            for line in self.conversation.preferences_set(turn_id):
                self.screen.notice(line)
            for reason in self._refused:
                self.screen.notice(f"Not saved: {one_line(reason)}")

    def _run(self, given: Any, config: RunnableConfig) -> list[Interrupt]:
        """The async stream, because cancelling it stops a waiting model or tool at once; the sync one waits."""
        questions: dict[str, Interrupt] = {}
        source: Any = self.prepare().astream(given, config, stream_mode=["messages", "updates"])
        with self.screen.working() as redraw, closing(self._loop.iterate(source, redraw)) as events:
            try:
                for mode, event in events:
                    if mode == "updates":
                        questions |= {each.id: each for each in event.get("__interrupt__", ())}
                        self._show_step(event)
                    elif isinstance(event[0], AIMessageChunk) and event[1].get("langgraph_node") == "model":
                        self._write(text_of(event[0]))
            finally:
                self._end_reply()
        return list(questions.values())

    def _write(self, piece: str) -> None:
        self._streamed += piece
        self.screen.write(piece)

    def _end_reply(self) -> None:
        if self._streamed:
            self._streamed = ""
            self.screen.end_reply()

    def _show_step(self, event: Json) -> None:
        if event.get("__metadata__", {}).get("cached"):
            return  # Shown before the interrupt.
        for update in event.values():
            if isinstance(update, dict) and "receipt" in update:
                self._refused = update["receipt"].get("refused", [])
        for reply in (event.get("model") or {}).get("messages", ()):
            # Some servers do not stream, and Earmark may add to a reply.
            if (text := text_of(reply)).startswith(self._streamed):
                self._write(text.removeprefix(self._streamed))
            self._end_reply()
            for call in calls_of(reply):
                arguments = json.dumps(call["args"], ensure_ascii=False)
                self.screen.notice(one_line(f"Tool: {call['name']} {arguments}", 120))
            if ending := event["model"]["receipt"].get("ending"):
                self.screen.notice(_ENDINGS[ending])
            elif not (text.strip() or calls_of(reply)):
                self.screen.notice("The model's reply was empty. /retry asks again.")
        results = event.get("tools")
        for result in results.get("messages", ()) if isinstance(results, dict) else ():
            if isinstance(result, ToolMessage) and result.status == "error":
                self.screen.notice(one_line(f"Tool {result.name}: {text_of(result)}", 200))

    def _answer(self, question: Any) -> Any:
        if isinstance(question, dict) and APPROVAL in question:
            return self.lines.confirm(question[APPROVAL])
        text = question if isinstance(question, str) else json.dumps(question, ensure_ascii=False, default=str)
        answer = self.lines.ask(f"A tool asks: {text}")
        if answer is None:
            raise UsageError("the tool's question got no answer, so the turn stopped: /retry asks again")
        if answer in ("true", "false") or answer.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return json.loads(answer)
        return answer
