"""A client that keeps a very small model from speaking as the user, and from repeating itself."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\n\d\.)(?<!\n\d\d\.)(?= )|(?=\n)")  # Not after a list's number.
# A line that opens with one of these nearly always goes on as if the model were the user. They are not banned
# outright, since a name or a code may need one.
_NO_FIRST_PERSON = {"logit_bias": [["I", -6.0], ["My", -6.0]]}


class _Sentences:
    """Lets a reply through a sentence at a time, up to the first one that it has said before."""

    def __init__(self) -> None:
        self.looped, self._held, self._seen = False, "", set[str]()

    def passed(self, chunk: ChatGenerationChunk) -> ChatGenerationChunk:
        *whole, self._held = _SENTENCE_END.split(self._held + chunk.text)
        if (chunk.generation_info or {}).get("finish_reason"):
            whole, self._held = [*whole, self._held], ""
        text = ""
        for sentence in whole:
            words = re.sub(r"^\W*(\d+\. )?", "", sentence).strip().lower()  # Without a list's mark.
            self.looped |= len(words) > 4 and words in self._seen  # "Dr." is no sentence.
            self._seen.add(words)
            text += "" if self.looped else sentence
        message = chunk.message.model_copy(update={"content": text})
        return ChatGenerationChunk(message=message, generation_info=chunk.generation_info)


class SmallChat(ChatOpenAI):
    """It ends a loop itself: the server's penalties on repetition only vary one, and can garble a fact."""

    @classmethod
    def like(cls, chat: ChatOpenAI) -> "SmallChat":
        """With `small_model` in its metadata, its requests are worded for one."""
        fields: dict[str, Any] = dict(chat)
        fields.update(temperature=0, streaming=True, extra_body=_NO_FIRST_PERSON, metadata={"small_model": True})
        return cls.model_construct(**fields)

    def _stream(self, *arguments: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        sentences = _Sentences()
        for chunk in super()._stream(*arguments, **options):
            yield chunk if "response_format" in options else sentences.passed(chunk)
            if sentences.looped:
                break

    async def _astream(self, *arguments: Any, **options: Any) -> AsyncIterator[ChatGenerationChunk]:
        sentences = _Sentences()
        async for chunk in super()._astream(*arguments, **options):
            yield chunk if "response_format" in options else sentences.passed(chunk)
            if sentences.looped:
                break
