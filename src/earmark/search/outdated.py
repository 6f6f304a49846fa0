"""Marks excerpts that state something the user has since changed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from earmark.facts.records import Facts
from earmark.facts.revisions import Revision, Revisions, Span, spans
from earmark.learning.own_words import fold, sentences
from earmark.text.chatter import chatter
from earmark.text.terms import content_terms
from earmark.types import Excerpt

_MORE_FROM_USER, _MORE_IN_REPLY = 2, 12  # How many other telling terms count as saying something else.
_NAME = re.compile(r"(?<=\s)(?:[A-Z]\w+|\d\w*)")

_Replaced = tuple[Span, Revision, set[str]]  # A value, the latest revision of its item, and the terms that changed.


def marked(
    excerpts: Sequence[Excerpt], facts: Facts, preferences: Iterable[Revisions], *, keep_all: bool = True
) -> list[Excerpt]:
    """An excerpt is outdated if a replaced value came from it, or if it is older and names what changed.

    If it also says something else, only those parts are marked. Otherwise it is dropped, unless `keep_all`.
    """
    replaced = [*facts.memo("replaced", lambda: [*_replaced_facts(facts)])]
    replaced += [(span, each[-1], set()) for each in preferences for span in _replaced(spans(each), each[-1])]
    terms, parts = cache(content_terms), defaultdict[Excerpt, list[tuple[int, int]]](list)
    old_terms: dict[Excerpt, set[str]] = defaultdict(set)
    for excerpt in excerpts:
        for span, latest, changed in replaced:
            quote = span.first.quote or ""
            if _is_source(excerpt, span.first) and quote in excerpt.text:
                parts[excerpt].append((start := excerpt.text.index(quote), start + len(quote)))
            elif changed and changed <= terms(excerpt.text) and _is_older(excerpt, span, latest):
                each_sentence = sentences(fold(excerpt.text))
                parts[excerpt] += [(a, b) for a, b in each_sentence if not changed.isdisjoint(terms(excerpt.text[a:b]))]
            else:
                continue
            old_terms[excerpt] |= content_terms(f"{span.first.value} {quote}")
    found = []
    for each in excerpts:
        if each not in old_terms:
            found.append(each)
        elif _says_more(each, old_terms[each]):
            some = tuple(sorted({(a, b) for a, b in parts[each] if 0 < b - a < len(each.text.strip()) - 1}))
            found.append(replace(each, outdated=True, outdated_parts=some if len(some) == len({*parts[each]}) else ()))
        elif keep_all:
            found.append(replace(each, outdated=True))
    return found


def _replaced(values: Sequence[Span], latest: Revision) -> Iterator[Span]:
    return (span for span in values if span.ending and span.first.value != latest.value)


def _replaced_facts(facts: Facts) -> Iterator[_Replaced]:
    for record in facts.changed:
        latest = record.revisions[-1]
        for span in _replaced(record.spans, latest):
            yield span, latest, _changed_terms(str(span.first.value), str(latest.value or ""))


def _is_older(excerpt: Excerpt, span: Span, latest: Revision) -> bool:
    return span.until is not None and excerpt.time <= span.until and not _is_source(excerpt, latest)


def _says_more(excerpt: Excerpt, old: set[str]) -> bool:
    others = content_terms(excerpt.text) - old - chatter()
    return len(others) >= (_MORE_FROM_USER if excerpt.role == "user" else _MORE_IN_REPLY)


def _is_source(excerpt: Excerpt, revision: Revision) -> bool:
    """Message ids are per thread. A fork's copy has another thread, and the same time."""
    return excerpt.message_id == revision.message_id and (
        excerpt.thread_id == revision.thread_id or excerpt.time == revision.time
    )


def _changed_terms(old: str, new: str) -> set[str]:
    kept = content_terms(new)
    return (content_terms(" ".join(_NAME.findall(old))) - kept) or (content_terms(old) - kept)
