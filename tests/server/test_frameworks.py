"""The examples for other frameworks, with their real libraries and a scripted stand-in for the model."""

import io
import runpy
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["openai_agents.py", "pydantic_agent.py"])
def test_it_remembers_in_its_next_run_and_keeps_the_context_out_of_its_history(name, model_server, monkeypatch):
    for lines in ("I live in Oslo.\nThe ferry to Quixbarrow leaves at noon.\n", "Quixbarrow ferry?\nThanks.\n"):
        monkeypatch.setattr(sys, "stdin", io.StringIO(lines))
        runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
    system, context, question = (each["content"] for each in model_server.requests[2]["messages"])
    assert (system, question) == ("You are a helpful assistant.", "Quixbarrow ferry?")
    assert "I live in Oslo." in context and "leaves at noon" in context
    assert [each["content"] for each in model_server.requests[3]["messages"][1:3]] == [question, f"echo: {question}"]
