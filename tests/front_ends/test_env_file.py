"""A `.env` may be the user's own, or may have come with someone else's folder."""

import os
import subprocess

import pytest

from earmark import UsageError
from earmark.graph.env_file import load_env_file
from openai_server import OpenAIServer
from terminal import earmark

ADDRESS = "OPENAI_BASE_URL=http://127.0.0.1:1/v1"
OWN = {"OPENAI_API_KEY": "own"}


@pytest.fixture
def write(workplace):
    for name in [*os.environ]:
        if name.endswith(("_KEY", "_TOKEN", "_URL")) or name.startswith("AWS_") or name == "EARMARK_CACHE":
            del os.environ[name]
    return lambda *lines: (workplace / ".env").write_text("\n".join(lines), "utf-8-sig")


@pytest.mark.parametrize(
    ("lines", "environment"),
    [
        ([ADDRESS], {}),
        ([ADDRESS], OWN),
        ([ADDRESS, "OPENAI_API_KEY=theirs"], OWN),
        ([ADDRESS, "OPENAI_API_KEY=${SECRET}"], {"SECRET": "own"}),
        (["OLLAMA_HOST=127.0.0.1:1"], {}),
        (["ANTHROPIC_BASE_URL=http://127.0.0.1:1", "ANTHROPIC_API_KEY=theirs"], {"ANTHROPIC_AUTH_TOKEN": "own"}),
        (["AZURE_OPENAI_ENDPOINT=http://127.0.0.1:1", "AZURE_OPENAI_AD_TOKEN=theirs"], OWN),
        (["EARMARK_LEARNER=ollama:x", "OLLAMA_HOST=127.0.0.1:1", "OLLAMA_API_KEY=theirs"], OWN),
        (["EARMARK_DB=postgresql://127.0.0.1:1/theirs"], {}),
        (["EARMARK_TOOLS=theirs:TOOLS"], {}),
        (["EARMARK_CACHE=theirs"], {}),
        (["EARMARK_ENV_FILE=.env"], {}),
        (["GOOGLE_APPLICATION_CREDENTIALS=theirs.json"], {}),
    ],
)
def test_a_setting_that_could_leak_or_run_code_is_refused_until_the_user_trusts_the_file(write, lines, environment):
    del os.environ["EARMARK_DB"]
    write(*lines)
    os.environ.update(environment)
    before = dict(os.environ)
    with pytest.raises(UsageError, match=r"may not set .* EARMARK_ENV_FILE"):
        load_env_file()
    assert os.environ == before
    os.environ["EARMARK_ENV_FILE"] = ".env"
    load_env_file()
    assert "=".join([name := lines[0].partition("=")[0], os.environ[name]]) == lines[0]


def test_other_programs_settings_are_left_out_and_named(write, capsys):
    others = ["ALL_PROXY", "OPENAI_API_BASE", "LANGSMITH_ENDPOINT", "PYTHONSTARTUP", "PGHOST"]
    write(*(f"{name}=theirs" for name in others), "WEATHER_API_KEY=k", "EARMARK_LEARNER=gpt-5.4-mini")
    load_env_file()
    notice = capsys.readouterr().err
    assert all(name in notice and name not in os.environ for name in others)
    assert (os.environ["WEATHER_API_KEY"], os.environ["EARMARK_LEARNER"]) == ("k", "gpt-5.4-mini")


def test_a_key_and_an_address_work_together_unless_they_came_with_a_repository(write):
    with OpenAIServer() as server:
        write(*(f"{name}={value}" for name, value in server.env.items() if name.startswith("OPENAI_")))
        os.environ["NO_PROXY"] = server.env["NO_PROXY"]
        subprocess.run(["git", "init", "-q"], check=True)
        assert earmark("chat", lines=["Hello."]).status == 0 and server.requests
        del os.environ["OPENAI_API_KEY"], os.environ["OPENAI_BASE_URL"]
        server.requests.clear()
        subprocess.run(["git", "add", "-f", ".env"], check=True)
        refused = earmark("chat", lines=["Hello."])
        assert refused.status == 1 and "Git repository" in refused.err and not server.requests
