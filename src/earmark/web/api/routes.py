"""`UserMemory` over HTTP. No route waits for the learner unless it is asked to, and what users said is in no URL."""

import tempfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, Response

from earmark.text.messages import role_of, to_json
from earmark.types import Day, EndReason, Excerpt, Fact, Json, Learning, Page, Preference, Task, Thread, Value
from earmark.web.api.shapes import Listing, Message, NewFact, Paging, Removal
from earmark.web.api.users import User

router = APIRouter(generate_unique_id_function=lambda route: route.name)
_THREAD = "/threads/{thread_id:path}"  # An id may hold a slash.
Text = Annotated[str, Body(embed=True)]
Ids = Annotated[list[str], Body(embed=True, max_length=1000)]


@router.post("/context")
def context(user: User, text: Text, tokens: Annotated[int, Body(ge=0, le=200_000)] = 1500) -> dict[str, str]:
    """Preferences, facts and the excerpts that bear on a user's message, for any prompt. It stores nothing."""
    return {"context": user.context(text, tokens=tokens)}


@router.post("/recall")
def recall(user: User, query: Text, limit: Annotated[int, Body(ge=0, le=1000)] = 10) -> dict[str, list[Excerpt]]:
    return {"data": user.recall(query, limit=limit)}


@router.get("/facts", response_model=Listing[Fact])
def facts(user: User, page: Paging, about: str | None = None, at: datetime | None = None, wait: bool = False) -> Json:
    """With `wait`, the learner first reads the user's unread messages."""
    return page.of(user.facts(about=about, at=at, wait=wait))


@router.post("/facts")
def remember(user: User, fact: NewFact) -> Fact:
    return user.remember(**fact.model_dump())


@router.post("/facts/{fact_id:path}/end")
def end_fact(user: User, fact_id: str, reason: Annotated[EndReason, Body(embed=True)] = "done") -> Fact:
    return user.end_fact(fact_id, reason)


@router.delete("/facts/{fact_id:path}", status_code=204)
def remove_fact(user: User, fact_id: str) -> None:
    user.remove_fact(fact_id)


@router.post("/facts/end", status_code=204)
def end_facts(user: User, ids: Ids, reason: Annotated[EndReason, Body()] = "done") -> None:
    """All or none."""
    user.end_facts(ids, reason)


@router.post("/facts/remove", status_code=204)
def remove_facts(user: User, ids: Ids) -> None:
    """All or none."""
    user.remove_facts(ids)


@router.post("/facts/move", status_code=204)
def move_facts(user: User, ids: Ids, to: Annotated[str, Body()], source: Annotated[str | None, Body()] = None) -> None:
    """Put facts on the page `to`, in place of the page `source`, or else of all their pages."""
    user.move_facts(ids, to, source=source)


@router.get("/history", response_model=Listing[Fact | Preference])
def history(user: User, page: Paging, key: str | None = None) -> Json:
    """Every revision of one fact (by id), one preference (by key) or all."""
    return page.of(user.history(key, wait=False))


@router.get("/pages", response_model=Listing[Page])
def pages(user: User, page: Paging, wait: bool = False) -> Json:
    return page.of(user.pages(wait=wait))


@router.post("/pages/rename", status_code=204)
def rename_page(user: User, name: Annotated[str, Body()], to: Annotated[str, Body()]) -> None:
    """If there is a page named `to` already, the two are merged."""
    user.rename_page(name, to)


@router.get("/totals")
def totals(
    user: User, about: str, since: Day | None = None, until: Day | None = None, wait: bool = False
) -> dict[str, Decimal]:
    """The sum of a page's amounts for each unit, as text, between two days that both count."""
    return user.totals(about, since, until, wait=wait)


@router.get("/learning")
def learning(user: User) -> Learning:
    return user.learning()


@router.get("/tasks", response_model=Listing[Task])
def tasks(user: User, page: Paging) -> Json:
    return page.of(user.tasks())


@router.delete("/tasks/{thread_id:path}", status_code=204)
def close_task(user: User, thread_id: str) -> None:
    user.close_task(thread_id)


@router.get("/preferences")
def preferences(user: User) -> dict[str, Preference]:
    return user.preferences()


@router.put("/preferences/{key}")
def set_preference(user: User, key: str, value: Annotated[Value, Body(embed=True)]) -> Preference:
    return user.set_preference(key, value)


@router.delete("/preferences/{key}", status_code=204)
def remove_preference(user: User, key: str) -> None:
    user.remove_preference(key)


@router.get("/threads", response_model=Listing[Thread])
def threads(user: User, page: Paging) -> Json:
    return page.of(user.threads())


@router.post(f"{_THREAD}/messages")
async def add_messages(
    user: User, thread_id: str, messages: Annotated[list[Message], Body()], learn: Annotated[bool, Body()] = True
) -> dict[str, int]:
    """Store messages, all or none. A thread's id is unique among all users, so use one such as a UUID."""
    given = [{"content": ""} | each.model_dump(exclude_none=True) for each in messages]
    return {"added": await user.aadd_messages(thread_id, given, learn=learn)}


@router.get(f"{_THREAD}/messages", response_model=Listing[Json])
def transcript(user: User, thread_id: str, page: Paging) -> Json:
    listing = page.of(user.transcript(thread_id))
    return listing | {"data": [{"role": role_of(each), **to_json(each)} for each in listing["data"]]}


@router.get(f"{_THREAD}/receipts", response_model=Listing[Json])
def receipts(user: User, thread_id: str, page: Paging) -> Json:
    return page.of(user.receipts(thread_id))


@router.post(f"{_THREAD}/undo", status_code=204)
def undo(user: User, thread_id: str) -> None:
    """Take back the last turn and what it taught."""
    user.undo(thread_id)


@router.get(_THREAD)
def thread(user: User, thread_id: str) -> Thread:
    return user.thread(thread_id)


@router.delete(_THREAD)
def delete_thread(user: User, thread_id: str) -> Removal:
    """Delete a thread, with the facts and preferences that came from it."""
    return Removal.of(user.delete_thread(thread_id))


@router.post("/forget")
def forget(user: User, text: Text, dry_run: Annotated[bool, Body()] = False) -> Removal:
    """Remove a text from everything of this user's, with what was derived from it."""
    return Removal.of(user.forget(text, dry_run=dry_run))


@router.get("/export")
def export(user: User, thread_id: str | None = None) -> Response:
    """Everything of this user's, or one thread, in the format that `earmark import` reads."""
    with tempfile.TemporaryDirectory() as folder:
        user.export(path := Path(folder, "export.json"), thread_id=thread_id)
        return Response(path.read_bytes(), media_type="application/json")


@router.post("/erase")
def erase(user: User) -> Removal:
    """Delete everything of this user's. Their keys go on working."""
    return Removal.of(user.erase())
