"""Steps and checks on the inspector's page."""

from playwright.sync_api import expect


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.press("Enter")


def overflows(page):
    return page.evaluate(
        "[...document.querySelectorAll('html, main, .thread, .messages, .panel, .content, .thread-list, dialog')]"
        ".filter(each => each.scrollWidth > each.clientWidth).map(each => each.className || each.tagName)"
    )


def part(page, name):
    """One part of "What the model saw"."""
    return page.locator(f".panel [data-part={name}]")


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 760})


def open_fact(page, text):
    page.locator(".facts summary", has_text=text).press("Enter")


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def look_again(page):
    """Have the page look at the database now, as it does when its tab comes back into view."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
