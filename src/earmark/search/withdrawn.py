"""A stored result of `recall` is blanked once something that it quotes has been deleted or taken back."""

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import BaseMessage

from earmark.access import Access, shared_name_of
from earmark.facts import knowledge
from earmark.facts.records import Facts
from earmark.learning.restating import gone_sources
from earmark.stores import threads, transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.messages import is_quotable
from earmark.types import Entry, Excerpt, Json

# "[forgotten]" keeps a client's older copy of the result from taking its place.
_WITHDRAWN = "[forgotten] Some of this result has been deleted since. Search again if you need it."


def quoted_in(result: str, excerpts: Sequence[Excerpt], facts: Facts) -> Json:
    """What a search's result rests on, as ids. It is stored beside the result, for `without_withdrawn`."""
    own = (each for each in facts.visible if not shared_name_of(each.namespace.user))
    shown = [each.id for each in own if any(fact.text.split("\n")[0] in result for fact in each.values)]
    return {"quoted": [[each.thread_id, each.message_id] for each in excerpts], "facts": shown}


def _is_withdrawn(sql: Sql, message: BaseMessage, access: Access) -> bool:
    """Whether it is a search's result, and holds something that has been deleted or taken back since."""
    match vars(message).get("artifact") if message.name == "recall" else None:
        case {"quoted": list(quoted), "facts": list(ids)}:
            facts = knowledge.facts(sql, replace(access, scope="user").reads("facts"))
            records = (facts.get(str(each)) for each in ids)
            sources = [(str(each[0]), str(each[-1])) for each in quoted if each and isinstance(each, list)]
            return not (
                all(each and (each.is_current or each.past) for each in records)
                and gone_sources(facts).isdisjoint(sources)
                and _all_stand(sql, sources, access.thread_id)
            )
    return False


def _all_stand(sql: Sql, sources: Sequence[tuple[str, str]], here: str | None) -> bool:
    """Whether the thread `here` may still quote them. Each is a thread's id and a message's."""
    for thread_id in {thread_id for thread_id, _ in sources}:
        ids = {message_id for each, message_id in sources if each == thread_id}
        thread = threads.find(sql, thread_id)
        entries = transcript.by_ids(sql, thread, [*ids]) if thread else []
        if {each.message.id for each in entries if thread_id == here or is_quotable(each)} != ids:
            return False
    return True


def without_withdrawn(sql: Sql, access: Access, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    blank = {"content": _WITHDRAWN, "artifact": None}
    return [each.model_copy(update=blank) if _is_withdrawn(sql, each, access) else each for each in messages]


def withdrawn_results(sql: Sql, thread: ThreadRow) -> list[tuple[Entry, BaseMessage]]:
    """Each stored result in the thread that is due to be blanked, with what takes its place."""
    results = transcript.latest(sql, thread, "tool", thread.size)
    now = without_withdrawn(sql, Access(thread.user, thread.id), [each.message for each in results])
    return [(entry, message) for entry, message in zip(results, now, strict=True) if message is not entry.message]
