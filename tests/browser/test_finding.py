"""Getting to a message or a turn, and staying there."""

import pytest
from playwright.sync_api import expect

from browsing import look_again, overflows, part, press, resize
from talk import Talk


@pytest.mark.parametrize("width", [375, 1024])
def test_the_target_of_a_link_or_of_why_is_in_view(memory, page, width):
    talk = Talk(memory)
    for number in range(40):
        talk.user.remember(f"Locker {number} holds a spare key.", key=str(number))
    talk.chatter(3, "source")
    talk.say("I live in Cork.", "source")
    talk.chatter(3, "source")
    talk.chatter(2)
    resize(page, width)
    page.goto("#threads?thread=t")
    page.get_by_role("button", name="Why? Turn 1").click()
    expect(page.get_by_role("heading", name="Turn 1")).to_be_in_viewport()
    press(page, "Show in transcript")
    expect(page.locator(".message:focus")).to_be_in_viewport(ratio=0.99)
    part(page, "facts").locator("li", has_text="I live in Cork.").get_by_role("link").click()
    expect(page.locator(".message:focus")).to_contain_text("I live in Cork.")
    expect(page.locator(".panel h2")).to_have_text("Turn 4")
    expect(page.locator(".message:focus")).to_be_in_viewport(ratio=0.99)
    assert overflows(page) == []

    page.go_back()
    expect(page.locator(".panel h2")).to_have_text("Turn 1")
    page.reload()
    expect(page.locator(".panel h2")).to_have_text("Turn 1")


def test_search_shows_a_word_deep_in_a_message_and_ignores_accents(memory, page):
    user = memory.user("ana")
    text = "Nothing much happened 🙂 that day.\n" * 200 + "Then the Zeppelins landed.\n" + "The end.\n" * 100
    user.add_messages("long", [{"role": "user", "content": "A diary"}, {"role": "user", "content": text}])
    user.add_messages(
        "short",
        [
            {"role": "user", "content": each}
            for each in ("Hello", "To be or not to be", "Not to be", "Again: to be or not")
        ],
    )
    user.name_thread("short", "Café")
    page.goto("#threads")
    page.get_by_label("Search threads").fill("cafe")
    expect(page.locator(".thread-items .title")).to_have_text(["Café"])
    page.get_by_label("Search threads").fill("to be or not")
    page.locator(".thread-items a", has_text="2 matches").click()
    expect(page.locator(".message:focus")).to_contain_text("To be or not to be")
    press(page, "Next match")
    expect(page.locator(".finder")).to_contain_text("Match 2 of 2")
    expect(page.locator(".message.linked")).to_contain_text("Again: to be or not")
    page.get_by_label("Search threads").fill("zeppelin")
    page.locator(".thread-items mark", has_text="Zeppelins").click()
    expect(page.locator("h1")).to_have_text("A diary")
    for _ in range(2):
        expect(page.locator(".message mark")).to_have_text("Zeppelins")
        expect(page.locator(".message mark")).to_be_in_viewport()
        expect(page.get_by_label("Search threads")).to_have_value("zeppelin")
        assert "zeppelin" not in page.url.lower()
        page.reload()


def test_the_page_follows_a_chat_that_goes_on_elsewhere(memory, page):
    talk = Talk(memory)
    page.goto("#threads")
    expect(page.get_by_text("No conversations yet")).to_be_visible()
    talk.say("First words.")
    expect(page.locator(".panel h2")).to_have_text("Turn 1")
    talk.chatter(6)
    look_again(page)
    expect(page.locator(".panel h2")).to_have_text("Turn 7")
    expect(page.locator(".message").last).to_be_in_viewport()

    # A reader who has gone back to an earlier turn is left there.
    page.get_by_role("slider").press("Home")
    expect(page.locator(".panel h2")).to_have_text("Turn 1")
    talk.say("Last words.")
    look_again(page)
    expect(page.locator(".message")).to_have_count(16)
    expect(page.locator(".panel h2")).to_have_text("Turn 1")
    expect(page.locator(".message").first).to_be_in_viewport()
    expect(page.get_by_role("slider")).to_be_focused()
    page.get_by_label("Why? Turn 1").focus()
    talk.say("One more.")
    look_again(page)
    expect(page.locator(".message")).to_have_count(18)
    expect(page.get_by_label("Why? Turn 1")).to_be_focused()

    page.route("**/v1/**", lambda route: route.abort())
    look_again(page)
    expect(page.locator("#stopped")).to_contain_text("The inspector has stopped")
    page.unroute_all()
    talk.user.delete_thread("t")
    look_again(page)
    expect(page.locator("#stopped")).to_be_empty()
    expect(page.get_by_text("may have been deleted")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("First words.")


def test_many_threads_can_be_skipped_and_each_has_its_own_file_name(memory, page):
    for number in range(120):
        memory.user("ana").add_messages(f"t{number}", [{"role": "user", "content": "Plans: a/b?"}])
    page.goto("#threads")
    expect(page.locator("h1")).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    page.get_by_label("Search threads").press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()

    def exported():
        with page.expect_download() as download:
            press(page, "Export this thread")
        return download.value.suggested_filename

    first = exported()
    press(page, "Show more")
    expect(page.locator(".thread-items li")).to_have_count(120)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    page.reload()
    expect(page.locator(".thread-items [aria-current]")).to_be_in_viewport()
    assert first.startswith("earmark-plans-a-b-") and first != exported()
