"""Moving, merging and correcting facts by hand, and closing a task. A scripted stand-in learns."""

from decimal import Decimal

import pytest

from earmark import Memory, NotFoundError, UsageError
from earmark.testing import tool_call
from stand_in_learner import add, learner, texts
from talk import Talk

SCRIPT = {
    "12 on lunch": [add("Lunch", ["lunch", "food"], kind="amount", amount=12, unit="EUR")],
    "lunch was 14": [add("Lunch", ["lunch", "food"], kind="amount", amount=14, unit="EUR", corrects="Lunch")],
    "3 on tea at Quillon's": [add("Tea at Quillon's", "drinks", kind="amount", amount=3, unit="EUR")],
}


@pytest.fixture
def talk(location):
    with Memory.open(location, embeddings=None, learner=learner(SCRIPT)) as memory:
        talk = Talk(memory)
        for said in ("I spent 3 on tea at Quillon's.", "I spent 12 on lunch.", "Sorry, lunch was 14."):
            talk.say(said)
            memory.flush()
        yield talk


def counts(user):
    return {page.name: page.count for page in user.pages()}


def test_the_next_request_follows_a_merge_and_undo_and_forget_still_reach_its_facts(talk, tmp_path):
    ana = talk.user
    before = [(each.text, each.quote, each.time, each.ended) for each in ana.history()]
    ana.export(tmp_path / "before.json")
    talk.say("What did food cost in total?", "asking")
    assert "14 EUR, count 1" in talk.prompt

    ana.rename_page("Drinks", "FOOD")
    ana.rename_page("food", "Groceries")
    ana.import_file(tmp_path / "before.json")
    assert counts(ana) == {"Groceries": 2, "lunch": 1}
    assert [(each.text, each.quote, each.time, each.ended) for each in ana.history()] == before
    talk.say("And groceries in total?", "asking")
    assert "17 EUR, count 2" in talk.prompt and 'Page "food"' not in talk.prompt and "drinks" not in talk.prompt

    ana.undo("t")
    assert ana.totals("groceries") == {"EUR": Decimal(15)}
    ana.forget("Quillon")
    ana.undo("t")
    assert ana.history() == []


def test_a_move_replaces_one_page_or_all_and_a_batch_is_all_or_none(talk):
    ana = talk.user
    tea, lunch = (each.id for each in ana.facts())
    ana.move_facts([lunch], "work meals", source="lunch")
    assert counts(ana) == {"drinks": 1, "food": 1, "work meals": 1}
    for change in (ana.end_facts, ana.remove_facts, lambda ids: ana.move_facts(ids, "other")):
        with pytest.raises(NotFoundError, match="no fact 'none'"):
            change([tea, "none"])
        with pytest.raises(UsageError, match="a list"):
            change(tea)
    assert texts(ana, about="drinks") == ["Tea at Quillon's"]
    ana.move_facts([tea, lunch], "drinks")
    ana.rename_page("drinks", "Drinks")
    assert counts(ana) == {"Drinks": 2}


def test_a_fact_that_rules_filed_reaches_the_request_on_the_page_that_it_was_moved_to(memory):
    talk = Talk(memory)
    talk.user.move_facts([talk.user.remember("The spare key is under the geranium.").id], "allotment")
    talk.say("What do you know about the allotment?")
    assert 'Page "allotment"' in talk.prompt and "geranium" in talk.prompt


def test_closing_a_task_keeps_the_thread_and_no_other_thread_is_offered_it(memory):
    replies = [tool_call("update_task", goal="Move billing", next_step="Switch the DNS")]
    talk = Talk(memory, lambda _: replies.pop() if replies else "Noted.")
    talk.say("Start.")
    talk.user.close_task("t")
    assert talk.user.tasks() == []
    assert not talk.say("Hello again.")["task"] and len(talk.texts()) == 6
    talk.say("What is unfinished?", "other")
    assert "Switch the DNS" not in talk.prompt
