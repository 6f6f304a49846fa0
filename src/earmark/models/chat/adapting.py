"""Makes a provider's LangChain client keep that provider's rules, without changing the application's own object.

The rules are applied inside the client, where a request is final: other middleware has had its say by then, and a
fallback to another provider never gets options that were meant for this one.
"""

from functools import cache
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from earmark.models.chat.cache_marks import chosen_mark, marked, needs_marks
from earmark.models.chat.openai_rules import mixins_for, privacy_mixins
from earmark.models.chat.wrappers import Model, with_each_client, without_tools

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
    """For a conversation, whose next request will begin with this one."""
    return with_each_client(model, lambda client: _with_rules(client, _conversation_rules(client)))


def for_one_call(model: Model) -> Model:
    """For a request of Earmark's own, such as a summary's. It gets the privacy rules and none of the bound tools.

    It is never sent again, so cache marks would only add to its cost.
    """
    return with_each_client(without_tools(model), lambda client: _with_rules(client, privacy_mixins(client)))


def _conversation_rules(client: Any) -> tuple[type, ...]:
    if not needs_marks(client):
        return mixins_for(client)
    chosen_mark(client)  # A bad setting is named now, and not as a failed call.
    return (_MarksCache,)


def _with_rules(client: Any, mixins: tuple[type, ...]) -> Any:
    """The client with these rules, in place of any that it was given before."""
    kind: type = vars(type(client)).get("__unadapted__", type(client))
    if not mixins and kind is type(client):
        return client
    copy = client.model_copy()
    # A subclass, since other middleware checks the client's class. It shares the fields, to see later changes to them.
    object.__setattr__(copy, "__class__", _subclass(kind, mixins))
    object.__setattr__(copy, "__dict__", vars(client))
    return copy


@cache
def _subclass(kind: type, mixins: tuple[type, ...]) -> type:
    return type(kind.__name__, (*mixins, kind), {"__module__": kind.__module__, "__unadapted__": kind})
