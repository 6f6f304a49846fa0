"""Forgetting, preferences that override others, tasks and projects."""

import re

import pytest
from playwright.sync_api import expect

from browsing import confirm, open_fact, part, press
from earmark.testing import tool_call
from talk import Talk

STREET = "14 Rua das Amendoeiras"


def test_forget_adds_the_shorter_text_and_says_forgotten_only_when_no_part_is_left(memory, page):
    replies = ["Noted.", f"Sending it to {STREET}.", f"A taxi to {STREET.upper()}?", "Setúbal is near."]
    talk = Talk(memory, lambda _: replies.pop(0))
    for said in (f"My address is {STREET}, Block Nine, Setúbal.", "Post the parcel.", "Get me home.", "Is it far?"):
        talk.say(said)
    page.goto("#memory?view=facts")
    open_fact(page, "My address")
    press(page, "Forget My address")
    expect(page.locator(".left li")).to_contain_text([f"{STREET} in 2 places", "Setúbal in 1 place"])
    press(page, f"Forget this too: {STREET}")
    expect(page.locator(".left li")).to_have_count(1)
    page.get_by_role("button", name="Forget for good").click()
    expect(page.locator("#notice")).to_have_text("The text was removed, but parts of it remain.")
    assert not re.search("amendoeiras|block nine", str(talk.texts()), re.IGNORECASE)
    press(page, "Forget this too: Setúbal")
    page.get_by_role("button", name="Forget for good").click()
    expect(page.locator("#notice")).to_have_text("Forgotten.")
    assert "Setúbal" not in str(talk.texts())


def test_forget_shows_every_match_and_says_that_a_projects_name_stays(memory, page):
    said = [{"role": "user", "content": f"Osprey note {number}"} for number in range(30)]
    memory.user("ana", project="Osprey plan").add_messages("t", said)
    page.goto("")
    press(page, "Forget…")
    page.get_by_label("Text to forget").fill("osprey")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("the name of the project 'Osprey plan' holds it, and stays")
    press(page, "Show all 31 matches")
    expect(page.locator(".matches")).to_contain_text("Osprey note 29")
    with pytest.warns(RuntimeWarning, match="Osprey plan"):
        page.get_by_role("button", name="Forget for good").click()
        expect(page.locator("#notice")).to_have_text("The text was removed, but not from everywhere.")


def test_forget_matches_line_breaks_cannot_be_cancelled_and_clears_the_boxes(memory, page):
    talk, fact = Talk(memory), "Gate code\n4417 then\nstar"
    talk.user.remember(fact)
    talk.say(fact)
    page.goto("#threads")
    page.get_by_label("Search threads").fill("4417")
    press(page, "Recall", "link")
    page.get_by_label("Recall query").fill("4417")
    page.keyboard.press("Enter")
    expect(page.locator(".cards li").first).to_contain_text("4417")
    press(page, "Memory", "link")
    page.get_by_label("Search pages and facts").fill("4417")
    open_fact(page, "Gate code")
    press(page, "Forget Gate code")
    expect(page.locator(".tally")).to_contain_text("messages: 1")

    held = []
    page.route("**/inspector/forget?", lambda route: held.append(route))
    page.get_by_role("button", name="Forget for good").click()
    expect(page.get_by_role("dialog")).to_contain_text("Forgetting…")
    expect(page.get_by_role("button", name="Cancel")).to_be_disabled()
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_visible()
    held[0].continue_()
    press(page, "Done")
    assert talk.user.facts() == []
    expect(page.locator("h1")).to_be_focused()
    expect(page.get_by_label("Search pages and facts")).to_have_value("")
    for section, box in [("Recall", "Recall query"), ("Threads", "Search threads")]:
        press(page, section, "link")
        expect(page.get_by_label(box)).to_have_value("")
    assert "4417" not in page.evaluate("JSON.stringify(sessionStorage) + document.body.textContent")


def test_a_threads_own_preference_is_shown_in_memory_and_can_be_removed(memory, page):
    talk = Talk(memory)
    talk.user.set_preference("format", "prose")
    talk.say("For this conversation, use tables.")
    talk.say("pref: currency=GBP", "private", scope="thread")
    page.goto("#memory?view=preferences")
    expect(page.locator(".override")).to_contain_text(["format: table holds in the thread", "currency: GBP holds in"])
    press(page, "Edit format")
    page.get_by_label("Value").fill("bullets")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("still overridden in 1 ")
    press(page, "Remove format: table from")
    press(page.get_by_role("dialog"), "Remove")
    expect(page.locator(".override")).to_have_count(1)
    assert talk.say("Next?")["preferences"]["format"]["value"] == "bullets"


def test_a_project_has_its_own_threads_facts_and_tasks(memory, page):
    steps = [{"text": "Switch DNS", "status": "blocked"}]
    replies = ["Noted.", tool_call("update_task", goal="Move billing", steps=steps, notes="Rollback id 42"), "Done."]
    talk, atlas = Talk(memory, lambda _: replies.pop(0)), memory.user("ana", project="atlas")
    talk.say("I live in Leeds.", "general")
    atlas.remember("I live in Paris.")
    talk.say("Start the migration.", "work", project="atlas")
    page.goto("#threads")
    expect(page.locator(".thread-items .title")).to_have_text(["Start the migration.", "I live in Leeds."])
    page.get_by_label("Project").select_option("atlas")
    expect(page.locator(".thread-items .title")).to_have_text(["Start the migration."])
    expect(part(page, "facts").locator(".bullets .stored")).to_have_text(["I live in Paris."])

    press(page, "Memory", "link")
    press(page, "Tasks", "link")
    expect(page.locator(".cards > li").first).to_contain_text("blockedSwitch DNSRollback id 42")
    press(page, "Close Move billing")
    confirm(page, "Close it")
    expect(page.get_by_text("No task is unfinished.")).to_be_visible()
    assert atlas.tasks() == [] and not talk.state("work")["task"]

    press(page, "All facts", "link")
    expect(page.locator(".line")).to_contain_text(["Project: atlas", "Overridden in this project"])
    open_fact(page, "I live in Leeds")
    press(page, "Correct I live in Leeds")
    page.get_by_role("textbox", name="Text").fill("I live in York.")
    confirm(page, "Save")
    page.goto("#memory?view=facts&project=")
    expect(page.locator(".line")).to_have_text([re.compile("^I live in York.*Overridden in atlas")])
    assert [fact.text for fact in atlas.facts() if "Paris" in fact.text]


def test_a_short_answer_is_shown_with_its_question_and_a_new_fact_names_the_one_it_replaces(memory, page):
    memory.user("ana").remember("I live in Hull.")
    saved = memory.user("ana").remember('Leeds (asked: "Where do you live?")')  # As release 0.2 worded it.
    page.goto("#memory?view=facts")
    day = "{0.day} {0:%b}".format(saved.time.astimezone())
    expect(page.locator(".facts summary")).to_contain_text([re.compile(rf"^Where do you live\?Leeds.*said {day}")])
    press(page, "Add a fact")
    page.get_by_role("textbox", name="Text").fill("I live in York.")
    press(page, "Save")
    expect(page.locator("#notice")).to_contain_text("Saved. It replaces “I live in Hull.”")
