"""The many ways in which a learner may word a true answer."""

import json
from datetime import date
from decimal import Decimal

import pytest

from earmark import Memory
from earmark.testing import StandInModel
from stand_in_learner import tell, texts


def entry(text, quote, kind="fact", **fields):
    return {"text": text, "quote": quote, "kind": kind, "about": ["page"]} | fields


def answer(*additions, end=()):
    return json.dumps({"add": additions, "end": end})


@pytest.fixture
def learn(tmp_path):
    """Has the learner give this answer to these messages, and returns the user."""
    with Memory.open(tmp_path / "m.db", embeddings=None, learner=(model := StandInModel())) as memory:

        def read(messages, reply):
            model.respond = lambda _: reply
            tell(user := memory.user("ana"), *messages)
            memory.flush()
            return user

        yield read


BEES = entry("Keeps bees", "keep bees")


@pytest.mark.parametrize("form", ["Here it is:\n%s", "%s\nAnything else?", "Sure:\n```JSON\n%s\n```\nSee `add`."])
def test_words_around_the_answer_are_passed_over(learn, form):
    assert texts(learn(["I keep bees"], form % answer(BEES))) == ["Keeps bees"]


def test_an_empty_object_says_that_nothing_changed(learn):
    assert learn(["Hello"], "{}").learning().waiting == 0


@pytest.mark.parametrize(
    "fields", [{"kind": "Fact"}, {"about": [""]}, {"message": "n1"}, {"replaces": []}, {"date": "2027-03"}]
)
def test_a_slip_in_a_field_does_not_cost_the_fact(learn, fields):
    assert texts(learn(["I keep bees"], answer(BEES | fields))) == ["Keeps bees"]


@pytest.mark.parametrize(
    ("said", "given", "meant"),
    [("1,200", "1,200", "1200"), ("3.5k", "3.5k", "3500"), ("twelve quid", "£12", "12"), ("12,50", "12,50 €", "12.5")],
)
def test_an_amount_may_come_as_text(learn, said, given, meant):
    rent = entry("Rent", "rent", "amount", amount=given, unit="GBP", date="2026-03-01T09:00")
    (fact,) = learn([f"rent was {said}"], answer(rent)).facts()
    assert (fact.amount, fact.date) == (Decimal(meant), date(2026, 3, 1))


def test_an_ending_may_use_other_words(learn):
    learn(["I keep bees"], answer(BEES))
    user = learn(["Sold the hives"], answer(end=[{"id": "f1", "quote": "sold", "reason": "Completed"}]))
    assert [fact.ended for fact in user.history()] == ["done"]


@pytest.mark.parametrize(
    ("messages", "total"),
    [(["coffee 3"], 3), (["coffee 3"] * 2, 6), (["two of them, coffee 3"], 6), (["coffee 3, and later 3"], 6)],
)
def test_a_repeated_entry_counts_twice_only_if_the_user_said_so(learn, messages, total):
    coffee = entry("Coffee", "coffee 3", "amount", amount=3, unit="GBP")
    assert learn(messages, answer(coffee, coffee)).totals("page") == {"GBP": total}


def test_a_unit_keeps_the_spelling_that_its_page_has(learn):
    for number, unit in enumerate(["EUR", "euros", "steps", "Step"], 2):
        user = learn([f"it was {number}"], answer(entry("It", "it was", "amount", amount=number, unit=unit)))
    assert user.totals("page") == {"EUR": 5, "steps": 9}


def test_an_amount_that_is_only_in_the_text_is_summed(learn):
    entries = [entry("Lunch for 2 cost £12.50", "lunch", "amount"), entry("Tea was £2 or £3", "tea", "amount")]
    user = learn(["lunch for 2 was £12.50", "tea was £2 or £3"], answer(*entries))
    assert user.totals("page") == {"GBP": Decimal("12.50")}


@pytest.mark.parametrize(("own_id", "name"), [(None, "Buy milk"), ("f1", "f1")], ids=["by text", "by a used id"])
def test_an_item_is_added_and_ended_in_one_batch(learn, own_id, name):
    learn(["I keep bees"], answer(BEES))
    milk, done = entry("Buy milk", "add milk", "item", id=own_id), {"fact": name, "quote": "got the", "reason": "done"}
    assert texts(learn(["add milk", "got the milk"], answer(milk, end=[done]))) == ["Keeps bees"]


def test_a_fact_is_saved_though_the_one_that_it_replaces_was_refused(learn):
    first, second = entry("Lives in Leeds", "Derby", id="a"), entry("Lives in York", "York", replaces="a")
    assert texts(learn(["I live in Derby", "I moved to York"], answer(first, second))) == ["Lives in York"]


def test_the_same_words_with_a_new_figure_change_the_fact(learn):
    for limit in (50, 60):
        user = learn([f"budget is {limit}"], answer(entry("Food budget", "budget", amount=limit, period="weekly")))
    assert [(fact.amount, fact.period) for fact in user.facts()] == [(60, "week")]
