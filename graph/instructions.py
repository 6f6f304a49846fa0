"""Instructions that are a function of the run."""

import weakref
from collections.abc import Callable

from earmark.context.budget import check_fits
from earmark.errors import UsageError
from earmark.nodes.agent import Agent, with_instructions
from earmark.nodes.run import Run, ToolContext, Turn, turn_of
from earmark.nodes.state import State


class RunInstructions:
    """The function is called once in each run, so that the run's requests only grow. Its text is never stored."""

    def __init__(self, agent: Agent, function: Callable[[Turn], str]) -> None:
        self._agent = agent
        self._function = function
        self._texts: dict[int, str] = {}  # By the identity of each run that is under way.

    def added_to(self, run: Run, state: State) -> State:
        if id(run) not in self._texts:
            self._texts[id(run)] = self._text(run, state)
            weakref.finalize(run, self._texts.pop, id(run), None)
        return with_instructions(state, self._texts[id(run)])

    def _text(self, run: Run, state: State) -> str:
        database = self._agent.database
        with database.locks.inside(run.thread_id):
            text = self._function(turn_of(ToolContext(database, run, state)))
        if not isinstance(text, str):
            raise UsageError(f"the instructions function must return text, not {type(text).__name__}")
        check_fits(self._agent.limit.ceiling, self._agent.fixed(with_instructions(state, text)))
        return text
