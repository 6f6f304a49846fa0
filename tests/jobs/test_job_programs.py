"""The chat, the example agent and the summary benchmark, with OpenAI's client and a scripted stand-in model."""

import io
import runpy
import sys
from pathlib import Path

from openai_server import calls
from terminal import earmark

ROOT = Path(__file__).parents[2]


def test_the_chat_says_that_a_job_was_stopped(model_server, monkeypatch):
    monkeypatch.setenv("EARMARK_EMBEDDINGS", "off")
    model_server.script(*[calls("recall", query="kettle") for _ in range(12)], "Nothing yet.", "Carrying on.")
    result = earmark("chat", lines=["Look into it.", "Continue."])
    assert "Nothing yet.\n\nI stopped because" in result.out and "Carrying on." in result.out
    assert result.err.count("The job was stopped because it kept repeating itself") == 1


def test_the_coding_agent_is_killed_resumes_and_asks_before_each_command(model_server, monkeypatch, capfd):
    model_server.script(
        calls("write_file", name="primes.py", text="print(2, 3, 5)"),
        calls("read_file", name="../memory.db"),
        calls("shell", command="echo declined > primes.py"),
        calls("shell", command=f'"{sys.executable}" primes.py'),
        "It prints 2 3 5.",
    )
    monkeypatch.setenv("EARMARK_EMBEDDINGS", "off")
    monkeypatch.setattr(sys, "argv", ["coding_agent.py"])
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\ny\n"))
    runpy.run_path(str(ROOT / "examples/coding_agent.py"), run_name="__main__")
    out = capfd.readouterr().out
    assert out.startswith("Wrote primes.py.\nThe first process ended with code -9.") and out.endswith("prints 2 3 5.\n")
    results = [each["content"] for each in model_server.requests[-1]["messages"] if each["role"] == "tool"]
    assert results == [
        "Wrote primes.py.",
        "Error: ValueError: ../memory.db is outside the project",
        "The user declined this command.",
        "Exit code 0\n2 3 5\n",
    ]


def test_the_summary_benchmark_reports_only_what_the_summaries_kept(model_server, monkeypatch, capsys):
    model_server.script("Ticket OPS-48213; pglogical.", "Ticket OPS-48213.")
    options = ["--url", model_server.url, "--summaries", "2", "--budget", "6000"]
    monkeypatch.setattr(sys, "argv", ["summary.py", *options])
    script = runpy.run_path(str(ROOT / "scripts/bench/jobs/summary.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert "held  id in a short result" in out and "1 of 10 held" in out
    first, second = (str(each["messages"]) for each in model_server.requests)
    assert all(word in first for words in script["PLANTED"].values() for word in words)
    assert "what failed" in first and "Ticket OPS-48213; pglogical." in second
