"""A compiled graph with the guard around every way in. `invoke`, `batch` and the event streams all call these."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import DEFAULT_RECURSION_LIMIT
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot, StateUpdate

from earmark import _langgraph, log
from earmark.graph.guard import Guard
from earmark.graph.nesting import for_parent
from earmark.graph.schema import warn_of_undeclared
from earmark.learning import timing
from earmark.nodes.run import Run
from earmark.types import Json
from earmark.workers import in_worker

Supersteps = Sequence[Sequence[StateUpdate]]


class GuardedGraph(CompiledStateGraph[Any, Any, Any, Any]):
    def __init__(self, *, _guard: Guard, **attributes: Any) -> None:
        """`copy` and `with_config` pass every attribute back in here, the guard too."""
        super().__init__(**attributes)
        self._guard = _guard

    @classmethod
    def around(cls, compiled: CompiledStateGraph[Any, Any, Any, Any], guard: Guard) -> Self:
        graph = cls.__new__(cls)
        vars(graph).update(vars(compiled), _guard=guard)
        return graph

    def _options(self, config: RunnableConfig | None, context: object = None) -> Json:
        return self._guard.options(_langgraph.ensure_config(self.config, config), context)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        guard, options = self._guard, self._options(config, kwargs.get("context"))
        warn_of_undeclared(input, self.channels, options)
        with guard.hold(options) as lease, log.span("invoke_agent", options["thread_id"]):
            run, checked = guard.begin_run(options, input, lease)
            chunks: Any = super().stream(checked, _carrying(config, run), **_durable(kwargs, options))
            with closing(chunks):
                for chunk in chunks:
                    yield for_parent(chunk, checked) if run.called else chunk
            urgent_read = guard.complete(run, edited=_edits(input))
        timing.wait_for(urgent_read)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        guard, options = self._guard, self._options(config, kwargs.get("context"))
        warn_of_undeclared(input, self.channels, options)
        async with guard.ahold(options) as lease:
            with log.span("invoke_agent", options["thread_id"]):
                run, checked = await in_worker(guard.begin_run, options, input, lease)
                chunks: Any = super().astream(checked, _carrying(config, run), **_durable(kwargs, options))
                async with aclosing(chunks):
                    async for chunk in chunks:
                        yield for_parent(chunk, checked) if run.called else chunk
                urgent_read = await in_worker(guard.complete, run, edited=_edits(input))
        await timing.await_for(urgent_read)

    def bulk_update_state(self, config: RunnableConfig, supersteps: Supersteps) -> RunnableConfig:
        guard, options = self._guard, self._options(config)
        with guard.hold(options) as lease:
            run, checked, earlier = guard.begin_update(options, _values(supersteps), lease)
            result = super().bulk_update_state(_carrying(config, run), _with_values(supersteps, checked))
            guard.complete(run, edited=True, earlier=earlier)
            return result

    async def abulk_update_state(self, config: RunnableConfig, supersteps: Supersteps) -> RunnableConfig:
        guard, options = self._guard, self._options(config)
        async with guard.ahold(options) as lease:
            run, checked, earlier = await in_worker(guard.begin_update, options, _values(supersteps), lease)
            result = await super().abulk_update_state(_carrying(config, run), _with_values(supersteps, checked))
            await in_worker(guard.complete, run, edited=True, earlier=earlier)
            return result

    def get_state(self, config: RunnableConfig, **kwargs: Any) -> StateSnapshot:
        self._guard.before_read(self._options(config))
        return super().get_state(config, **kwargs)

    async def aget_state(self, config: RunnableConfig, **kwargs: Any) -> StateSnapshot:
        await in_worker(self._guard.before_read, self._options(config))
        return await super().aget_state(config, **kwargs)

    def get_state_history(self, config: RunnableConfig, **kwargs: Any) -> Iterator[StateSnapshot]:
        self._guard.before_read(self._options(config))
        return super().get_state_history(config, **kwargs)

    async def aget_state_history(self, config: RunnableConfig, **kwargs: Any) -> AsyncIterator[StateSnapshot]:
        await in_worker(self._guard.before_read, self._options(config))
        async for snapshot in super().aget_state_history(config, **kwargs):
            yield snapshot


def _carrying(config: RunnableConfig | None, run: Run) -> RunnableConfig:
    """The nodes find their run in the config."""
    config = (config or {}).copy()
    # `batch`, `astream_events` and chains fill in every key, with a limit of 25 steps that the caller never asked for.
    if config.get("recursion_limit") == DEFAULT_RECURSION_LIMIT and {"tags", "metadata", "callbacks"} <= config.keys():
        del config["recursion_limit"]
    return {**config, "configurable": {**config.get("configurable", {}), _langgraph.RUN_KEY: run}}


def _durable(kwargs: Json, options: Json) -> Json:
    """Under any other durability, a killed run cannot be resumed where it stopped."""
    if _langgraph.checkpointer_of(options, default=True) is None:  # It is a subgraph, and its parent has none.
        return kwargs
    return {key: value for key, value in kwargs.items() if key != "checkpoint_during"} | {"durability": "sync"}


def _edits(given: object) -> bool:
    return isinstance(given, Command) and bool(given.update)


def _values(supersteps: Supersteps) -> list[Any]:
    return [update[0] for step in supersteps for update in step]


def _with_values(supersteps: Supersteps, values: Sequence[Any]) -> Supersteps:
    rest = iter(values)
    return [[StateUpdate(next(rest), *update[1:]) for update in step] for step in supersteps]
