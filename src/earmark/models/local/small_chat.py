"""A client that keeps a very small model to what it was told, and from speaking as the user or repeating itself."""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

from earmark.context.small_models import GOT_IT
from earmark.text.terms import content_terms
from earmark.text.tokens import is_common_word
from earmark.types import Json

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\n\d\.)(?<!\n\d\d\.)(?= )|(?=\n)")  # Not after a list's number.
# A line that opens with one of these nearly always goes on as if the model were the user. They are not banned
# outright, since a name or a code may need one.
_NO_FIRST_PERSON = [["I", -6.0], ["My", -6.0]]
_FAVOUR = 2.0  # Added to the score of each word that the model has just been told.


def _told_words(messages: Sequence[BaseMessage]) -> list[str]:
    """The ordinary words of what the user told it just before their question, other than those in the question.

    The model copies names and numbers well, but tends to reword these: a "pilot" is told that they "fly airplanes".
    Only words of one token count, since favouring a piece of a word would garble other words.
    """
    if len(messages) < 3 or not messages[-2].text.startswith(GOT_IT):
        return []
    told, _, question = messages[-3:]
    asked = content_terms(question.text)
    words = {word for word in re.findall(r"[^\W\d]{3,}", told.text) if word.islower() and is_common_word(word)}
    return sorted(word for word in words if content_terms(word) - asked)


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
        fields.update(temperature=0, streaming=True, metadata={"small_model": True})
        return cls.model_construct(**fields)

    def _get_request_payload(self, input_: Any, **options: Any) -> Json:
        favoured = [[f" {word}", _FAVOUR] for word in _told_words(self._convert_input(input_).to_messages())]
        options.setdefault("extra_body", {"logit_bias": [*_NO_FIRST_PERSON, *favoured]})
        return super()._get_request_payload(input_, **options)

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
