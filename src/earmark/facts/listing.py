"""Facts and pages as the public API lists them."""

from collections import Counter
from datetime import datetime

from earmark.facts.knowledge import by_time
from earmark.facts.records import Facts
from earmark.facts.revisions import holds_at
from earmark.text.ids import page_key
from earmark.types import Day, Fact, Page, utc


def ever_on(known: Facts, page: str | None) -> list[Fact]:
    """Each value, current or past, that is on this page. With None, on any."""
    values = (fact for record in known.records for fact in record.values)
    return [fact for fact in values if page is None or page_key(page) in map(page_key, fact.about)]


def holding(known: Facts, page: str | None, at: datetime | None, today: Day) -> list[Fact]:
    """Those that held `at` a time, or else hold now."""
    time, day = (utc(at), at.date()) if at else (None, today)
    found = [fact for fact in ever_on(known, page) if holds_at(fact, time) and not fact.is_over(day)]
    return by_time(found) if at else found  # Records are in the order of their latest values.


def pages(known: Facts, today: Day) -> list[Page]:
    current = (record.fact for record in known.current if not record.fact.is_over(today))
    counts = Counter(page_key(name) for fact in current for name in fact.about)
    return [Page(known.page_names[key], count) for key, count in sorted(counts.items())]
