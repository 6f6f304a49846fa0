"""Gives the facts of releases 0.1 and 0.2 what those worked out by rules on each reading: a page, a wording, `core`."""

from dataclasses import replace
from datetime import datetime

from earmark.facts import revisions, saving
from earmark.facts.revisions import EDITED, Revision, Revisions
from earmark.learning.local.old_facts import words_of
from earmark.learning.local.proposing import stating
from earmark.learning.local.topics import same_fact
from earmark.stores import facts, preferences
from earmark.stores.backend import Backend
from earmark.types import microseconds


def upgraded(history: Revisions, now: datetime) -> Revisions:
    """Their order stays as it was, and a time in the future no longer holds off what the user says next."""
    result: list[Revision] = []
    for each in history:
        before = result[-1] if result else None
        new = replace(each, said=max(min(each.order, microseconds(now)), before.order if before else 0) or None)
        if each.value is not None:
            words = words_of(each)
            new = replace(stating(new, words, topic=each.topic, subject=each.subject), value=str(each.value))
            if before and before.value is not None and each.mark != EDITED and same_fact(words_of(before), words):
                new = replace(new, wording=before.wording, speaker=before.speaker, **before.details)
        result.append(new)
    return result


def move_out_of_store(backend: Backend, now: datetime) -> None:
    """Each namespace moves whole or not at all, so the next opening finishes a move that was killed."""
    with backend.read() as sql:
        left = facts.left_in_store(sql) or []
    for namespace in left:
        with backend.write(namespace.user) as sql:
            for key, item in preferences.every(sql, [namespace])[namespace].items():
                saving.write(sql, namespace, key, upgraded(revisions.from_item(item), now))
            preferences.clear(sql, namespace)
    with backend.write("") as sql:
        facts.note_all_moved(sql)
