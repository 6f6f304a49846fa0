"""Each section of the inspector, by keyboard, and with stored text that looks like markup."""

import json

import pytest
from playwright.sync_api import expect

from browsing import confirm, open_fact, overflows, press
from earmark import Budget
from earmark.memory import database_of
from earmark.stores import journal
from earmark.testing import StandInModel, tool_call
from talk import Talk

HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


def test_an_empty_memory_says_what_to_do_with_the_flags_that_it_was_started_with(page):
    page.goto("")
    expect(page.get_by_text("Nothing is remembered yet")).to_be_visible()
    expect(page.get_by_text("earmark chat --db m.db --user ana")).to_be_visible()
    press(page, "Threads", "link")
    expect(page.get_by_text("earmark import FILE --db m.db --user ana")).to_be_visible()
    press(page, "Recall", "link")
    page.get_by_label("Recall query").fill("anything")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing found.")).to_be_visible()


def test_a_reply_leads_to_its_receipt_and_on_to_what_was_recalled(memory, page):
    talk = Talk(memory, budget=Budget(max_messages=2))
    talk.say("Marta loves the restaurant Casa Oliva.", "old")
    talk.chatter(2)
    total = talk.say("Which restaurant does Marta love?")["receipt"]["total"]
    page.goto("#threads")
    panel = page.locator(".panel")
    expect(panel).to_contain_text(f"Turn 3{total} of 8,000 tokens")
    expect(page.locator(".message .mark")).to_have_text(["Summarized"] * 2 + ["In the window"] * 4)
    page.locator(".bar").first.click()
    expect(panel).to_contain_text("Turn 1")
    press(page, "Task, pins, summary")
    expect(panel).to_contain_text("They talked.")
    press(page, "Why? Turn 3")
    expect(panel).to_be_focused()
    panel.get_by_role("link", name="Marta loves").press("Enter")
    expect(page.locator(".message:focus")).to_contain_text("Casa Oliva")
    page.go_back()
    expect(page.locator("h1")).to_contain_text("Small talk 0")

    page.get_by_label("Search threads").fill("oliva")
    expect(page.locator(".thread-items li")).to_have_count(1)
    page.goto("#threads?thread=gone")
    expect(page.get_by_text("may have been deleted")).to_be_visible()


def test_ten_thousand_messages_by_keyboard(memory, page):
    receipt = Talk(memory).say("Hello", "model")["receipt"]
    roles = ["user", "assistant"] * 5000
    memory.user("ana").add_messages("t", [{"role": r, "content": f"Line {n}.", "id": n} for n, r in enumerate(roles)])
    # Running 5,000 turns would take minutes, so one real receipt is copied to each.
    with database_of(memory).writing("ana", "t") as (sql, thread):
        for position in range(0, 10_000, 2):
            journal.put_receipt(sql, thread, position, receipt)

    page.goto("#threads")
    expect(page.get_by_text("9,901–10,000 of 10,000")).to_be_visible()
    expect(page.locator(".message")).to_have_count(100)
    expect(page.locator(".bar")).to_have_count(50)
    assert page.locator(".messages").bounding_box()["height"] > 0.8 * 720
    page.get_by_label("Export this thread").press("Tab")
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".panel")).to_be_focused()
    for key in ("Escape", "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator(".message:focus")).to_contain_text("Line 9997.")
    for key in ("Tab", "Tab"):  # Its own button, and then out of the list.
        page.keyboard.press(key)
    expect(page.get_by_label("Go to turn")).to_be_focused()
    press(page, "Earlier messages")
    expect(page.get_by_text("9,801–9,900 of 10,000")).to_be_visible()
    for key, turn in [("Home", 1), ("PageUp", 51), ("ArrowRight", 52), ("End", 5000), ("ArrowLeft", 4999)]:
        page.get_by_role("slider").press(key)
        expect(page.locator(".panel h2")).to_have_text(f"Turn {turn:,}")
        expect(page.locator(".message.lit").first).to_contain_text(f"Line {2 * turn - 2}.")
        expect(page.locator(".message.lit").first).to_be_in_viewport()
    page.get_by_label("Go to turn").fill("2500")
    page.keyboard.press("Enter")
    expect(page.locator(".bar.selected")).to_have_attribute("title", f"Turn 2,500: {receipt['total']} of 8,000 tokens")
    page.goto("#threads?thread=t&message=1234")
    expect(page.locator(".message:focus")).to_contain_text("Line 1234.")


def test_facts_and_preferences_show_their_source_and_can_be_changed(memory, page):
    talk = Talk(memory)
    talk.say("I live in Madrid. I prefer tables.")
    talk.say("I moved to Lisbon.")
    page.goto("#memory?view=preferences")
    expect(page.locator(".cards > li").first).to_contain_text("“I prefer tables")
    press(page, "Edit format")
    page.get_by_label("Value").fill("haiku")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("must be one of prose")
    page.get_by_label("Value").fill("bullets")
    page.keyboard.press("Enter")
    expect(page.locator(".value").first).to_have_text("format: bullets")

    press(page, "All facts", "link")
    open_fact(page, "I moved")
    expect(page.locator(".history")).to_contain_text("I live in Madrid.")
    page.locator(".story").get_by_role("link").first.press("Enter")
    expect(page.locator(".message:focus")).to_contain_text("I moved to Lisbon.")
    page.go_back()
    press(page, "Correct I moved")
    page.get_by_role("textbox", name="Text").fill("I live in Porto.")
    confirm(page, "Save")
    expect(page.get_by_label("Correct I live in Porto.")).to_be_focused()
    assert [(each.text, each.ended) for each in talk.user.history(talk.user.facts()[0].id)][1:] == [
        ("I moved to Lisbon.", "wrong"),
        ("I live in Porto.", None),
    ]
    press(page, "Remove I live")
    confirm(page, "Remove")
    assert talk.user.facts() == []

    page.goto("#recall")
    page.get_by_label("Recall query").fill("Lisbon")
    page.keyboard.press("Enter")
    expect(page.locator(".cards li").first).to_contain_text("I moved to Lisbon.")


def test_forgetting_needs_a_preview_of_the_same_text_and_shows_in_the_export(memory, page):
    talk = Talk(memory)
    talk.say("I live in Lisbon. I like trams.")
    page.goto("#memory?view=facts")
    open_fact(page, "I live")
    press(page, "Forget I live")
    expect(page.locator(".matches")).to_contain_text("I like trams")
    page.get_by_label("Text to forget").fill("lisbon")
    expect(page.get_by_role("button", name="Forget for good")).to_be_disabled()
    page.keyboard.press("Enter")
    expect(page.locator(".tally")).to_contain_text("messages: 1")
    assert "Lisbon" in talk.texts()[0]
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("button", name="Done")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("main")).not_to_contain_text("Lisbon")

    with page.expect_download() as download:
        press(page, "Export all")
    exported = str(json.loads(download.value.path().read_text(encoding="utf-8")))
    assert "I live in [forgotten]. I like trams." in exported
    assert "Lisbon" not in exported


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (340, "dark")])
def test_stored_text_stays_text_and_inside_the_screen(memory, page, width, scheme):
    replies = ["Noted.", tool_call("update_task", goal=HOSTILE, pin=HOSTILE), "\u202e" + "W" * 3000 + "\ud800"]
    summarizer = StandInModel(respond=lambda _: HOSTILE)
    talk = Talk(memory, lambda _: replies.pop(0), budget=Budget(max_messages=0), summarizer=summarizer)
    thread = f"a/b?c#d&message={HOSTILE}"
    talk.user.remember(HOSTILE, about=HOSTILE, kind="amount", amount=1, unit=HOSTILE, core=True)
    talk.user.set_preference("tone", HOSTILE)
    talk.say(HOSTILE, thread)
    talk.say([{"role": "user", "content": HOSTILE, "name": HOSTILE}], thread)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)

    def check(selector, times):
        expect(page.locator(selector).get_by_text(HOSTILE)).to_have_count(times)
        assert page.locator("main script, main img").count() == 0
        assert overflows(page) == []

    page.goto("#threads")
    page.locator(".thread-items a").click()
    expect(page.locator("h1")).to_be_focused()
    check(".bullets", 3)
    check(".transcript", 3)
    press(page, "Memory", "link")
    check(".page-cards", 2)
    page.locator(".page-cards a").click()
    open_fact(page, HOSTILE)
    check(".facts", 3)
    press(page, "Preferences", "link")
    check(".cards", 1)
    press(page, "Tasks", "link")
    check(".cards", 2)
    press(page, "Recall", "link")
    page.get_by_label("Recall query").fill(HOSTILE)
    page.keyboard.press("Enter")
    check(".cards > li > .stored", 3)
    assert page.title() == "Recall · Earmark"
    red = page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])")
    assert (red < 128) == (scheme == "dark")
