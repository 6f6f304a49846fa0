"""Whose memory a request reaches. Whatever lets the request in puts that user's id in `request.state.user`."""

from typing import Annotated

from fastapi import Depends, HTTPException, Request

from earmark.user import UserMemory


async def current_user(request: Request, project: str | None = None) -> UserMemory:
    if (user_id := getattr(request.state, "user", None)) is None:
        raise HTTPException(400, "a front end's key must name the user: send the header X-Earmark-User")
    user: UserMemory = request.app.state.memory.user(user_id, project=project)
    return user


User = Annotated[UserMemory, Depends(current_user)]
