"""The receipt panel says what the stand-in model really got, or says that it cannot."""

import re
import shutil
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from playwright.sync_api import expect

from browsing import part, press
from earmark import Budget, Memory, ModelError
from earmark.testing import StandInModel, tool_call
from earmark.text.messages import full_text
from talk import Talk, config

LONG = "The minutes go on about parking and the weather 🌦. " * 60 + "The boiler code is 7731."


def test_a_preference_for_one_turn_is_shown_in_place_of_the_saved_one(memory, page):
    talk = Talk(memory)
    talk.say("pref: currency=EUR", "other")
    talk.say("What does a ticket cost?")
    talk.say("Show it in GBP")
    page.goto("#threads")
    lines = part(page, "preferences").locator(".bullets li")
    expect(lines).to_have_text([re.compile("^currency: GBP this turn only")])
    part(page, "preferences").get_by_text("1 earlier value").click()
    expect(part(page, "preferences").get_by_text("currency: EUR")).to_be_visible()

    press(page, "Exact messages")
    expect(page.get_by_role("dialog")).to_contain_text("These match the checksum")
    assert page.locator(".sent .code").all_text_contents() == [*map(full_text, talk.model.requests[-1][1:])]
    page.keyboard.press("Escape")
    press(page, "Why? Turn 1")
    expect(lines).to_have_text(["currency: EUR source"])


def test_the_exact_messages_include_pins_that_went_in_the_system_message(memory, page):
    talk = Talk(memory)
    talk.say("Hello.")
    talk.graph.update_state(config(), {"pins": ["Order 5521"]})
    talk.say("Where is it?")
    page.goto("#threads")
    press(page, "Exact messages")
    expect(page.get_by_role("dialog")).to_contain_text("These match the checksum")
    pins, *shown = page.locator(".sent .code").all_text_contents()
    system, *sent = map(full_text, talk.model.requests[-1])
    assert "Order 5521" in pins and system.endswith(pins) and shown == sent


def test_the_facts_listed_are_those_that_were_sent(memory, page):
    talk, texts = Talk(memory), [f"Locker {n} holds the spare key to garage number {n + 1000}." for n in range(90)]
    for text in texts:
        talk.user.remember(text, key=text)
    talk.say("What is in locker 3?")
    sent = [text for text in texts if text in talk.prompt]
    assert 0 < len(sent) < 90
    page.goto("#threads")
    listed = part(page, "facts").locator(".bullets .stored")
    expect(listed).to_have_count(len(sent))
    assert sorted(listed.all_text_contents()) == sorted(sent)
    expect(page.locator(".panel")).to_contain_text(f"{90 - len(sent)} of 90 known facts")

    talk.user.remove_fact(next(fact.id for fact in talk.user.facts() if fact.text == sent[0]))
    expect(part(page, "facts").get_by_text("This fact was removed since.")).to_have_count(1)
    expect(page.locator(".panel")).to_contain_text("This is not exactly what was sent.")


def test_a_recalled_passage_is_shown_as_it_was_quoted(memory, page):
    replies = []
    talk = Talk(memory, lambda _: replies.pop(0) if replies else "Noted.")
    talk.say(LONG, "minutes")
    # A short message would give way to the page that holds its fact.
    talk.say("I live in Madrid. " + "The neighbours rehearse flamenco at dawn. " * 10, "home")
    talk.say("I moved to Lisbon.", "move")
    talk.say("What is the boiler code?", "asked")
    assert "7731" in talk.prompt
    talk.say("Did I live in Madrid before?", "past")
    assert "outdated" in talk.prompt
    replies += [tool_call("recall", query="Madrid"), "Found."]
    talk.say("Look it up, please.", "tool")

    page.goto("#threads?thread=past")
    quotations = part(page, "recall").locator("blockquote")
    expect(quotations.filter(has_text="I live in Madrid.")).to_contain_text("Outdated")
    page.goto("#threads?thread=tool")
    expect(part(page, "recall")).to_contain_text("Through the recall tool · “Madrid”")
    expect(quotations.filter(has_text="I live in Madrid.").last).to_contain_text("outdated")
    press(page, "Why?")  # On the call to the tool, which the model made before it had the result.
    expect(page.get_by_label("Request", exact=True)).to_have_value("Request 1 of 2")
    expect(page.locator(".panel")).not_to_contain_text("Through the recall tool")
    page.get_by_label("Request", exact=True).select_option(index=1)
    expect(page.locator(".panel")).to_contain_text("Through the recall tool")
    page.goto("#threads?thread=asked")
    passage = quotations.filter(has_text="The boiler code is 7731.")
    quoted = passage.locator(".stored").text_content()
    assert LONG.endswith(quoted) and len(quoted) < 700
    passage.get_by_role("link").click()
    expect(page.locator(".message mark")).to_have_text(quoted)
    expect(page.locator(".message mark")).to_be_in_viewport()


def test_a_forgotten_summary_is_said_to_be_removed_and_the_counts_stay(memory, page):
    summaries = (f"Summary {number}" for number in range(9))
    talk = Talk(memory, budget=Budget(max_messages=2), summarizer=StandInModel(respond=lambda _: next(summaries)))
    talk.chatter(3)
    talk.say("The zebra escaped.")
    state = talk.chatter(3)
    counts = f"{state['cursor']['folded']} earlier messages reached the model only as a summary."
    page.goto("#threads")
    expect(part(page, "summary")).to_contain_text(state["summary"])
    expect(page.locator(".panel")).to_contain_text(counts)
    expect(page.locator(".panel")).to_contain_text("built afresh, because the window was full")
    talk.user.forget("zebra")
    page.reload()
    expect(part(page, "summary")).to_contain_text("This summary was removed")
    expect(page.locator(".panel")).to_contain_text(counts)
    expect(page.locator(".panel")).not_to_contain_text(re.compile(r"Summary \d"))
    press(page, "Exact messages")
    expect(page.get_by_role("dialog")).to_contain_text("This is not exactly what was sent.")


def test_added_failed_and_unfinished_replies_are_marked_and_usage_is_shown(memory, page):
    usage = {"input_tokens": 1000, "output_tokens": 9, "total_tokens": 1009}
    usage["input_token_details"] = {"cache_read": 800, "cache_creation": 100}
    replies = [AIMessage("It was a dark and", response_metadata={"finish_reason": "length"}, usage_metadata=usage)]
    talk = Talk(memory, lambda _: replies.pop(0))
    talk.say("Tell a story.")
    talk.user.add_messages("t", [{"role": "assistant", "content": "Added by a program.", "id": "added"}])
    with pytest.raises(ModelError):
        talk.say("Go on.")
    page.goto("#threads")
    messages = page.locator(".message")
    expect(messages).to_contain_text(["Tell a story.", "Cut short", "Added", "No reply"])
    assert [each.get_by_role("button", name="Why?").count() for each in messages.all()] == [0, 1, 0, 0]
    expect(page.locator(".exchange")).to_contain_text("It was a dark and")
    expect(page.locator(".panel")).to_contain_text("The reply was cut short.")
    expect(page.locator(".usage dd")).to_have_text(["1,000", "800", "305", "9"])
    expect(page.locator(".chart")).to_contain_text("Billed: 305 for 1,000 input tokens (800 cached)")
    page.goto("#threads?thread=t&message=added")
    expect(page.locator(".panel")).to_contain_text("This message has no receipt")


class TestRelease01:
    @pytest.fixture
    def memory(self, tmp_path):
        copy = shutil.copy(Path(__file__).parents[1] / "releases" / "0.1" / "memory.db", tmp_path)
        with Memory.open(copy, embeddings=None) as opened:
            yield opened

    def test_its_receipts_open_and_say_what_they_do_not_record(self, memory, page):
        Talk(memory).say("And then?", "trip")
        page.goto("#threads?thread=trip&turn=6")
        panel = page.locator(".panel")
        expect(panel).to_contain_text("Turn 6963 of 8,000 tokens")
        expect(panel).to_contain_text("It does not record which facts")
        expect(panel).not_to_contain_text(re.compile("They talked|Under 900|Reach Faro|format: |Exact messages"))
        expect(page.get_by_role("button", name="Why?")).to_have_count(9)
        press(page, "Why? Turn 7")
        expect(part(page, "summary")).to_contain_text("They talked.")
