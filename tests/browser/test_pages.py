"""Memory as pages: lists, events, amounts, reviewing many facts, and the learner. A scripted stand-in learns."""

import re
import socket
import threading
from contextlib import contextmanager
from datetime import UTC, date, datetime

import pytest
import uvicorn
from playwright.sync_api import expect

from browsing import confirm, look_again, open_fact, overflows, part, press, resize
from earmark import Budget, Memory
from earmark.memory import database_of
from earmark.models.chat.choose import ChosenModel
from earmark.stores.server import keys
from earmark.testing import StandInModel
from earmark.web.api.app import server_app
from stand_in_learner import add, learner, tell, texts
from talk import Talk

SCRIPT = {
    "milk and stamps": [add("Milk", "shopping", kind="item"), add("Stamps", "shopping", kind="item")],
    "a parrot": [add("The parrot is 97 years old.", "pets")],
}


@pytest.fixture
def memory(tmp_path):
    friday = datetime(2026, 4, 10, 9, tzinfo=UTC)
    with Memory.open(tmp_path / "memory.db", embeddings=None, learner=learner(SCRIPT), clock=lambda: friday) as opened:
        yield opened


def open_page(page, name):
    press(page.locator(".page-cards"), name, "link")
    expect(page.locator("h1:focus")).to_have_text(name)


def test_what_waits_is_read_and_its_list_is_ticked_off_by_keyboard(memory, page):
    ana = memory.user("ana")
    tell(ana, "We need milk and stamps.", "I have a parrot.")
    page.goto("")
    press(page, "2 messages not read yet", "link")
    expect(page.locator(".caution")).to_contain_text("A batch starts at")
    press(page, "Read them now")
    sections = ["Nothing waits.", re.compile("97 years old.Not saved: .+"), re.compile("Stamps.*Milk")]
    expect(page.locator(".sheet section")).to_contain_text(sections)

    press(page, "Memory", "link")
    open_page(page, "shopping")
    assert "shopping" not in page.url
    page.get_by_label("Done: Milk").press("ArrowDown")
    page.keyboard.press("Space")
    expect(page.locator(".over .value")).to_have_text(["Stamps"])
    expect(page.get_by_label("Done: Stamps")).to_be_focused()
    assert texts(ana) == ["Milk"]
    page.keyboard.press("Space")
    expect(page.locator(".over")).to_have_count(0)
    assert texts(ana, about="shopping") == ["Milk", "Stamps"]
    open_fact(page, "Milk")
    expect(page.locator("[open] blockquote")).to_have_text("“milk and stamps”")
    press(page.locator("[open]"), "We need", "link")
    expect(page.locator(".message:focus")).to_contain_text("We need milk and stamps.")


def test_events_lie_in_date_order_and_amounts_have_totals_a_goal_and_a_chart_on_a_phone(memory, page):
    ana = memory.user("ana")
    for text, day in [("Porto", 25), ("Quiz", 2), ("Dentist", 14), ("Play", 8)]:
        ana.remember(text, kind="event", about="calendar", date=date(2026, 4, day))
    for text, day, amount, page_name in [
        ("Rice", 1, "40", "food"),
        ("Fish", 7, "0.1", "food"),
        ("Tea", 9, "0.2", "cafés"),
    ]:
        ana.remember(text, kind="amount", about=page_name, date=date(2026, 4, day), amount=amount, unit="EUR")
    ana.remember("The budget", about="food", amount=30, unit="EUR", period="week")
    resize(page, 360)
    page.goto("")
    open_page(page, "calendar")
    expect(page.locator(".facts :is(h3, .value)")).to_have_text(
        ["Coming up", "Dentist", "Porto", "Past", "Play", "Quiz"]
    )
    press(page, "Overview", "link")
    open_page(page, "cafés")
    press(page, "Rename or merge")
    page.get_by_label("New name").fill("Food")
    confirm(page, "Merge")
    expect(page.locator("h1")).to_have_text("food")
    expect(page.locator(".figure b")).to_have_text(["€0.30", "€40.30", "€40.30"])
    expect(page.locator(".series")).to_contain_text("€29.70 under the goal of €30 a week")
    expect(page.get_by_label("Week from 30 Mar 2026: €40").locator(".over")).to_be_visible()
    press(page, "By day")
    expect(page.get_by_label("9 Apr 2026: €0.20")).to_be_attached()

    open_fact(page, "Rice")
    press(page, "Correct Rice")
    assert overflows(page) == []
    page.get_by_label("Amount", exact=True).fill("4")
    confirm(page, "Save")
    expect(page.locator(".figure b").last).to_have_text("€4.30")
    expect(page.locator(".history")).to_contain_text(re.compile("Rice · €40.*Was wrong"))
    press(page, "End Rice")
    confirm(page, "End")
    expect(page.locator(".figure b").last).to_have_text("€0.30")


def test_many_facts_are_reviewed_together_and_the_place_is_kept(memory, page):
    ana = memory.user("ana")
    for number in range(130):
        ana.remember(f"{'Café' if number < 120 else 'Shop'} {number} is good.", about="places")
    page.goto("#memory?view=facts")
    page.get_by_label("Filter").fill("cafe")
    expect(page.locator(".listing")).to_contain_text("1–50 of 120 facts")
    press(page, "Next")
    expect(page.locator("summary:focus")).to_contain_text("Café 69 ")
    press(page, "Select")

    def pick(first, last):
        page.get_by_label(f"Select Café {first} ").click()
        page.get_by_label(f"Select Café {last} ").click(modifiers=["Shift"])

    pick(30, 29)
    top = page.locator(".content").evaluate("each => each.scrollTop")
    press(page, "Correct the selected")
    page.get_by_label("Text 1").fill("Café 30 is dear.")
    page.get_by_label("Text 2").fill("Café 29 is shut.")
    confirm(page, "Save")
    expect(page.locator("#notice")).to_have_text("2 facts corrected.")
    assert page.locator(".content").evaluate("each => each.scrollTop") == top > 0
    expect(page.get_by_label("Correct the selected")).to_be_focused()
    pick(28, 26)
    press(page, "Move the selected")
    page.get_by_label("To the page").fill("favourites")
    confirm(page, "Move")
    expect(page.locator(".pages")).to_contain_text("favourites3")
    pick(25, 22)
    press(page, "Remove the selected")
    confirm(page, "Remove")
    expect(page.locator(".listing")).to_contain_text("51–100 of 116 facts")
    page.reload()
    expect(page.get_by_text("Café 29 is shut.", exact=True)).to_be_in_viewport()

    press(page, "Select")
    page.get_by_label("Select all that are shown").press("Space")
    press(page, "End the selected")
    confirm(page, "End")
    expect(page.get_by_role("button", name="Ended 50")).to_be_visible()
    assert len(ana.facts()) == 130 - 4 - 50


def test_why_shows_pages_unread_words_and_a_dropped_image_and_names_an_import(memory, page, tmp_path):
    talk = Talk(memory, budget=Budget(tokens=2000))
    talk.user.remember("Lunch", kind="amount", about="food spending", amount="12.50", unit="EUR")
    tell(talk.user, "I have sold the tandem.", thread="earlier")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    talk.say([("user", [{"type": "text", "text": "What is my food spending?"}, *[image] * 3])])
    page.goto("#threads?thread=t")
    expect(part(page, "facts")).to_contain_text("12.50 EUR, count 1")
    expect(part(page, "recall")).to_contain_text(re.compile("sold the tandem.*The learner had not read it yet"))
    expect(page.locator(".panel")).to_contain_text(re.compile(r"\d images? or files?, from message 1"))
    expect(page.locator(".panel")).not_to_contain_text("long message")

    talk.user.export(tmp_path / "t.json", thread_id="t")
    talk.user.erase()
    talk.user.import_file(tmp_path / "t.json")
    page.goto(f"#threads?thread={talk.user.threads()[0].id}")
    expect(part(page, "facts")).to_contain_text("This is not among what was imported.")
    expect(page.locator(".panel")).not_to_contain_text("removed")


class TestServed:
    @pytest.fixture
    def server(self, memory):
        @contextmanager
        def serving():
            app = server_app(memory, ChosenModel(StandInModel(), "stand-in"), rate=1000)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
            with socket.create_server(("127.0.0.1", 0)) as listener:
                thread = threading.Thread(target=server.run, args=[[listener]])
                thread.start()
                try:
                    yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
                finally:
                    server.should_exit = True
                    thread.join()

        return serving()

    def test_a_key_opens_its_users_memory_until_it_is_revoked(self, memory, page):
        memory.user("ana").remember("I keep bees.", about="bees")
        memory.user("bo").remember("I keep herons.", about="birds")
        with database_of(memory).backend.write("") as sql:
            front_end, key = (keys.add(sql, user, "", 0) for user in (None, "bo"))
        page.goto("")
        for given, answer in [("em-…", "wrong"), (front_end, "a front end’s key"), (key, "I keep herons.")]:
            page.get_by_label("Your key").fill(given)
            page.keyboard.press("Enter")
            expect(page.locator("main")).to_contain_text(answer)
        page.reload()
        expect(page.locator(".page-cards h2")).to_have_text(["birds1"])
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        with database_of(memory).backend.write("") as sql:
            keys.revoke(sql, keys.find(sql, key).id)
        look_again(page)
        expect(page.get_by_label("Your key")).to_be_visible()
        assert key not in page.evaluate("JSON.stringify(sessionStorage)")


def test_correcting_a_whole_list_leaves_what_was_ticked_off(memory, page):
    ana = memory.user("ana")
    ana.remember("Milk", kind="item", about="shopping")
    ana.end_fact(ana.remember("Stamps", kind="item", about="shopping").id)
    page.goto("#memory?view=facts")
    press(page, "Select")
    page.get_by_label("Select Stamps").check()
    press(page, "Correct the selected")
    expect(page.locator("#notice")).to_have_text("What is selected has ended already.")
    page.get_by_label("Select all").check()
    press(page, "Correct the selected")
    page.get_by_role("textbox", name="Text").fill("Oat milk")
    confirm(page, "Save")
    assert texts(ana) == ["Oat milk"]


def test_a_dialog_points_at_an_end_before_the_start_and_at_an_amount_that_is_no_number(memory, page):
    ana = memory.user("ana")
    ana.remember("Porto", kind="event", about="trips", date=date(2026, 5, 1), expires=date(2026, 5, 3))
    ana.remember("Train", kind="amount", about="trips", amount=30, unit="EUR")
    page.goto("#memory?view=facts")
    open_fact(page, "Porto")
    press(page, "Correct Porto")
    page.get_by_label("Date").fill("2026-06-01")
    press(page, "Save")
    expect(page.get_by_label("Holds until")).to_be_focused()
    confirm(page, "Cancel")
    press(page, "Select")
    page.get_by_label("Select all").check()
    press(page, "Correct the selected")
    page.get_by_label("Amount").fill("2,50")
    press(page, "Save")
    expect(page.locator("input:invalid:focus")).to_have_value("2,50")


def test_a_card_does_not_list_past_events_after_the_coming_ones(memory, page):
    for text, day in [("Dentist", date(2026, 4, 14)), ("Last year's fair", date(2025, 5, 2))]:
        memory.user("ana").remember(text, kind="event", about="calendar", date=day)
    page.goto("")
    expect(page.locator(".page-cards a")).to_have_text("calendar214 AprDentistand 1 more")


def test_a_selected_fact_that_goes_elsewhere_does_not_block_the_others(memory, page):
    ana = memory.user("ana")
    milk, _ = (ana.remember(text, kind="item", about="shopping") for text in ("Milk", "Stamps"))
    page.goto("#memory?view=facts")
    press(page, "Select")
    page.get_by_label("Select all").check()
    ana.remove_fact(milk.id)
    look_again(page)
    expect(page.locator(".selection .count")).to_have_text("1 selected")
    press(page, "Remove the selected")
    confirm(page, "Remove")
    assert texts(ana) == []
