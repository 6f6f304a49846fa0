"""Search by keyword and by meaning. The embedder here is a stand-in."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import SystemMessage, ToolMessage

from earmark import Memory, build_graph
from earmark.access import Access
from earmark.memory import database_of
from earmark.search.query.dates import dates_in
from earmark.testing import StandInModel
from earmark.text.passages import spans
from searching import NOW, StandInEmbeddings, filler, say, texts, unasked

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["keywords", "hybrid"])
def either(request, location):
    with Memory.open(location, embeddings=StandInEmbeddings() if request.param == "hybrid" else None) as opened:
        yield opened


@pytest.mark.parametrize(
    ("said", "query"),
    [
        ("我下个月搬到北京工作", "北京"),
        ("我养了一只猫", "猫"),
        ("来週は東京タワーに行きます", "タワー"),
        ("서울에서 살아요", "서울"),
        ("मुझे किताब पसंद है", "किताब"),
        ("We met at the Café Zoë in Łódź", "cafe zoe lodz"),
        ("The resume is on Hauptstrasse", "RÉSUMÉ Hauptstraße"),
        ("She runs marathons", "running a marathon"),
        ("Order A-1234 shipped", "a1234"),
        ("Write to a.b@example.com", "a.b@example.com"),
        ("The zebra escaped", "\"zebra* AND (NOT col:^x) NEAR/9 {y z} -- '; DROP TABLE passages; % _ \\ & !"),
        ("The zebra escaped", "zebra \x00 \ud800 🦓"),
        pytest.param("The zebra escaped", "Some long preamble. " * 5000 + "Where is the zebra?", id="100 KB"),
    ],
)
def test_a_query_matches_whatever_its_script_accents_or_syntax(either, said, query):
    say(either, "t", *filler(5), said, "Order B-1234 shipped", "上海很大")
    assert texts(either, query)[0] == said


@pytest.mark.parametrize("query", ["", "  ", "?!*", "the of and", "unheard"])
def test_a_query_with_nothing_to_match_finds_nothing(memory, query):
    say(memory, "t", "The end of the line, and more.")
    assert texts(memory, query) == texts(memory, query, user="nobody") == []


def test_an_excerpt_keeps_its_own_time_and_source(memory):
    then = datetime(2021, 5, 4, tzinfo=UTC)
    say(memory, "old", "I climbed Snowdon last week.", id="m1", name="Ann", time=then)
    [found] = memory.user("ann").recall("Snowdon")
    assert (found.message_id, found.thread_id, found.time, found.name) == ("m1", "old", then, "Ann")


@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "x" * 300, "北京。", " " * 90, "a" * 45]), max_size=150))
def test_passages_cover_a_message_and_none_is_short(parts):
    text = "".join(parts)
    found = spans(text)
    assert all(min(400, len(text)) <= stop - start <= 560 for start, stop in found)
    covered = {at for start, stop in found for at in range(start, stop)}
    assert all(at in covered for at, character in enumerate(text) if not character.isspace())


def test_a_long_message_gives_the_passage_that_matches(either):
    long = " ".join([*filler(60), "The vault code is 8841.", *filler(60)])
    say(either, "t", long, role="assistant")
    [found] = texts(either, "vault code")
    assert "The vault code is 8841." in found and found in long and 400 <= len(found) <= 560


def test_an_excerpt_that_does_not_fit_is_passed_over(memory):
    say(memory, "a", "Kayak rental prices. " * 15)
    say(memory, "b", "A kayak.")
    assert len(texts(memory, "kayak rental")) == 2
    assert texts(memory, "kayak rental", max_chars=100) == ["A kayak."]
    assert texts(memory, "kayak rental", limit=0) == []


def test_instructions_and_echoes_of_memory_are_not_searched(memory):
    results = [ToolMessage(f"zebra {name}", name=name, tool_call_id=name) for name in ("recall", "remember", "zoo")]
    memory.user("ann").add_messages("t", [SystemMessage("zebra rules"), *results])
    assert texts(memory, "zebra") == ["zebra zoo"]


def test_users_and_private_threads_are_kept_apart(either):
    say(either, "bobs", "Bob's zebra", user="bob")
    say(either, "open", "An open zebra")
    graph = build_graph(StandInModel(respond=lambda messages: ""), either)
    config = {"configurable": {"thread_id": "private", "user_id": "ann", "scope": "thread"}}
    graph.invoke({"messages": [("user", "A private zebra")]}, config)
    assert texts(either, "zebra") == texts(either, "zebra", thread_id="bobs") == ["An open zebra"]
    assert {*texts(either, "zebra", thread_id="private")} == {"An open zebra", "A private zebra"}
    assert texts(either, "zebra", thread_id="private", only_thread=True) == ["A private zebra"]
    assert texts(either, "zebra", thread_id="open", only_thread=True) == ["An open zebra"]
    assert texts(either, "zebra", thread_id="bobs", only_thread=True) == []


def test_a_fork_adds_no_duplicates(either):
    say(either, "t", *filler(12))
    forks = [either.user("ann").fork("t") for _ in range(8)]
    found = database_of(either).search.recall(Access("ann", forks[2]), "gardening", limit=10, now=NOW)
    assert len({each.text for each in found}) == len(found) == 10
    assert {each.thread_id for each in found} == {forks[2]}


def test_the_window_is_skipped_and_crowds_nothing_out(either):
    say(either, "t", "My order number is 5512.", *(f"Order number talk {number}" for number in range(120)))
    window = [message.id for message in either.user("ann").transcript("t")[1:]]
    either.user("ann").fork("t")
    found = unasked(either, "what was my order number?", thread_id="t", skip=window)
    assert found == ["My order number is 5512."]


def test_old_messages_are_found_under_many_newer_ones(memory):
    say(memory, "old", "The xylophone is upstairs.", "Water the piano.", "My order number is 5512.")
    say(memory, "new", *filler(300), *filler(300, about="piano lessons"), role="assistant")
    memory.user("ann").add_messages("tool", [ToolMessage("order number 7, shipped. " * 6000, tool_call_id="1")])
    assert texts(memory, "xylophone")[0] == "The xylophone is upstairs."
    assert "Water the piano." in texts(memory, "water piano")
    assert "My order number is 5512." in unasked(memory, "what was my order number?")


@pytest.mark.parametrize("history", [0, 200])
@pytest.mark.parametrize(
    ("said", "question"),
    [
        ("My order is A-1234.", "what was my order number?"),
        ("Hi, my name is Priya.", "What's my name?"),
        ("We picked the ryokan in Kyoto.", "Lovely weather here. The kids are at school. What did we say about Kyoto?"),
        ("The wifi password is heron42.", "What is the wifi password?"),
        ("我的订单号是5512", "我的订单号是多少？"),
    ],
)
def test_a_question_about_the_past_brings_it_back_unasked(either, history, said, question):
    say(either, "t", said, *filler(history))
    found = unasked(either, question)
    assert found[0] == said and len(found) <= 3  # The two messages after it may say more of it.


@pytest.mark.parametrize(
    "message",
    ["Thanks, that's great!", "How are you?", "What is the capital of Peru?", "Note on gardening: bed needs water."],
)
def test_small_talk_and_more_of_the_same_bring_nothing_back(either, message):
    say(either, "t", "Thanks, that is great. How are you?", "We need more capital for the shop.", *filler(60))
    assert unasked(either, message) == []


def test_an_answer_is_found_by_the_question_before_it(memory):
    say(memory, "t", *filler(5))
    say(memory, "t", "What is your booking reference?", role="assistant")
    say(memory, "t", "QX7", *filler(5))
    assert "QX7" in unasked(memory, "what was my booking reference?")


def test_a_question_that_tells_something_ranks_as_a_statement_does(memory):
    told = "We moved the ledger to port 8841 behind the proxy on the staging cluster, so how do I open the firewall?"
    say(memory, "a", told)
    say(memory, "b", "Is the ledger slow?")
    say(memory, "c", "A ledger keeps the accounts of a business, and every entry in it has a debit.", role="assistant")
    assert texts(memory, "ledger")[0] == told


def test_a_message_is_found_by_the_words_of_its_long_reply(memory):
    say(memory, "t", "Two people got the same seat.", id="told")
    say(memory, "t", " ".join([*filler(20), "That is a race condition.", *filler(20)]), role="assistant", id="reply")
    user = memory.user("ann")
    assert {each.message_id for each in user.recall("race condition")} == {"told", "reply"}
    assert [each.message_id for each in user.recall("What did you say about the race condition?")] == ["reply"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("What was your advice on sourdough?", "Feed my sourdough."),
        ("How did my sourdough do? Keep your answer short.", "My sourdough sank."),
        ("What is your advice for my sourdough?", "My sourdough sank."),
    ],
)
def test_the_user_comes_first_unless_an_earlier_reply_is_asked_for(memory, query, first):
    say(memory, "a", "My sourdough sank.")
    say(memory, "b", "Feed my sourdough.", role="assistant")
    assert texts(memory, query)[0] == first


def test_the_named_speaker_or_else_the_user_comes_first(memory):
    say(memory, "a", "The sourdough rose.", name="Ann")
    say(memory, "b", "The sourdough sank.", name="Bob Lee", role="assistant")
    say(memory, "c", "The sourdough burnt.", role="assistant")
    assert texts(memory, "How was Ann's sourdough?")[0] == "The sourdough rose."
    assert texts(memory, "How was Bob's sourdough?")[0] == "The sourdough sank."
    assert texts(memory, "sourdough")[-1] == "The sourdough burnt."


def test_a_named_day_finds_what_was_said_on_it_or_of_it(memory):
    say(memory, "a", "Lunch was ramen.", time=datetime(2025, 5, 3, 13))
    say(memory, "b", "Lunch was soup.", time=NOW - timedelta(days=1))
    say(memory, "c", "Lunch on June 9th is booked.", time=datetime(2025, 1, 1))
    say(memory, "d", "Lunch was late.", time=datetime(2025, 6, 9))
    assert texts(memory, "lunch on 3 May 2025")[0] == "Lunch was ramen."
    assert unasked(memory, "What did we discuss yesterday?") == ["Lunch was soup."]
    assert texts(memory, "Is anything booked for 9 June 2025?")[0] == "Lunch on June 9th is booked."


@pytest.mark.parametrize(
    ("words", "first", "days"),
    [
        ("on 2024-02-29", "2024-02-29", 1),
        ("the 3rd of May, 2023", "2023-05-03", 1),
        ("Sept 5, 2023", "2023-09-05", 1),
        ("12/31/2023", "2023-12-31", 1),
        ("in December 2023", "2023-12-01", 31),
        ("during 2024", "2024-01-01", 366),
        ("in February", "2026-02-01", 28),
        ("last week", "2026-03-09", 7),
        ("last month", "2026-02-01", 28),
        ("last Wednesday", "2026-03-11", 1),
        ("3 days ago", "2026-03-15", 1),
        ("two weeks ago", "2026-03-01", 7),
        ("the day before yesterday", "2026-03-16", 1),
        ("last weekend", "2026-03-14", 2),
        ("what did I eat this morning", "2026-03-18", 1),
        ("what happened this week", "2026-03-16", 3),
    ],
)
def test_dates_are_read(words, first, days):
    start = datetime.fromisoformat(first).replace(tzinfo=UTC).timestamp()
    assert dates_in(words, NOW).periods[0] == (start, start + days * 86400)


def test_other_words_are_not_dates():
    assert not dates_in("May I march to 99/99/2023 with order 2023? What is on today?", NOW).periods
