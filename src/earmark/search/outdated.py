"""Marks excerpts that state something the user has since changed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from earmark.facts.revisions import Revision, Revisions, spans
from earmark.search.query.cues import chatter
from earmark.text.terms import content_terms
from earmark.types import Excerpt

_MORE_FROM_USER, _MORE_IN_REPLY = 2, 12  # How many other telling terms count as saying something else.
_NAME = re.compile(r"(?<=\s)(?:[A-Z]\w+|\d\w*)")


def marked(
    excerpts: Sequence[Excerpt], facts: Iterable[Revisions], preferences: Iterable[Revisions], *, keep_all: bool = True
) -> list[Excerpt]:
    """An excerpt is outdated if a replaced value came from it, or if it is older and names what changed.

    Without `keep_all`, an outdated one is dropped unless it also says something else.
    """
    terms = cache(content_terms)
    old_terms: dict[Excerpt, set[str]] = defaultdict(set)
    for is_fact, revisions in [*((True, each) for each in facts), *((False, each) for each in preferences)]:
        if len(revisions) < 2:
            continue
        current = revisions[-1].value
        for old, until in ((span.first, span.until) for span in spans(revisions)):
            if until is None or old.value == current:
                continue
            changed = _changed_terms(str(old.value), str(current or "")) if is_fact else set()
            for excerpt in excerpts:
                if _is_source(excerpt, revisions[-1]):
                    continue
                is_source = _is_source(excerpt, old) and (old.quote or "") in excerpt.text
                if is_source or (changed and excerpt.time <= until and changed <= terms(excerpt.text)):
                    old_terms[excerpt] |= content_terms(f"{old.value} {old.quote or ''}")
    return [
        replace(each, outdated=True) if each in old_terms else each
        for each in excerpts
        if keep_all or each not in old_terms or _says_more(each, old_terms[each])
    ]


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
