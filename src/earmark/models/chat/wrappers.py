"""Reaches the chat model inside `with_retry`, `with_fallbacks`, `bind` and `with_config`.

LangChain's wrappers either hide `bind_tools`, or pass it on and lose their own settings.
"""

from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.runnables import Runnable, RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from earmark.models.chat.tool_schemas import portable

Model = Runnable[Any, Any]
_TOOL_OPTIONS = ("tools", "tool_choice")


def client_of(model: object) -> object:
    """The chat model that is tried first."""
    if isinstance(model, RunnableWithFallbacks):
        return client_of(model.runnable)
    return client_of(model.bound) if isinstance(model, RunnableBindingBase) else model


def with_each_client(model: Model, change: Callable[[Any], Model], *, unbind: Sequence[str] = ()) -> Model:
    """The same wrappers around changed chat models, less any bound arguments that `unbind` names."""

    def changed(inner: Model) -> Model:
        return with_each_client(inner, change, unbind=unbind)

    if isinstance(model, RunnableWithFallbacks):
        return model.model_copy(
            update={"runnable": changed(model.runnable), "fallbacks": [*map(changed, model.fallbacks)]}
        )
    if isinstance(model, RunnableBindingBase):
        kept = {name: value for name, value in model.kwargs.items() if name not in unbind}
        return model.model_copy(update={"bound": changed(model.bound), "kwargs": kept})
    return change(model)


def with_tools(model: Model, tools: Sequence[Any], **options: Any) -> Model:
    """These tools replace any that were bound before. A model that takes none raises as its `bind_tools` does."""
    shown = [*map(portable, tools)]
    return with_each_client(model, lambda client: client.bind_tools(shown, **options), unbind=_TOOL_OPTIONS)


def without_tools(model: Model) -> Model:
    return with_each_client(model, lambda client: client, unbind=_TOOL_OPTIONS)


def bindable(model: Model) -> Model:
    """For an agent that calls `bind_tools` itself."""
    return model if client_of(model) is model else _Bindable(bound=model)


class _Bindable(RunnableBinding[Any, Any]):
    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Model:
        return with_tools(self.bound, tools, **options)


def is_small(model: object) -> bool:
    """Whether it is a very small local model, which only words replies."""
    return bool((getattr(client_of(model), "metadata", None) or {}).get("small_model"))
