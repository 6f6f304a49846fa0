"""What a client asks for: OpenAI's request, and what the front ends add to it."""

from functools import cached_property
from typing import Literal

from fastapi import Request
from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel, Field

from earmark.errors import UsageError
from earmark.text.inputs import checked_message
from earmark.text.messages import MEMORY_TOOLS, text_of
from earmark.types import Json
from earmark.web.api.key_check import header
from earmark.web.api.shapes import Message

TASK_MODEL = "earmark-task"
UNNAMED = "new"  # The id of every chat that has none yet. LibreChat names a chat only after its first turn.


class Function(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: Json | None = None


class Tool(BaseModel):
    type: Literal["function"] = "function"
    function: Function


class Format(BaseModel):
    type: Literal["text"]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """Settings such as `temperature` are the server's, and are passed over. What would change the answer's shape is
    refused."""

    model: str = "earmark"
    messages: list[Message] = Field(min_length=1, max_length=20_000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    tools: list[Tool] | None = Field(None, max_length=512)
    tool_choice: Literal["auto", "none"] | None = None
    response_format: Format | None = None
    n: Literal[1] | None = None
    user: object = Field(None, description="With a front end's key and no X-Earmark-User header: the user's id.")

    @cached_property
    def system(self) -> str:
        given = (each for each in self.messages if each.role in ("system", "developer"))
        return "\n\n".join(text_of(_converted(each)) for each in given)

    @cached_property
    def history(self) -> list[Message]:
        """Front ends differ in whether they send empty replies back."""
        said = (each for each in self.messages if each.role not in ("system", "developer"))
        if not (history := [each for each in said if each.role != "assistant" or each.content or each.tool_calls]):
            raise UsageError("messages has nothing to answer: add a user's message")
        return history

    @cached_property
    def functions(self) -> dict[str, Function]:
        """The client's tools, by the names that the model knows them by."""
        offered = self.tools if self.tools and self.tool_choice != "none" else []
        return {_own_name(each.function.name): each.function for each in offered}


def _own_name(name: str) -> str:
    return f"client_{name}" if name in MEMORY_TOOLS else name


def _converted(message: Message) -> BaseMessage:
    return checked_message({"content": ""} | message.model_dump(exclude_none=True, exclude={"id", "time"}))


def as_stored(message: Message) -> BaseMessage:
    for call in message.tool_calls or ():
        if isinstance(function := call.get("function"), dict):  # Some models call with no arguments at all.
            function["arguments"] = function.get("arguments") or "{}"
    converted = _converted(message)
    if isinstance(converted, AIMessage):
        converted.tool_calls = [{**call, "name": _own_name(call["name"])} for call in converted.tool_calls]
    return converted


def words_of(message: Message) -> str:
    if isinstance(message.content, list):
        return "\n".join(str(part.get("text", "")) for part in message.content)
    return message.content or ""


def holds_documents(text: str) -> bool:
    """Open WebUI puts retrieved documents before the user's words, in one message, for that turn alone."""
    return text.startswith("### Task:") and "</context>" in text and not text.rstrip().endswith("</chat_history>")


def without_documents(text: str) -> str:
    """Some of its templates also quote the user's words."""
    return text.rpartition("</context>")[2].rpartition("</user_query>")[2] if holds_documents(text) else text


def chat_of(request: Request) -> str | None:
    chat = header(request, "x-earmark-chat", "x-openwebui-chat-id")
    return chat or (UNNAMED if "x-earmark-chat" in request.headers else None)


def is_temporary(request: Request) -> bool:
    return (chat_of(request) or "").startswith(("temporary:", "local:")) or chat_of(request) == "local"


def is_task(request: Request, asked: ChatRequest) -> bool:
    """Whether the front end wants a title, tags or the like for itself. An empty task header says that it does not."""
    if asked.model == TASK_MODEL or header(request, "x-earmark-task"):
        return True
    if request.headers.get("x-earmark-task") == "" or len(asked.history) > 1:
        return False
    text = words_of(asked.history[0])
    by_open_webui = text.startswith("### Task:") and not asked.stream and not holds_documents(text)
    return by_open_webui or "5-word-or-less title" in text
