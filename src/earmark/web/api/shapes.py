"""The bodies of requests and answers, besides those in earmark/types.py."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Generic, Literal, Self, TypeVar

from fastapi import Depends, Query
from pydantic import BaseModel, Field

from earmark.history.forgetting import Removed
from earmark.types import Day, EndReason, Json, Kind, Period

T = TypeVar("T")


class Listing(BaseModel, Generic[T]):
    data: list[T]
    total: int
    next_offset: int | None


class _Paging:
    def __init__(self, offset: Annotated[int, Query(ge=0)] = 0, limit: Annotated[int, Query(ge=1, le=1000)] = 100):
        self.start, self.stop = offset, offset + limit

    def of(self, items: Sequence[object]) -> Json:
        following = self.stop if self.stop < len(items) else None
        return {"data": items[self.start : self.stop], "total": len(items), "next_offset": following}


Paging = Annotated[_Paging, Depends()]


class Message(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool"]
    content: str | list[Json] | None = None
    id: str | None = Field(default=None, description="A message whose id the thread has already is skipped.")
    name: str | None = None
    time: datetime | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None


class NewFact(BaseModel, extra="forbid"):
    text: str
    key: str | None = None
    replaces: str | None = None
    kind: Kind = "fact"
    about: str | list[str] = []
    date: Day | None = None
    expires: Day | None = None
    amount: Decimal | None = None
    unit: str | None = None
    period: Period | None = None
    core: bool = False
    reason: EndReason = Field(default="changed", description='With "wrong", what it replaces was a mistake.')


class Removal(BaseModel):
    counts: dict[str, int]
    matches: list[tuple[str, str]] = Field(description="After a dry run: the first few, as place and text.")
    remaining: str | None = Field(description="What could not be removed, and why.")

    @classmethod
    def of(cls, removed: Removed) -> Self:
        return cls(counts=removed, matches=removed.matches, remaining=removed.remaining)
