"""What a request quotes when nobody asked for a search. The model and the embedder are stand-ins."""

import re
from datetime import UTC, datetime

import pytest

from earmark import Budget, Memory
from earmark.search.query.cues import is_follow_up, stance_of
from earmark.testing import tool_call
from searching import StandInEmbeddings, filler, say, unasked
from talk import Talk, said


@pytest.fixture(params=["keywords", "hybrid"])
def memory(request, tmp_path):
    embeddings = StandInEmbeddings() if request.param == "hybrid" else None
    with Memory.open(tmp_path / "memory.db", embeddings=embeddings) as opened:
        yield opened


@pytest.mark.parametrize(
    ("stance", "sentences"),
    [
        ("recalling", "whats my locker code|How many bikes do I own?|remind me which flight|I forgot the gate code."),
        ("recalling", "Which hotel did you suggest?|We talked about a sauce.|¿Cuál es mi talla?|List my allergies"),
        ("personal", "How do I get to work?|Can you recommend a film?|Plan my week.|What did the tiles cost?"),
        ("asking", "What is a ryokan?|I was wondering, how do tides work?|Do you know where Ella lives?"),
        (
            "stating",
            "It rained.|Write a haiku|How is your day going?|Remind me to call.|We decided to go.",
        ),
    ],
)
def test_a_sentence_has_a_stance(stance, sentences):
    assert {each: stance_of(each) for each in sentences.split("|")} == dict.fromkeys(sentences.split("|"), stance)


def test_only_a_message_that_cannot_stand_alone_is_a_follow_up():
    leaning = (
        "And NVIDIA?|what about Kubota|¿Y en euros?|In euros?|Make it shorter.|can you translate that to French?|Why?"
        "|ok, continue|Where were we?|Do the same for Q3|What did we talk about last time?|What does that mean?"
        "|Let's pick up where we left off.|What's next?|Try the other one|那英伟达呢？|NVIDIA?"
    )
    alone = (
        "Write a haiku about trains|hi|Hello?|How are you?|Who am I?|What time is it?|Is it going to rain?|Thanks!"
        "|Translate this: good night|Fix this code for me|What is my name?|Android or iPhone, which is safer?"
        "|When was the last time Brazil won?|Write a poem that rhymes|What did we talk about yesterday?|什么是爱？"
    )
    assert [each for each in leaning.split("|") if not is_follow_up(each)] == []
    assert [each for each in alone.split("|") if is_follow_up(each)] == []


@pytest.mark.parametrize(
    "message", ["Write a haiku about trains", "hi", "What is my shoe size?", "How do hearing aids cut noise?"]
)
def test_the_last_thread_stays_out_of_an_unrelated_one(memory, message):
    say(memory, "old", "The divorce hearing went badly.", user="ana")
    talk = Talk(memory)
    talk.say(message)
    assert "divorce" not in talk.prompt


@pytest.mark.parametrize(
    ("answer", "told_after"),
    [("The wifi password is heron42.", 0), ("The wifi password is heron42.", 6), ("It says heron42 on the wifi", 1)],
)
def test_a_question_asked_again_and_again_keeps_its_answer(memory, answer, told_after):
    wordings = ["What is the wifi password?", "whats the wifi password", "Remind me of the wifi password, please."]
    talk = Talk(memory, lambda messages: f"I do not know the wifi password, in {thread}.", budget=Budget(2000))
    for number in range(14):
        if number == told_after:
            say(memory, "told", answer, user="ana")
        talk.say(wordings[number % 3], thread := f"thread {number}")
        assert ("heron42" in talk.prompt) == (number >= told_after)


@pytest.mark.parametrize("opening", [True, False])
def test_one_reply_with_the_answer_is_found_among_many_without(memory, opening):
    for number in range(60):
        say(memory, f"t{number}", "Which port does the ledger use?")
        say(memory, f"t{number}", "It listens on 8841." if number == 3 else "I don't know.", role="assistant")
    assert "It listens on 8841." in unasked(memory, "Which port does the ledger use?", opening=opening)


def test_yesterday_is_the_users_yesterday(tmp_path):
    evening = datetime(2026, 3, 19, 2, tzinfo=UTC)  # 7 pm on the 18th in Los Angeles.
    script = [tool_call("recall", query="yesterday"), "Done."]
    with Memory.open(tmp_path / "memory.db", embeddings=None, clock=lambda: evening) as memory:
        for day, subject in ((16, "canoes"), (17, "bees"), (18, "taxes")):
            say(memory, subject, f"All about {subject}.", time=datetime(2026, 3, day, 18, tzinfo=UTC), user="ana")
        talk = Talk(memory, lambda messages: script.pop(0) if said(messages) == "Search." else "Noted.")
        assert talk.user.recall("yesterday")[0].text == "All about taxes."
        talk.user.set_preference("timezone", "America/Los_Angeles")
        assert talk.user.recall("yesterday")[0].text == "All about bees."
        talk.say("What did we talk about yesterday?")
        assert [subject for subject in ("canoes", "bees", "taxes") if subject in talk.prompt] == ["bees"]
        talk.user.remove_preference("timezone")
        state = talk.say("Search.", "tool", preferences={"timezone": "America/Los_Angeles"})
        assert "bees" in state["messages"][-2].text and "taxes" not in state["messages"][-2].text


def test_a_saved_fact_is_found_until_it_is_removed(memory):
    script = [tool_call("recall", query="ledger deploys"), "Done."]
    talk = Talk(memory, lambda messages: script.pop(0))
    fact = talk.user.remember("The ledger is deployed on Tuesdays.")
    talk.user.remember("The cat is called Miso.")
    assert [(each.role, each.text) for each in talk.user.recall("when is ledger deployed")] == [("fact", fact.text)]
    assert talk.user.recall("ledger", max_chars=10) == talk.user.recall("ledger", limit=0) == []
    assert fact.text in talk.say("Look it up.")["messages"][-2].text
    talk.user.remove_fact(fact.id)
    assert not any("Tuesdays" in each.text for each in talk.user.recall("ledger Tuesdays"))


def test_what_is_outdated_is_quoted_only_for_the_past_or_for_what_else_it_says(memory):
    talk = Talk(memory)
    talk.say("I live in Lisbon.", "a")
    talk.say("I work at Alder. The canteen there serves excellent dumplings.", "b")
    talk.say("I live in Porto.", "c")
    talk.user.remember("I work at Birch.", replaces=next(f.id for f in talk.user.facts() if "Alder" in f.text))
    talk.say("Where do I live?", "d")
    assert "Lisbon" not in talk.prompt
    talk.say("Where did I live before?", "e")
    assert re.search(r"ENDED.*I live in Lisbon", talk.prompt)
    talk.say("Which dumplings do I like?", "f")
    assert "serves excellent dumplings" in talk.prompt


def test_recall_keeps_to_a_quarter_of_the_budget_and_stops_growing_at_the_default(memory):
    say(memory, "old", *filler(300), user="ana")
    for tokens in (3000, 8000, 24_000):
        state = Talk(memory, budget=Budget(tokens)).say("What did I say about the beds in my garden?", f"t{tokens}")
        assert min(tokens, 8000) / 5 < state["receipt"]["tokens"]["recall"] <= min(tokens, 8000) / 4


def test_later_in_a_thread_only_a_question_about_the_past_gets_all_the_room(memory):
    say(memory, "old", *filler(100))
    past, present, general, remark = (
        len(unasked(memory, message))
        for message in ("Which bed did I water?", "Which bed do I water?", "Which bed needs water?", "Water the bed.")
    )
    assert past > 3 * present > 6 * general > remark == 0


def test_a_users_longer_message_is_quoted_whole_and_a_long_reply_more_than_once(memory):
    told = " ".join(["The kayak is booked.", *filler(16), "It leaves at nine."])
    reply = " ".join(["Kayak hire costs 40.", *filler(60), "A kayak guide costs 90."])
    say(memory, "a", told)
    say(memory, "b", reply, role="assistant")
    found = unasked(memory, "What did we say about the kayak?")
    assert told in found and "costs 40" in "".join(found) and "costs 90" in "".join(found)


def test_a_query_is_not_embedded_when_meaning_could_recall_nothing(tmp_path):
    embedder = StandInEmbeddings()
    with Memory.open(tmp_path / "memory.db", embeddings=embedder) as memory:
        assert unasked(memory, "Where is my dog?") == [] and not embedder.seen
        say(memory, "t", "Our dog snores.", id="m")
        embedder.seen.clear()
        assert unasked(memory, "Where is my dog?", "t", skip=["m"]) == []
        for message in ("Thanks, that's great!", "The trains are late this winter.", "What did I say yesterday?"):
            assert unasked(memory, message) == []
        assert not embedder.seen
        assert unasked(memory, "Where is my puppy?") == ["Our dog snores."]


def test_messages_are_embedded_after_the_reply_and_never_before_the_request(tmp_path):
    embedder = StandInEmbeddings()
    with Memory.open(tmp_path / "memory.db", embeddings=None) as plain:
        say(plain, "old", "Our dog snores.", user="ana")
    with Memory.open(tmp_path / "memory.db", embeddings=embedder) as hybrid:
        talk = Talk(hybrid, lambda messages: "Too early." if "Our dog snores." in embedder.seen else "Yes.")
        assert talk.say("Does my dog snore?")["messages"][-1].text == "Yes."
        assert "Our dog snores." in talk.prompt and "Our dog snores." in embedder.seen


def test_the_default_embedder_does_not_take_a_shared_language_for_a_shared_subject(tmp_path, minilm):
    with Memory.open(tmp_path / "memory.db") as memory:
        for told, unrelated, related in [
            ("My divorce hearing went badly", "How does an engine work?", "How did the separation from my wife go?"),
            ("我的离婚听证会很不顺利", "写一首关于火车的俳句", "我的听证会怎么样？"),
            ("Моё слушание о разводе прошло плохо", "Напиши хайку о поездах", "Как прошло моё слушание?"),
            ("Mi audiencia de divorcio fue muy mal", "¿Cuál es mi talla de zapatos?", "¿Cómo fue mi audiencia?"),
        ]:
            say(memory, told, told)
            assert unasked(memory, unrelated, opening=True) == []
            assert unasked(memory, related, opening=True)[0] == told
