"""Facts as a person reviews them: by page, a screenful at a time. What is worked out is kept until a fact changes."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Literal

from earmark.access import Access, project_of
from earmark.facts import knowledge
from earmark.facts.records import Facts, Record
from earmark.facts.saving import id_for_key
from earmark.facts.sums import START_OF
from earmark.preferences import saved
from earmark.stores import owners
from earmark.stores.backend import Sql
from earmark.text.ids import page_key
from earmark.types import Fact, Json
from earmark.web.inspector.viewer import Count, Viewer, Viewing, Words
from earmark.web.inspector.words import folded

SHOWN = 50
_PREVIEWED, _EARLIER, _BARS = 3, 20, 31  # The most facts on a page's card, earlier values of a fact, and chart bars.
_GROUPS = ("fact", "item", "coming", "amount", "past")
_ORIGIN = ("source", "quote", "time", "thread_id", "message_id")


class _Listing:
    """One owner's facts as they stand on a day, sorted and grouped by page, with a card that sums up each page."""

    def __init__(self, known: Facts, today: date) -> None:
        self.known, self.today = known, today
        self.rows = sorted(known.records, key=self._natural_order)
        self.holding = {each for each in self.rows if self._holds(each)}
        self.said = {each: _last_said(each) for each in self.rows}
        self.replaced: dict[str | None, list[Fact]] = {}
        self.pages: dict[str, list[Record]] = {}  # By an id, since a name would stay in the browser's history.
        self.names: dict[str, str] = {}
        for record in self.rows:
            self.replaced.setdefault(record.fact.replaced_by, []).append(record.fact)
            for name in record.fact.about:
                self.names.setdefault(id_ := _page_id(name), name)
                self.pages.setdefault(id_, []).append(record)
        self.cards = sorted(map(self._card, self.pages), key=lambda card: (not card["count"], -card["said"]))

    def _holds(self, record: Record) -> bool:
        return record.is_current and not (record.fact.kind in ("fact", "item") and record.fact.is_over(self.today))

    def is_listed(self, record: Record, now: datetime) -> bool:
        """An item stays on its list for a day after it is ticked off, so that a slip can be put right."""
        fact = record.fact
        ticked = fact.kind == "item" and fact.ended == "done" and fact.until
        return now - ticked < timedelta(days=1) if ticked else record in self.holding

    def group(self, fact: Fact) -> str:
        if fact.kind != "event":
            return fact.kind
        return "past" if (fact.expires or fact.date or date.max) < self.today else "coming"

    def _natural_order(self, record: Record) -> tuple[int, int, int]:
        """Facts and items as they were said, coming events soonest first, and the rest newest first."""
        group = self.group(record.fact)
        rank, said = _GROUPS.index(group), record.revisions[0].order
        day = (record.fact.date or date.max).toordinal()
        if group in ("fact", "item"):
            return rank, 0, said
        return (rank, day, said) if group == "coming" else (rank, -day, -said)

    def _card(self, id_: str) -> Json:
        hidden = self.known.overridden
        facts = [each.fact for each in self.pages[id_] if each in self.holding and each not in hidden]
        # A card shows no years, so past events would seem to follow the coming ones.
        previewed = ([each for each in facts if self.group(each) != "past"] or facts)[:_PREVIEWED]
        return {
            "id": id_,
            "name": self.names[id_],
            "count": len(facts),
            "kind": Counter(each.fact.kind for each in self.pages[id_]).most_common(1)[0][0],
            "said": max(self.said[each] for each in self.pages[id_]),
            "homes": sorted({project_of(each.namespace.user) or "" for each in self.pages[id_]}),
            "first": [{"text": each.text, "kind": each.kind, "date": each.date} for each in previewed],
            "series": [*_series(facts, self.today)],
        }


def _page_id(name: str) -> str:
    return id_for_key(page_key(name))


def _last_said(record: Record) -> float:
    """Mending a mistake by hand is no new telling, and so leaves a fact where it stands in the list."""
    told = [each for each in record.revisions if each.value is not None and (each.message_id or each.ends != "wrong")]
    return max(each.time.timestamp() if each.time else 0 for each in told or [record.spans[0].first])


def _series(facts: Sequence[Fact], today: date) -> Iterable[Json]:
    """For each unit: the total, the latest totals `by` each length of period, and how each goal stands `now`."""
    entries = [each for each in facts if each.kind == "amount"]
    for unit in dict.fromkeys(each.unit for each in entries):
        amounts = [(each.date or today, each.amount or Decimal(0)) for each in entries if each.unit == unit]
        total = sum((amount for _, amount in amounts), Decimal(0))
        by = {period: _sums(amounts, start_of) for period, start_of in START_OF.items()}
        now: dict[str | None, Decimal] = {key: sums.get(START_OF[key](today), Decimal(0)) for key, sums in by.items()}
        goals = [
            {"amount": each.amount, "period": each.period, "over": now.get(each.period, total) - each.amount}
            for each in facts
            if each.kind == "fact" and each.amount is not None and each.unit == unit
        ]
        latest = {period: dict([*sums.items()][-_BARS:]) for period, sums in by.items()}
        yield {"unit": unit, "total": total, "count": len(amounts), "now": now, "goals": goals, "by": latest}


def _sums(amounts: Sequence[tuple[date, Decimal]], start_of: Callable[[date], date]) -> dict[date, Decimal]:
    """By the first day of each period, oldest first."""
    sums: dict[date, Decimal] = {}
    for day, amount in sorted(amounts):
        sums[start_of(day)] = sums.get(start_of(day), 0) + amount
    return sums


def _listing(viewer: Viewer, sql: Sql) -> _Listing:
    access = Access(viewer.owner)
    known = knowledge.facts(sql, access.reads("facts"))
    today = viewer.database.now().astimezone(saved.zone(sql, access)).date()
    return known.memo(f"listing of {today}", lambda: _Listing(known, today))


def pages(viewer: Viewing, query: Words = "", limit: Count = SHOWN) -> Json:
    """The name of every page, and `cards` for the first of those whose name holds the query."""
    with viewer.database.backend.read() as sql:
        listing = _listing(viewer, sql)
    cards = [each for each in listing.cards if folded(query.strip()) in folded(each["name"])]
    every = [{key: each[key] for key in ("id", "name", "count", "kind")} for each in listing.cards]
    return {"pages": every, "facts": len(listing.holding), "cards": cards[:limit], "total": len(cards)}


def facts(
    viewer: Viewing,
    page: str | None = None,
    query: Words = "",
    ended: bool = False,
    order: Literal["natural", "newest", "oldest"] = "natural",
    offset: Count = 0,
) -> Json:
    """The facts of one page or of all, that hold or that have `ended`. `order` may go by when they were last said."""
    with viewer.database.backend.read() as sql:
        listing, now = _listing(viewer, sql), viewer.database.now()
        found = listing.rows if page is None else listing.pages.get(page, [])
        if wanted := folded(query).split():
            found = [each for each in found if _has_words(each, wanted)]
        holding = sum(each in listing.holding for each in found)
        rows = [each for each in found if (each not in listing.holding if ended else listing.is_listed(each, now))]
        if order != "natural":
            rows.sort(key=lambda each: (listing.said[each], each.id), reverse=order == "newest")
        offset = min(offset, max(0, len(rows) - 1) // SHOWN * SHOWN)  # No further than the last screenful.
        hidden = {  # By project: the facts that it overrides.
            name: knowledge.facts(sql, Access(owner).reads("facts")).overridden
            for owner in owners.with_projects(sql, viewer.owner)
            if (name := project_of(owner))
        }
    return {
        "page": next((each for each in listing.cards if each["id"] == page), None),
        "counts": {"holding": holding, "ended": len(found) - holding},
        "rows": [_row(listing, each, hidden) for each in rows[offset : offset + SHOWN]],
        "total": len(rows),
        "offset": offset,
        "size": SHOWN,
        "today": listing.today,
    }


def _has_words(record: Record, words: list[str]) -> bool:
    text = folded(" ".join(text for each in record.values for text in (each.text, each.quote or "", *each.about)))
    return all(word in text for word in words)


def _row(listing: _Listing, record: Record, hidden: dict[str, set[Record]]) -> Json:
    earlier = knowledge.by_time([*record.values[:-1], *listing.replaced.get(record.id, ())])
    successor = listing.known.get(record.fact.replaced_by or "")
    return vars(record.fact) | {
        "project": project_of(record.namespace.user),
        "pages": [{"id": _page_id(name), "name": name} for name in record.fact.about],
        "group": listing.group(record.fact),
        "holds": record in listing.holding,
        "said": listing.said[record],
        "tellings": [{name: getattr(each, name) for name in _ORIGIN} for each in record.spans[-1].tellings],
        "filed": record.is_filed,
        "earlier": earlier[::-1][:_EARLIER],
        "successor": successor and successor.fact.text,
        "overridden_in": [name for name, records in hidden.items() if record in records],
    }
