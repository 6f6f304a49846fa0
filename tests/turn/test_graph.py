"""The compiled graph as LangGraph users expect it."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt

from earmark import Budget, Memory, ModelError, NotFoundError, UsageError, build_graph, current_turn
from earmark.testing import StandInModel, tool_call
from talk import Talk, config, flat, said


def uses(name, **arguments):
    return lambda messages: tool_call(name, **arguments) if messages[-1].type == "human" else messages[-1].content


def hello(text="Hello."):
    return {"messages": [("user", text)]}


def test_one_object_serves_sync_async_and_streaming_calls(memory):
    chat = Talk(memory)

    async def turns():
        await chat.graph.ainvoke(hello("two"), config())
        nodes = [node async for update in chat.graph.astream(hello("three"), config()) for node in update]
        return nodes, await chat.graph.aget_state(config())

    chat.say("one")
    nodes, state = asyncio.run(turns())
    assert nodes == ["record", "resolve_preferences", "model"]
    assert [message.content for message in state.values["messages"]][::2] == ["one", "two", "three"]


def test_a_thread_resumes_after_reopening_and_a_new_one_knows_the_user(location):
    with Memory.open(location, embeddings=None) as memory:
        Talk(memory).say("My name is Ana. I prefer tables; stay below 150 words. The budget is 4200.")
    with Memory.open(location, embeddings=None) as memory:
        chat = Talk(memory, recall=False)
        assert len(chat.say("Where were we?")["messages"]) == 4
        state = chat.say("Hello.", thread="new")
    assert "My name is Ana" in chat.prompt and "4200" not in chat.prompt
    assert (state["preferences"]["format"]["value"], state["preferences"]["max_words"]["value"]) == ("table", 150)


def test_a_real_small_model_answers_within_the_counted_size(tmp_path, local_chat):
    with Memory.open(tmp_path / "m.db", embeddings=None, learner="local") as memory:
        graph = build_graph(local_chat, memory, memory_tools=False, summarizer="extractive", budget=Budget(600))
        graph.invoke(hello("My name is Ingrid."), config("first"))
        state = graph.invoke(hello("What is my name?"), config("second"))
    assert state["messages"][-1].content.strip()
    assert state["receipt"]["facts"]["shown"] == 1
    assert state["receipt"]["usage"]["input_tokens"] <= state["receipt"]["total"] <= 600


def test_a_real_small_model_as_the_learner_passes_the_gate_or_loses_nothing(tmp_path, local_chat):
    # The learner raises a low `max_tokens`, so the limit goes straight to the server.
    brief = local_chat.model_copy(update={"extra_body": {"max_completion_tokens": 40, "n_predict": 40}})
    message = "My name is Ingrid and I live in Bergen."
    with Memory.open(tmp_path / "m.db", embeddings=None, learner=brief) as memory:
        (user := memory.user("ana")).add_messages("t", [{"role": "user", "content": message}], learn=True)
        try:
            memory.flush()
        except ModelError:
            assert (user.learning().waiting, user.facts(wait=False)) == (1, [])
        else:
            assert user.learning().waiting == 0 and all(fact.quote in message for fact in user.facts())


def test_an_interrupt_resumes_in_a_new_graph(memory):
    @tool
    def refund() -> str:
        """Refund."""
        return f"approval: {interrupt('Refund 40?')}"

    assert Talk(memory, uses("refund"), tools=[refund]).say("Refund it.")["__interrupt__"][0].value == "Refund 40?"
    chat = Talk(memory, uses("refund"), tools=[refund])
    assert chat.graph.invoke(Command(resume="yes"), config())["messages"][-1].content == "approval: yes"
    assert chat.texts() == ["Refund it.", "", "approval: yes", "approval: yes"]


def test_a_failed_turn_can_be_run_again_with_no_input(memory):
    chat = Talk(memory, lambda messages: 1 / 0)
    with pytest.raises(ModelError):
        chat.say("Hello.")
    chat.model.respond = lambda messages: "Back."
    chat.graph.invoke(None, config())
    assert chat.texts() == ["Hello.", "Back."]


@pytest.mark.parametrize("run", ["invoke", "ainvoke"])
@pytest.mark.parametrize("kind", ["sync_price", "async_price"])
def test_a_tool_reads_the_preferences_and_memory(memory, run, kind):
    def price():
        turn = current_turn()
        turn.memory.remember("The last price was 12.", key="price")
        return f"12 {turn.preferences['currency']}"

    @tool
    def sync_price(runtime: ToolRuntime) -> str:
        """Price."""
        assert runtime.state["messages"] and runtime.store
        return price()

    @tool
    async def async_price() -> str:
        """Price."""
        return await asyncio.to_thread(price)

    chat = Talk(memory, uses(kind), tools=[sync_price, async_price])
    state = getattr(chat.graph, run)(hello("pref:currency=eur"), config())
    assert (state if run == "invoke" else asyncio.run(state))["messages"][-1].content == "12 EUR"
    assert [fact.source for fact in chat.user.facts()] == ["tool"]
    chat.user.undo("t")
    assert chat.user.facts() == []


def test_there_is_no_turn_outside_a_tool():
    with pytest.raises(UsageError, match="no current turn"):
        current_turn()


def test_options_come_from_the_context_too(memory):
    graph = Talk(memory).graph.with_config(tags=["copied"])
    context = {"user_id": "bo", "preferences": {"format": "bullets"}}
    state = graph.invoke(hello(), {"configurable": {"thread_id": 7}}, context=context)
    assert state["preferences"]["format"] == {"value": "bullets", "source": "turn"}
    assert [thread.id for thread in memory.user("bo").threads()] == ["7"]
    assert memory.user("bo").preferences() == {}


def nested(depth):
    return {"type": "text", "text": "x", "more": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        (hello(), None, "thread_id is missing"),
        (hello(), config(user=""), "user_id is empty"),
        (hello(), config(scope="world"), "scope must be"),
        (hello(), config(preferences={"max_words": "lots"}), "whole number"),
        ("Hello.", config(), "must be a dict"),
        ({"messages": [{"content": "no role"}]}, config(), "not a message"),
        ({"messages": [HumanMessage([nested(100)])]}, config(), "nested"),
        ({**hello(), "pins": "text"}, config(), "list of non-empty strings"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(memory, given, options, cause):
    with pytest.raises(UsageError, match=cause):
        Talk(memory).graph.invoke(given, options)
    assert list(memory.checkpointer.list(None)) == []


def test_awkward_characters_are_stored(memory):
    chat = Talk(memory, lambda messages: said(messages), summarizer="extractive", budget=Budget(max_messages=0))
    chat.say("Remember that my tag is a\x00b \ud83d'; DROP TABLE messages; --")
    chat.say("next")
    assert chat.texts()[:2] == ["Remember that my tag is a\x00b \ufffd'; DROP TABLE messages; --"] * 2


def test_a_model_that_cannot_call_tools_still_has_memory(memory):
    class Plain(StandInModel):
        def bind_tools(self, tools, **options):
            raise NotImplementedError

    state = build_graph(Plain(), memory).invoke(hello("I prefer tables."), config())
    assert state["receipt"]["tokens"]["tools"] == 0 and state["preferences"]["format"]["value"] == "table"


def test_messages_added_from_outside_join_the_conversation(memory):
    chat = Talk(memory)
    chat.user.add_messages("t", [{"role": "user", "content": "From before."}, {"role": "assistant", "content": "Yes."}])
    assert flat(chat.state()["messages"]) == "From before.\nYes."
    chat.say("Now.")
    chat.user.add_messages("t", [{"role": "assistant", "content": "A reminder."}])
    assert [message.content for message in chat.say("Later.")["messages"]] == chat.texts()
    assert chat.texts() == ["From before.", "Yes.", "Now.", "Noted.", "A reminder.", "Later.", "Noted."]


def test_a_message_removed_from_the_window_stays_in_the_transcript(memory):
    chat = Talk(memory)
    reply = chat.say("One.")["messages"][-1]
    chat.graph.update_state(config(), {"messages": [RemoveMessage(id=reply.id)]})
    assert flat(chat.say("Two.")["messages"]) == "One.\nTwo.\nNoted."
    assert len(chat.texts()) == 4


def test_time_travel_reaches_as_far_as_the_setting(location):
    with Memory.open(location, embeddings=None, keep_checkpoints=10) as memory:
        chat = Talk(memory)
        chat.say("First.")
        first = chat.graph.get_state(config()).config
        chat.say("Second.")
        for _ in range(7):
            chat.say("More.")
            history = list(chat.graph.get_state_history(config()))
            assert 10 <= len(history) <= 20 and all(each.values["messages"] for each in history[:9])
        with pytest.raises(NotFoundError, match="only the last 10"):
            chat.graph.invoke(hello(), config(checkpoint_id=first["configurable"]["checkpoint_id"]))
        assert len(chat.texts()) == 18


def test_a_resumed_turn_stays_as_private_as_it_began(memory):
    @tool
    def ask() -> str:
        """Ask."""
        return interrupt("Sure?")

    chat = Talk(memory, lambda messages: "Quixbarrow" if messages[-1].type == "tool" else tool_call("ask"), tools=[ask])
    chat.user.add_messages("t", [{"role": "user", "content": "Hello."}])
    chat.say("Where am I?", scope="thread")
    assert chat.graph.invoke(Command(resume="yes"), config())["messages"][-1].content == "Quixbarrow"
    assert chat.user.recall("Quixbarrow") == []


def test_it_runs_inside_a_graph_that_has_no_checkpointer(memory):
    outer = StateGraph(MessagesState).add_node("agent", Talk(memory).graph).add_edge(START, "agent").compile()
    assert outer.invoke({"messages": [("user", "Hello.")]}, config())["messages"][-1].content == "Noted."
    assert len(memory.user("ana").transcript("t")) == 2
