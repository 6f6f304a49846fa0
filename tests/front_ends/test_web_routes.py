"""What the inspector's routes say of turns, projects and forgetting, on each backend."""

import random
from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import pytest
from langchain_core.tools import tool

from earmark import Budget, Memory, ModelError, build_graph
from earmark.testing import tool_call
from earmark.text.messages import full_text
from earmark.web.inspector import forgetting, pages, preferences, searching, transcripts, turns
from earmark.web.inspector.viewer import Viewer
from earmark.web.inspector.words import best_match
from talk import Talk, build_agent


def viewing(memory, project=None):
    request = SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(memory=memory)))
    return Viewer(request, memory.user("ana", project=project))


@pytest.fixture
def viewer(memory):
    return viewing(memory)


@pytest.mark.parametrize("build", [build_graph, build_agent])
def test_why_leads_from_each_reply_to_the_request_that_produced_it(memory, viewer, build, monkeypatch):
    rng, got = random.Random(3), {}
    monkeypatch.setattr(transcripts, "PAGE", 7)  # So that turns run across pages.

    def respond(request):
        if (roll := rng.random()) < 0.15:
            raise RuntimeError("no answer")
        reply = tool_call("recall", query=f"locker {len(got)}") if roll < 0.5 else f"Reply {len(got)}"
        got[reply if isinstance(reply, str) else full_text(reply)] = [*map(full_text, request[1:])]
        return reply

    talk = Talk(memory, respond, build=build, budget=Budget(max_messages=8))
    for number in range(12):
        with suppress(ModelError, RuntimeError):
            talk.say(rng.choice([f"My locker is number {number}.", "Show it in GBP", "Which locker was it?"]))
        if number % 4 == 1:
            talk.user.add_messages("t", [{"role": "assistant", "content": f"Added {number}"}])

    size = talk.user.thread("t").messages
    messages = [each for start in range(0, size, 7) for each in transcripts.page(viewer, "t", start)["messages"]]
    assert [each["position"] for each in messages] == [*range(size)]
    assert {"added", "no reply"} <= {each["flag"] for each in messages}
    for message in (each for each in messages if each["role"] == "assistant"):
        if message["text"].startswith("Added"):
            assert (message["turn"], message["flag"]) == (None, "added")
            continue
        where = "t", message["turn"], message["request"]
        sent = turns.sent(viewer, *where)
        assert (sent["exact"], [each["text"] for each in sent["messages"]]) == (True, got.pop(message["text"]))
        assert turns.turn(viewer, *where)["reply"]["text"] == message["text"]
    assert got == {}


@pytest.mark.local_path
def test_a_replaced_fact_is_shown_as_no_longer_true_and_shared_knowledge_as_shared(memory, viewer):
    talk = Talk(memory)
    memory.shared("handbook").add_messages("rules", [{"role": "user", "content": "The refund window is 30 days."}])
    talk.say("I live in Madrid.", "other")
    talk.say("Hello", shared=["handbook"])
    talk.say("I moved to Lisbon.", "other")
    talk.say("What was the refund window?", shared=["handbook"])
    turn = turns.turn(viewer, "t", 2)
    facts = [(each["kind"], each["text"], each["superseded"]) for each in turn["saw"]["items"] if "id" in each]
    assert facts == [
        ("fact", "I live in Madrid.", True),
        ("replaced", "I live in Madrid.", False),
        ("fact", "I moved to Lisbon.", False),
    ]
    (quoted,) = (each for each in turn["saw"]["items"] if "30 days" in each["text"])
    assert (quoted["shared"], quoted["thread"], quoted["carried"]) == ("handbook", None, False)


def test_a_request_from_before_a_cut_is_not_said_to_be_cut(memory, viewer):
    @tool
    def read() -> str:
        """Read on."""
        return "A line of the log. " * 60

    replies = ["Hello.", *(tool_call("read") for _ in range(6)), "Done."]
    talk = Talk(memory, lambda _: replies.pop(0), tools=[read], budget=Budget(tokens=2000))
    talk.say("Hi")
    talk.say("Read the log.")
    requests = [[*map(full_text, each)] for each in talk.model.requests]
    were_cut = [later[: len(earlier)] != earlier for earlier, later in pairwise(requests)]
    assert True in were_cut and not were_cut[0]
    assert [bool(turns.turn(viewer, "t", 2, index)["saw"]["cut"]) for index in range(7)] == were_cut


@pytest.mark.local_path
def test_the_general_view_has_each_projects_threads_and_overrides(memory, viewer):
    talk = Talk(memory)
    talk.say("I live in Leeds.", "general")
    talk.say("I prefer tables. I live in Paris.", "work", project="atlas")
    talk.say("I live in Oslo.", "his", "bob", project="secret")
    for project, ids in [(None, ["work", "general"]), ("atlas", ["work"]), ("secret", [])]:
        assert [each["id"] for each in searching.threads(viewing(memory, project), "live in")["threads"]] == ids
    general = preferences.preferences(viewer)
    assert (general["saved"], [(each["value"], each["project"]) for each in general["overrides"]]) == (
        [],
        [("table", "atlas")],
    )
    assert [(each["text"], each["overridden_in"]) for each in pages.facts(viewer)["rows"]] == [
        ("I live in Leeds.", ["atlas"])
    ]


def test_forget_reaches_every_project(memory):
    talk = Talk(memory)
    talk.say("The vault code is 9931.", "general")
    talk.say("The vault code is 9931.", "work", project="atlas")
    assert forgetting.forget(viewing(memory, "atlas"), ["9931"], dry_run=False)["results"][0]["counts"]["messages"] == 2
    assert "9931" not in str(talk.texts("general") + talk.texts("work"))


def test_a_later_value_of_a_forgotten_fact_is_said_to_remain(memory, viewer):
    ana = memory.user("ana")
    ana.remember("The safe is at 14 Elm Road.", replaces=ana.remember("I live at 14 Elm Road.", about="home").id)
    left = forgetting.forget(viewer, ["I live at 14 Elm Road."], dry_run=False)["left"]
    assert [each["text"] for each in left] == ["14 Elm Road"]


@pytest.mark.parametrize(
    ("text", "others", "offered"),
    [
        ("I live in Lisbon.", ["Lisbon is lovely.", "Watch it live.", "It is in there."], ["Lisbon", "live"]),
        ("my pin is tiger lily", ["So the pin is Tiger\nLily?"], ["pin is Tiger\nLily"]),
        ("Call me on 07700 900132.", ["Dialling 07700-900132 now"], ["07700-900132"]),
        ("我住在北京市朝阳区。", ["好的，北京市朝阳区。"], ["北京市朝阳区"]),
        ("I work at Café Müller.", ["cafe muller it is"], ["cafe muller"]),
        ("My flat is number 14.", ["On 14 May", "MY FLAT IS NUMBER 14."], []),
        ("Lisbon", ["Lisbon is lovely."], []),
    ],
)
def test_the_parts_that_a_forget_would_leave_are_offered(tmp_path, text, others, offered):
    with Memory.open(tmp_path / "memory.db", embeddings=None) as memory:
        memory.user("ana").add_messages("t", [{"role": "user", "content": each} for each in (text, *others)])
        memory.user("bob").add_messages("his", [{"role": "user", "content": text[:-2]}])
        for dry_run in (True, False):
            left = forgetting.forget(viewing(memory), [text], dry_run)["left"]
            assert [each["text"] for each in left] == offered


@pytest.mark.parametrize(
    ("text", "query", "words"),
    [
        ("A red bus. " + "Filler. " * 60 + "Red kites flew.", "red kite", ["Red", "kites"]),
        ("Im Cafe\u0301 um drei", "café", ["Cafe\u0301"]),
        ("Order A-1234 is late", "a1234", ["A-1234"]),
        ("我喜欢番茄汤", "番茄", ["番", "茄"]),
    ],
)
def test_a_match_is_where_most_of_the_query_is(text, query, words):
    assert [text[start:stop] for start, stop in best_match(text, query)] == words
