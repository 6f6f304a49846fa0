"""What a person does on reviewing their memory: change several facts at once, rename a page, close a task."""

from typing import Annotated

from fastapi import APIRouter, Body

from earmark.types import EndReason
from earmark.web.api.users import User

router = APIRouter(generate_unique_id_function=lambda route: route.name)
Ids = Annotated[list[str], Body(embed=True, max_length=1000)]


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


@router.post("/pages/rename", status_code=204)
def rename_page(user: User, name: Annotated[str, Body()], to: Annotated[str, Body()]) -> None:
    """If there is a page named `to` already, the two are merged."""
    user.rename_page(name, to)


@router.delete("/tasks/{thread_id:path}", status_code=204)
def close_task(user: User, thread_id: str) -> None:
    user.close_task(thread_id)
