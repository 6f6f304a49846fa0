"""Makes a provider's LangChain client keep that provider's rules, without changing the application's own object.

The rules are applied inside the client, where a request is final: other middleware has had its say by then, and a
fallback to another provider never gets options that were meant for this one.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from earmark.models.chat.cache_marks import marked, needs_marks
from earmark.models.chat.openai_rules import mixins_for
from earmark.models.chat.wrappers import Model, with_each_client

if TYPE_CHECKING:
    _Client = BaseChatModel
else:
    _Client = object


class _MarksCache(_Client):
    def invoke(self, input: Any, config: Any = None, **options: Any) -> AIMessage:
        messages, options = marked(self, input, options)
        return super().invoke(messages, config, **options)

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> AIMessage:
        messages, options = marked(self, input, options)
        return await super().ainvoke(messages, config, **options)


def adapted(model: Model) -> Model:
    """For a conversation. A summary's request is never sent again, so cache marks would only add to its cost."""
    return with_each_client(model, _adapted)


def _adapted(client: Any) -> Any:
    mixins = (_MarksCache,) if needs_marks(client) else mixins_for(client)
    if not mixins or isinstance(client, mixins):
        return client
    kind: type = type(client)
    twin = client.model_copy()
    # A subclass, since other middleware checks the client's class. It shares the fields, to see later changes to them.
    object.__setattr__(twin, "__class__", _subclass(kind, mixins))
    object.__setattr__(twin, "__dict__", vars(client))
    return twin


@cache
def _subclass(kind: type, mixins: tuple[type, ...]) -> type:
    return type(kind.__name__, (*mixins, kind), {"__module__": kind.__module__})
