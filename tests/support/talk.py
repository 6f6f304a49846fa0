"""A conversation with the stand-in model, in which every request is checked."""

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage

from earmark import Budget, build_graph
from earmark.middleware import MemoryMiddleware
from earmark.testing import StandInModel
from earmark.text.messages import text_of
from earmark.text.tokens import REQUEST_OVERHEAD, count_message


def flat(messages):
    return "\n".join(text_of(message) for message in messages)


def said(messages):
    """The user's latest words in a request, without the context that was attached to them."""
    last = next(message for message in reversed(messages) if message.type == "human")
    return text_of(last).rpartition("</context>\n\n")[2]


def size(messages):
    return REQUEST_OVERHEAD + sum(map(count_message, messages))


def assert_paired(messages):
    waiting = set()
    for index, message in enumerate(messages):
        assert index == 0 or not isinstance(message, SystemMessage)
        if isinstance(message, ToolMessage):
            assert message.tool_call_id in waiting, "a result without a call"
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting, "a call without a result"
            if isinstance(message, AIMessage):
                assert not message.invalid_tool_calls
                waiting = {call["id"] for call in message.tool_calls}
    assert not waiting, "a call without a result"


def config(thread="t", user="ana", **options):
    return {"configurable": {"thread_id": thread, "user_id": user, **options}}


def build_agent(model, memory, *, tools=(), instructions="You are a helpful assistant.", **options):
    """`build_graph`'s counterpart: LangChain's own agent, with the middleware."""
    middleware = [MemoryMiddleware(memory, **options)]
    return create_agent(
        model, tools, system_prompt=instructions, middleware=middleware, checkpointer=memory.checkpointer
    )


class Talk:
    def __init__(self, memory, respond=lambda messages: "Noted.", *, build=build_graph, **options):
        self.model = StandInModel(respond=respond)
        self.budget = options.setdefault("budget", Budget())
        self.summarizer = options.setdefault("summarizer", StandInModel(respond=lambda messages: "They talked."))
        self.graph = build(self.model, memory, **options)
        self.user = memory.user("ana")

    def say(self, message, thread="t", user="ana", **options):
        messages = message if isinstance(message, list) else [("user", message)]
        before = len(self.model.requests)
        state = self.graph.invoke({"messages": messages}, config(thread, user, **options))
        limit = self.budget.tokens or 8000  # The stand-in's window is unknown.
        for request in self.model.requests[before:]:
            assert_paired(request)
            assert size(request) + state["receipt"]["tokens"]["tools"] <= limit
        return state

    def chatter(self, turns, thread="t", **options):
        for turn in range(turns):
            state = self.say(
                f"Small talk {turn}: " + "the weather was mild and nothing happened. " * 5, thread, **options
            )
        return state

    def state(self, thread="t"):
        return self.graph.get_state({"configurable": {"thread_id": thread}}).values

    def texts(self, thread="t"):
        return [text_of(message) for message in self.user.transcript(thread)]

    @property
    def prompt(self):
        return flat(self.model.requests[-1])
