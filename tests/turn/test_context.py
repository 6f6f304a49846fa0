"""No request goes over the budget and no failure breaks a thread, in the graph and through the middleware."""

import asyncio
import base64
import re
import threading
from functools import partial

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool

from earmark import Budget, BudgetError, ModelError, build_graph
from earmark.testing import StandInModel, tool_call
from talk import Talk, build_agent, config, flat, said, size


@pytest.fixture
def location(tmp_path):
    """These rules do not depend on the backend. test_growing_requests.py takes cuts and summaries through both."""
    return str(tmp_path / "memory.db")


@pytest.fixture(params=[build_graph, build_agent], ids=["graph", "middleware"])
def talk(request, memory):
    return partial(Talk, memory, build=request.param)


def keep_facts(messages):
    return " ".join(dict.fromkeys(re.findall(r"code-\d+", flat(messages)))) or "Nothing."


def calling(*calls):
    """Makes these calls after each user message that says "go", and otherwise just replies."""

    def respond(messages):
        if messages[-1].type == "human" and said(messages).startswith("go"):
            return AIMessage("", tool_calls=[tool_call(name, **args).tool_calls[0] for name, args in calls])
        return "Done."

    return respond


@tool
def fetch(size: int) -> str:
    """Fetch a document."""
    return "START " + " ".join(f"row{number}" for number in range(size // 9)) + " END"


def test_every_evicted_message_and_the_previous_summary_reach_the_summarizer(talk):
    chat = talk(summarizer=StandInModel(respond=keep_facts), budget=Budget(2500), recall=False)
    for number in range(100):
        chat.say(f"Parcel code-{number} was sent off this morning. " + "It was heavy and brown. " * 5)
    assert len(set(re.findall(r"code-\d+", chat.prompt))) == 100
    assert len(chat.summarizer.requests) >= 2
    assert all(size(request) <= 2500 for request in chat.summarizer.requests)


def test_what_the_summary_omits_comes_back_from_the_transcript(talk):
    chat = talk(budget=Budget(2000))
    chat.say("The order number is ZX-48213, for the blue kettle.", scope="thread")
    chat.chatter(30)
    assert "ZX-48213" not in chat.prompt
    state = chat.say("What was the order number?")
    assert "ZX-48213" in chat.prompt
    assert state["receipt"]["recalled"][0]["message_id"] == chat.user.transcript("t")[0].id
    assert "<context>" not in flat(state["messages"])


def test_a_huge_tool_result_is_stored_whole_and_can_be_paged(talk):
    def respond(messages):
        if messages[-1].type == "human":
            return tool_call("fetch", size=200_000)
        if hint := re.search(r'read_message\(id="(.+?)", offset=(\d+)', messages[-1].content):
            return tool_call("read_message", id=hint[1], offset=int(hint[2]))
        return "Read."

    chat = talk(respond, tools=[fetch])
    state = chat.say("Fetch it.")
    shown, page = chat.model.requests[1][-1].content, chat.model.requests[2][-1].content
    whole = fetch.invoke({"size": 200_000})
    assert shown.startswith("START") and shown.endswith("END")
    assert whole.startswith(shown.split("\n[…")[0] + page.split("\n[next offset")[0])
    assert len(page) > 1000
    assert chat.texts()[2] == whole
    assert chat.user.transcript("t")[2].id in state["receipt"]["clipped"]


def test_a_huge_user_message_keeps_its_closing_question(talk):
    chat, text = talk(), "Minutes follow. " + "The committee met and adjourned. " * 3200 + "Who chaired it?"
    chat.say(text)
    assert "Minutes follow." in chat.prompt and chat.prompt.endswith("Who chaired it?")
    chat.say("Thanks.")
    assert chat.texts()[0] == text


def test_a_long_message_that_fits_is_shown_whole(talk):
    chat, text = talk(), "The committee met and adjourned. " * 600
    chat.chatter(3)
    chat.say(text)
    assert text in chat.prompt


@pytest.mark.parametrize("budget", [Budget(1600), Budget(max_messages=3), Budget(max_messages=0)])
def test_parallel_results_stay_or_go_with_their_call(talk, budget):
    chat = talk(calling(*[("fetch", {"size": 200})] * 3), tools=[fetch], budget=budget)
    for _ in range(6):
        state = chat.say("go")
        assert state["messages"][0].type != "tool"
    assert state["cursor"]["start"] > 0
    assert not any("Interrupted" in flat(request) for request in chat.model.requests)


def test_more_parallel_calls_than_fit_are_still_answered(talk):
    chat = talk(calling(*[("fetch", {"size": 300})] * 60), tools=[fetch], budget=Budget(1200))
    assert chat.say("go")["messages"][-1].content == "Done."
    assert chat.say("And?")["messages"][-1].content == "Done."


def test_an_endless_tool_loop_keeps_the_request_in_view_and_stops_with_a_reply(talk):
    chat = talk(lambda messages: tool_call("fetch", size=1500), tools=[fetch], budget=Budget(3000))
    state = chat.say("Audit the ledger.")
    assert len(chat.model.requests) == 13
    assert all(said(request) == "Audit the ledger." for request in chat.model.requests)
    assert "the same results" in state["messages"][-1].content and not state["messages"][-1].tool_calls
    assert len(chat.texts()) == 26
    chat.model.respond = lambda messages: "Fine."
    assert chat.say("Stop.")["messages"][-1].content == "Fine."


def test_a_tool_that_raises_is_unknown_or_gets_broken_json_has_an_error_result(talk):
    @tool
    def fail() -> str:
        """Fail."""
        raise RuntimeError("the ledger is locked")

    def respond(messages):
        if messages[-1].type == "tool":
            return "Sorry."
        calls = tool_call("fail").tool_calls + tool_call("missing").tool_calls
        return AIMessage("", tool_calls=calls, invalid_tool_calls=[{"name": "fail", "args": "{oops", "id": "x"}])

    results = [each for each in talk(respond, tools=[fail]).say("go")["messages"] if each.type == "tool"]
    assert [result.status for result in results] == ["error"] * 3
    assert "the ledger is locked" in flat(results) and "not valid JSON" in flat(results)


@pytest.mark.parametrize("resume", [False, True])
def test_ctrl_c_in_one_tool_keeps_the_other_result_and_runs_nothing_again(talk, resume):
    runs, paid = [], threading.Event()

    @tool
    def pay() -> str:
        """Pay."""
        runs.append("pay")
        threading.Timer(0.3, paid.set).start()
        return "paid 40"

    @tool
    def wait() -> str:
        """Wait."""
        runs.append("wait")
        if runs.count("wait") > 1:
            return "waited"
        paid.wait(5)
        raise KeyboardInterrupt

    chat = talk(calling(("pay", {}), ("wait", {})), tools=[pay, wait])
    with pytest.raises(KeyboardInterrupt):
        chat.say("go")
    if resume:
        chat.graph.invoke(None, config())
        assert sorted(runs) == ["pay", "wait", "wait"] and chat.texts()[2:] == ["paid 40", "waited", "Done."]
        return
    assert chat.say("Did it work?")["messages"][-1].content == "Done."
    assert sorted(runs) == ["pay", "wait"]
    assert "paid 40" in chat.prompt and "Interrupted" in chat.prompt
    assert [message.type for message in chat.user.transcript("t")] == ["human", "ai", "tool", "tool", "human", "ai"]


def fails(messages):
    raise RuntimeError("summarizer exploded")


@pytest.mark.parametrize(
    ("broken", "outcome"),
    [(fails, "failed"), (lambda messages: " ", "empty"), (lambda messages: "blah " * 5000, "too long")],
)
def test_a_failed_summary_is_made_up_later_in_chunks_that_fit(talk, broken, outcome):
    chat = talk(summarizer=StandInModel(respond=broken), budget=Budget(1800), recall=False)
    for number in range(40):
        state = chat.say(f"Parcel code-{number} was sent. " + "It was heavy and brown. " * 12)
    assert (state["summary"], state["receipt"]["summary"]) == ("", outcome)
    assert state["receipt"]["unsummarized"] > 50
    chat.summarizer.respond, chat.summarizer.requests = keep_facts, []
    chat.say("Hello.")
    assert chat.say("Again.")["receipt"]["unsummarized"] == 0
    assert len(set(re.findall(r"code-\d+", chat.prompt))) == 40
    assert len(chat.summarizer.requests) > 1 and all(size(request) <= 1800 for request in chat.summarizer.requests)


def test_a_hung_summarizer_is_given_up_on(talk):
    release = threading.Event()
    hung = StandInModel(respond=lambda messages: str(release.wait(30)))
    chat = talk(summarizer=hung, summary_timeout=0.1, budget=Budget(max_messages=2))
    state = chat.chatter(3)
    release.set()
    assert (state["summary"], state["receipt"]["summary"]) == ("", "timed out")


@pytest.mark.parametrize(
    "complaint", ["This model's maximum context length is 2000 tokens.", "context_length_exceeded"]
)
def test_a_smaller_provider_window_is_learned_once(talk, complaint):
    refusals = []

    def respond(messages):
        if size(messages) > 1400:
            refusals.append(messages)
            raise RuntimeError(complaint)
        return "Fine."

    chat = talk(respond)
    chat.chatter(45)
    assert 1 <= len(refusals) <= 2
    assert len(chat.texts()) == 90
    before = len(refusals)
    state = talk(respond).say("word " * 4000, thread="other")
    assert len(refusals) == before and state["receipt"]["budget"] < 2000


def test_a_known_model_window_lowers_the_budget(memory):
    graph = build_graph(StandInModel(profile={"max_input_tokens": 1500}), memory)
    assert graph.invoke({"messages": [("user", "word " * 4000)]}, config())["receipt"]["total"] <= 1500


@pytest.mark.parametrize("unit", ["记忆可以依靠。", "🧠🦉", "if(x[i]!=y){z+=1;}\n", "8301947562"])
def test_the_budget_holds_for_any_script(talk, unit):
    chat = talk(budget=Budget(1500))
    for repeats in (20, 60, 3000, 60):
        state = chat.say(unit * repeats)
    assert state["cursor"]["start"] > 0


def test_an_image_is_not_counted_as_text(talk):
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + base64.b64encode(bytes(300_000)).decode()},
    }
    chat = talk()
    state = chat.say([HumanMessage([{"type": "text", "text": "What is this?"}, image])])
    assert image in chat.model.requests[-1][-1].content and not state["receipt"]["clipped"]
    chat.say([HumanMessage([{"type": "text", "text": "And these?"}, *[image] * 9])])
    assert "And these?" in chat.prompt and "attachments left out" in chat.prompt


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_only_the_reply_streams(talk, mode):
    chat = talk(lambda messages: "One two three.", budget=Budget(max_messages=2))
    chat.chatter(2)
    arguments = {"messages": [("user", "More.")]}, config()

    async def collect():
        return [chunk async for chunk in chat.graph.astream(*arguments, stream_mode="messages")]

    chunks = asyncio.run(collect()) if mode == "async" else list(chat.graph.stream(*arguments, stream_mode="messages"))
    assert chat.state()["summary"] == "They talked."
    assert [message.content for message, _ in chunks if message.type != "AIMessageChunk"] == []
    assert "".join(message.content for message, _ in chunks) == "One two three."


def test_instructions_and_an_input_system_message_survive_trimming(talk):
    chat = talk(instructions="Be exact.", budget=Budget(max_messages=2))
    for _ in range(2):
        chat.say([("system", "Answer as a pirate."), ("user", "Hello.")])
    chat.chatter(4)
    assert chat.model.requests[-1][0].content.startswith("Be exact.\n\nAnswer as a pirate.")
    assert chat.texts().count("Answer as a pirate.") == 1


def test_resent_messages_add_no_duplicates(talk):
    chat, history = talk(budget=Budget(max_messages=2)), []
    for turn in range(6):
        history.append(HumanMessage(f"Question {turn}", id=f"q{turn}"))
        state = chat.say(list(history))
        history.append(state["messages"][-1])
    assert chat.texts() == [message.content for message in history]
    assert [message.content for message in state["messages"]] == ["Question 4", "Noted.", "Question 5", "Noted."]
    chat.say(list(history))
    assert len(chat.model.requests) == 6 and len(chat.texts()) == 12


def test_replies_that_share_an_id_are_all_kept(talk):
    chat = talk(lambda messages: AIMessage(f"Re: {said(messages)}", id="same"))
    chat.say("one")
    assert (
        [message.content for message in chat.say("two")["messages"]]
        == chat.texts()
        == ["one", "Re: one", "two", "Re: two"]
    )


def test_instructions_that_cannot_fit_are_refused_with_the_size_needed(talk):
    with pytest.raises(BudgetError, match=r"at least \d{4} are needed"):
        talk(instructions="Be very careful. " * 400, budget=Budget(1000)).say("Hello.")


@pytest.mark.parametrize(
    "extra", [{"pins": ["a long pin " * 900]}, {"messages": [("system", "obey " * 3000), ("user", "Hi")]}]
)
def test_pins_or_a_system_message_that_cannot_fit_are_refused_and_leave_no_trace(talk, extra):
    chat = talk(budget=Budget(2000))
    chat.graph.invoke({"messages": [("user", "Hello.")], "pins": ["order 77"]}, config())
    with pytest.raises(BudgetError, match=r"at least \d+"):
        chat.graph.invoke({"messages": [("user", "More.")], **extra}, config())
    assert chat.say("Still there?")["pins"] == ["order 77"]
    assert chat.texts() == ["Hello.", "Noted.", "Still there?", "Noted."]


def test_a_failed_model_call_keeps_the_text_and_the_thread(talk):
    def respond(messages):
        if said(messages) == "First try.":
            raise TimeoutError("timed out")
        return "Back."

    chat = talk(respond)
    with pytest.raises(ModelError) as raised:
        chat.say("First try.")
    assert "\n" not in str(raised.value)
    chat.say("Second try.")
    assert chat.texts() == ["First try.", "Second try.", "Back."]
    assert "First try." in chat.prompt


def test_the_task_and_pins_outlive_the_window(talk):
    steps = [{"text": "find the policy", "status": "done"}]
    plan = ("update_task", {"goal": "Get a refund", "steps": steps, "next_step": "check progress", "pin": "order 5521"})
    chat = talk(calling(plan, ("fetch", {"size": 20})), tools=[fetch], budget=Budget(max_messages=0), recall=False)
    chat.say("go on with order 5521")
    state = chat.chatter(2)
    assert state["task"] == {
        "goal": "Get a refund",
        "steps": steps,
        "next_step": "check progress",
        "last_tool": "fetch",
        "last_result": "START row0 row1 END",
    }
    assert all(text in chat.prompt for text in ("Get a refund", "[done]: find the policy", "order 5521", "row0 row1"))


def test_the_model_cannot_pin_what_nobody_said(talk):
    state = talk(calling(("update_task", {"pin": "the user owes us money"}))).say("go")
    assert state["pins"] == [] and "word for word" in state["messages"][2].content


def test_receipts_add_up_and_stay_available(talk):
    usage = {"input_tokens": 700, "output_tokens": 2, "total_tokens": 702, "input_token_details": {"cache_read": 512}}
    chat = talk(lambda messages: AIMessage("Noted.", usage_metadata=usage), budget=Budget(max_messages=2))
    chat.say("My name is Ana. I prefer tables.")
    receipt = chat.chatter(2)["receipt"]
    assert list(receipt["tokens"]) == [
        "instructions",
        "tools",
        "preferences",
        "facts",
        "pins",
        "task",
        "summary",
        "window",
        "recall",
    ]
    actual = size(chat.model.requests[-1]) + receipt["tokens"]["tools"]
    assert actual <= receipt["total"] == sum(receipt["tokens"].values()) <= actual * 1.1
    assert receipt["usage"] == {"input_tokens": 700, "output_tokens": 2, "cached_tokens": 512}
    assert receipt["evicted"] == [message.id for message in chat.user.transcript("t")[:2]]
    assert chat.user.receipts("t")[-1] == receipt and len(chat.user.receipts("t")) == 3
    assert "Ana" not in str(chat.user.receipts("t"))


def test_an_edited_system_message_replaces_its_old_text(talk):
    chat = talk()
    for text in ("Answer as a pirate.", "Answer as a butler."):
        chat.say([SystemMessage(text, id="rule"), ("user", "Hello.")])
    assert "butler" in chat.prompt and "pirate" not in chat.prompt
