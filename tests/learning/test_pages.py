"""Kinds, pages, dates and amounts, through everything that stores or takes back a fact."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from earmark import Memory, NotFoundError, Page, UsageError
from earmark.memory import database_of
from stand_in_learner import add, end, learner, tell, texts

MARCH = datetime(2026, 3, 2, 9, tzinfo=UTC)
SCRIPT = {
    "milk and stamps": [add("milk", "shopping", kind="item"), add("stamps", "shopping", kind="item")],
    "got the milk": [end("milk")],
    "scrap the stamps": [end("stamps", "cancelled")],
    "paint was 64": [add("Paint cost 64", ["house", "paint"], kind="amount", amount=64, unit="GBP")],
    "46 not 64": [add("Paint cost 46", ["house", "paint"], kind="amount", amount=46, unit="GBP", corrects="Paint")],
    "refunded": [end("Paint", "cancelled")],
    "coffee 3.10": [add("Coffee", "food", kind="amount", amount="3.10", unit="GBP")],
    "live in Derby": [add("Lives in Derby", "home", core=True)],
    "moved to York": [add("Lives in York", "home", core=True, replaces="Derby")],
    "Forget where": [end("Lives in", "forget")],
}


def spend(user, day, amount, unit="GBP", about=("food", "lunch")):
    return user.remember("Lunch", kind="amount", about=about, date=date(2026, 3, day), amount=amount, unit=unit)


def test_totals_are_exact_count_both_ends_and_never_mix_units(memory):
    user = memory.user("ana")
    entries = [spend(user, 1, "0.1"), spend(user, 2, 0.2), spend(user, 2, 0.2), spend(user, 3, 7, "EUR", "Food")]
    user.remember("Budget", about="food", amount=70, unit="GBP", period="week")
    assert user.totals("FOOD") == {"GBP": Decimal("0.5"), "EUR": 7}
    assert user.totals("lunch", date(2026, 3, 2), date(2026, 3, 2)) == {"GBP": Decimal("0.4")}
    user.end_fact(entries[0].id, "wrong")
    assert user.totals("lunch") == {"GBP": Decimal("0.4")} and user.totals("nothing") == {}
    assert user.pages() == [Page("food", 4), Page("lunch", 2)] and memory.user("bob").totals("food") == {}
    with database_of(memory).backend.read() as sql:
        [(total,)] = sql.rows("SELECT SUM(amount) FROM facts WHERE kind = 'amount' AND unit = 'GBP' AND ended IS NULL")
    assert float(total) == pytest.approx(0.4)


@pytest.mark.parametrize(
    "given",
    [
        {"kind": "note"},
        {"kind": "amount"},
        {"amount": "NaN"},
        {"amount": "1e999999"},
        {"amount": "twelve"},
        {"about": ["a", "b", "c", "d"]},
        {"about": [" "]},
        {"date": "2026-03-01"},
        {"expires": MARCH},
        {"period": "fortnight"},
    ],
)
def test_a_bad_detail_is_refused(tmp_path, given):
    with Memory.open(tmp_path / "m.db", embeddings=None) as memory, pytest.raises(UsageError):
        memory.user("ana").remember("Lunch", **given)


def test_with_pages_nothing_else_ends_and_an_edit_keeps_its_details(memory):
    user = memory.user("ana")
    user.remember("I live in Porto", about="home")
    user.remember("I live in Rome", about="home")
    lunch = spend(user, 1, 9)
    edited = user.remember("Lunch with Bo", replaces=lunch.id, amount=11)
    assert texts(user, about="Home") == ["I live in Porto", "I live in Rome"]
    assert (edited.id, edited.about, edited.date, user.totals("food")) == (
        lunch.id,
        lunch.about,
        lunch.date,
        {"GBP": 11},
    )


def test_an_ended_fact_stays_in_the_history_and_an_expired_one_is_not_current(memory):
    user, yesterday = memory.user("ana"), datetime.now(UTC).date() - timedelta(days=1)
    milk = user.remember("milk", kind="item", about="shopping")
    user.remember("On antibiotics", about="health", expires=yesterday)
    assert user.end_fact(milk.id).ended == "done" and texts(user) == [] and user.pages() == []
    assert [(each.text, each.ended) for each in user.history()] == [("milk", "done"), ("On antibiotics", None)]
    with pytest.raises(UsageError, match="ended already"):
        user.end_fact(milk.id)
    with pytest.raises(NotFoundError):
        memory.user("bob").end_fact(milk.id)


@pytest.mark.parametrize("together", [True, False], ids=["one batch", "a batch each"])
def test_items_and_amounts_follow_what_is_said(open_with, together):
    user = open_with(learner(SCRIPT)).user("ana")
    said = ["add milk and stamps", "got the milk", "scrap the stamps", "paint was 64", "46 not 64", "coffee 3.10"]
    for number, text in enumerate([*said, "coffee 3.10"]):
        tell(user, text, thread="t" if together else str(number))
        texts(user, wait=not together)
    assert (user.totals("house"), user.totals("food")) == ({"GBP": 46}, {"GBP": Decimal("6.20")})
    assert {each.text: each.ended for each in user.history() if each.ended} == {
        "milk": "done",
        "stamps": "cancelled",
        "Paint cost 64": "wrong",
    }
    tell(user, "it was refunded", thread="last")
    assert user.totals("house") == {}
    user.undo("last")
    assert user.totals("paint") == {"GBP": 46}


def test_the_order_of_saying_decides_whatever_the_order_of_reading_or_the_clock(open_with):
    now = [MARCH + timedelta(days=400)]
    script = SCRIPT | {"lived in Hull": [add("Lives in Hull", "home", replaces="York")]}
    user = open_with(learner(script), clock=lambda: now[0]).user("ana")
    tell(user, "I live in Derby")
    now[0] = MARCH
    tell(user, "I moved to York", thread="later")
    assert texts(user) == ["Lives in York"]
    tell(user, "I have lived in Hull a while", thread="old", time=MARCH - timedelta(days=9))
    assert texts(user) == ["Lives in York"] and len(user.history()) == 3


def test_a_fork_does_not_count_an_amount_twice(open_with):
    user = open_with(model := learner(SCRIPT)).user("ana")
    tell(user, "coffee 3.10")
    user.fork("t")
    assert user.totals("food") == {"GBP": Decimal("3.10")} and user.consolidate(model).calls == 0


def test_an_export_carries_every_field_and_what_is_still_unread(open_with, tmp_path):
    memory = open_with(learner(SCRIPT))
    ana = memory.user("ana")
    tell(ana, "add milk and stamps", "got the milk", "paint was 64", "46 not 64")
    ana.remember("Budget", about="house", amount=950, unit="GBP", period="month", expires=date(2099, 1, 1), core=True)
    before = ana.history()
    tell(ana, "coffee 3.10")
    ana.export(path := tmp_path / "ana.json")
    (copy := memory.user("copy")).import_file(path)
    copy.import_file(path)
    fields = ("id", "text", "kind", "about", "date", "expires", "amount", "unit", "period", "core", "ended", "until")
    assert [[getattr(each, name) for name in fields] for each in copy.history()[:-1]] == [
        [getattr(each, name) for name in fields] for each in before
    ]
    assert copy.totals("food") == {"GBP": Decimal("3.10")} and json.loads(path.read_text())["earmark"] == 3


def test_forget_reaches_a_pages_name_and_erase_a_project_that_has_only_facts(memory, tmp_path):
    ana, project = memory.user("ana"), memory.user("ana", project="x")
    ana.remember("Bring cake", kind="item", about=["Zorbulon party"])
    project.remember("Ship it", kind="item", about="launch")
    assert ana.forget("zorbulon")["facts"] == 1 and ana.pages() == []
    ana.export(tmp_path / "ana.json")
    assert "Ship it" in (written := (tmp_path / "ana.json").read_text()) and "Zorbulon" not in written
    ana.erase()
    with database_of(memory).backend.read() as sql:
        assert [sql.rows(f"SELECT 1 FROM {table}") for table in ("facts", "fact_pages", "learners")] == [[], [], []]


def test_a_project_overrides_a_general_fact_and_cannot_end_it(open_with):
    memory = open_with(learner(SCRIPT))
    ana, project = memory.user("ana"), memory.user("ana", project="novel")
    tell(ana, "I live in Derby", "add milk and stamps")
    texts(ana)
    tell(project, "I moved to York", "got the milk", thread="p")
    assert texts(ana) == ["Lives in Derby", "milk", "stamps"] and "Lives in York" in texts(project)
    assert "Derby" not in project.context("Where do I live?").partition("Quotations")[0]
    assert "general memory" in project.learning().refused[0].reason


def test_a_corrected_amount_keeps_its_day_and_unit(open_with):
    correction = add("Paint cost 46", "paint", kind="amount", amount=46, corrects="Paint")
    user = open_with(learner(SCRIPT | {"46 not 64": [correction]})).user("ana")
    tell(user, "The paint was 64", time=MARCH)
    tell(user, "Sorry, 46 not 64", time=MARCH + timedelta(days=9))
    assert user.totals("paint", until=MARCH.date()) == {"GBP": 46}


def test_a_currency_is_one_unit_however_the_learner_spells_it(open_with):
    spent = {"bus 2": "GBP", "tram 3": "gbp", "taxi 9": "£", "luggage 20": "pounds"}
    script = {
        said: [add(said, "travel", kind="amount", amount=int(said.split()[1]), unit=unit)]
        for said, unit in spent.items()
    }
    tell(user := open_with(learner(script)).user("ana"), *spent)
    assert user.totals("travel") == {"GBP": 14, "pounds": 20}  # Pounds may be a weight.
