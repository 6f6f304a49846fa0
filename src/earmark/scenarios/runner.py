"""Runs scenarios, each on a new temporary database."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from earmark import Memory
from earmark.models.chat.choose import ChosenModel, open_model
from earmark.scenarios.sheet import Sheet
from earmark.scenarios.stage import Clock, Stage
from earmark.scenarios.stand_in import stand_in
from earmark.scenarios.tools import REPORT_FORMAT

_STAND_IN = "stand-in (not a real model: a few rules that act only on the prompt)"


def run(names: Sequence[str], model: str | None = None) -> int:
    """Return the exit status: 1 if any outcome is wrong."""
    scripted = model in (None, "stand-in")
    with nullcontext(ChosenModel(stand_in(), _STAND_IN)) if scripted else open_model(model) as chosen:
        return play(names, chosen, scripted=scripted)


def play(names: Sequence[str], model: ChosenModel, *, scripted: bool) -> int:
    sheet = Sheet()
    sheet.note(f"Model: {model.label}\nAll figures and policies are sample data.")
    if model.small:
        sheet.note("This model is too small for tools and gets none, so outcomes that need a tool are not judged.")
    for name in names:
        sheet.title(name)
        with TemporaryDirectory(prefix="earmark-demo-") as folder:
            database, clock = Path(folder, "memory.db"), Clock()
            scenario = import_module(f"earmark.scenarios.{name.replace('-', '_')}")
            learner: Any = "local" if model.small else "auto"
            if (scripted or model.small) and hasattr(scenario, "scripted_learner"):
                learner = scenario.scripted_learner()
            with Memory.open(
                database, preferences=[REPORT_FORMAT], embeddings=None, learner=learner, clock=clock
            ) as memory:
                scenario.play(Stage(model, scripted, memory, database, clock, sheet))
    tally = sheet.tally
    unjudged = f", {tally[None]} not judged (they need tools)" if tally[None] else ""
    sheet.note(f"Outcomes: {tally[True]} as expected, {tally[False]} wrong{unjudged}.")
    return 1 if tally[False] else 0
