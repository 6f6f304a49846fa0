"""Pages, totals and the state of learning as text, for the chat and the command alike."""

from datetime import date

from earmark.cli.listings import columns
from earmark.cli.terminal import counted, one_line
from earmark.errors import NotFoundError, UsageError
from earmark.text.terms import content_terms
from earmark.types import Learning
from earmark.user import UserMemory

_LISTED, _SUGGESTED = 10, 3


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise UsageError(f"{one_line(text, 40)!r} is not a date: write it like 2026-03-14") from None


def pages_text(user: UserMemory) -> str:
    rows = [[page.name, f"{page.count:,}"] for page in user.pages()]
    return columns([["PAGE", "FACTS"], *rows]) if rows else "No pages yet."


def page_text(user: UserMemory, name: str, since: date | None = None, until: date | None = None) -> str:
    """With the total of its amounts. A period leaves out the dated facts that lie outside it."""
    if since and until and since > until:
        raise UsageError(f"the period ends before it begins: give {until} first")
    if not (facts := user.facts(about=name)):
        raise NotFoundError(f"there is no page {one_line(name, 60)!r}: {_hint(user, name)}")
    facts = [each for each in facts if not each.date or (since or date.min) <= each.date <= (until or date.max)]
    lines = [
        one_line(f"{each.id}  {each.date or ''} {'[ ]' if each.kind == 'item' else ''} {each.text}")
        for each in sorted(facts, key=lambda each: each.date or date.min)
    ]
    totals = user.totals(name, since, until, wait=False)
    lines += [one_line(f"Total: {total:,f} {unit}") for unit, total in totals.items()]
    return "\n".join(lines) or "The page has nothing in that period."


def _hint(user: UserMemory, name: str) -> str:
    words = content_terms(name)
    close = [page.name for page in user.pages(wait=False) if words & content_terms(page.name)][:_SUGGESTED]
    return one_line(f"try {' or '.join(close)}") if close else "list the pages to see their names"


def end_fact(user: UserMemory, fact_id: str, reason: str) -> str:
    fact = user.end_fact(fact_id, reason)  # type: ignore[arg-type]  # It checks the reason.
    return f"Ended ({reason}): {one_line(fact.text, 200)}"


def learning_text(status: Learning) -> str:
    tokens = f"{status.input_tokens:,} tokens in and {status.output_tokens:,} out"
    # A command that opens no model cannot tell which one the chat uses.
    learner = "" if status.learner == "local" else f"Learner: {status.learner}. "
    lines = [f"{learner}So far {counted(status.calls, 'call')}, with {tokens}."]
    sections = {
        f"Waiting: {counted(status.waiting, 'message')} ({status.why})": [each.text for each in status.unread],
        "Learned last:": [each.text for each in status.learned],
        "Refused:": [f"{one_line(each.text, 80)} ({each.reason})" for each in status.refused],
    }
    for heading, texts in sections.items():
        lines += [one_line(heading), *(f"  {one_line(text, 200)}" for text in texts[:_LISTED])] if texts else []
    return "\n".join(lines if status.waiting else [*lines, "Nothing waits."])
