"""The command's frame, `earmark threads` and `earmark memory`."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from earmark import Memory
from earmark.cli.arguments import SUBCOMMANDS
from earmark.environment import load_tools
from terminal import COMMAND, earmark

pytestmark = pytest.mark.usefixtures("workplace")


@pytest.fixture
def moved(ada):
    for thread, month, city in [("spring-thread", 3, "Oslo"), ("autumn-thread", 9, "Rome")]:
        time = datetime(2025, month, 14, 12, tzinfo=UTC)
        message = {"role": "user", "content": f"I live in {city}. I prefer tables.", "time": time}
        ada.add_messages(thread, [message], learn=True)
    return ada


def facts(*options):
    return [each["text"] for each in json.loads(earmark("memory", "--json", *options).out)["facts"]]


def test_help_loads_no_heavy_library():
    code = """
import contextlib, sys
from earmark.cli.arguments import SUBCOMMANDS
from earmark.cli.main import main
for words in [[], *([name] for name in SUBCOMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
print([name for name in sys.modules if name.startswith(("langgraph", "langchain", "openai", "numpy"))])
"""
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert out.count("usage: earmark") == len(SUBCOMMANDS) + 1 and out.endswith("[]\n")


def test_version_and_no_command():
    assert re.fullmatch(r"earmark \d+\.\d+\.\d+\n", earmark("--version").out)
    assert earmark().out == earmark("--help").out


def test_a_reader_that_leaves_causes_no_traceback():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([*COMMAND, "--version"], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (done.returncode, done.stderr) == (141, b"")


def test_flags_beat_the_environment_which_beats_the_env_file(workplace, moved):
    (workplace / ".env").write_text("EARMARK_USER=bob\nEARMARK_DB=elsewhere.db\n")
    assert facts() == ["I live in Rome."] and facts("--user", "bob") == []
    del os.environ["EARMARK_USER"]
    assert facts() == [] and facts("--user", "ada") == ["I live in Rome."]
    (workplace / ".env").write_bytes(b"\xff\xfe")
    assert earmark("memory").err.startswith("earmark: cannot read .env")


def test_the_current_folder_offers_tools_but_shadows_nothing(workplace):
    (workplace / "colorsys.py").write_text("raise RuntimeError('shadowed')")
    (workplace / "paint_tools.py").write_text("from colorsys import rgb_to_hls as tool")
    sys.modules.pop("colorsys", None)
    assert [each.__name__ for each in load_tools("paint_tools:tool")] == ["rgb_to_hls"]
    assert load_tools(None) == []


def test_memory_shows_words_dates_threads_ids_and_history(moved):
    moved.name_thread("autumn-thread", "move")
    listed = earmark("memory").out
    assert re.search(
        rf"I live in Rome\.\n +id {moved.facts()[0].id}, on home, said 2025-09-1\d [\d:]+ in thread move\n", listed
    )
    assert '"I prefer tables' in listed and "Oslo" not in listed
    assert re.search(r"Oslo\.\n.*in thread spring-thread, ended 2025-09", earmark("memory", "--history").out)
    assert facts("--at", "2025-06-01") == facts("--at", "2025-03-14T12:00Z", "--history") == ["I live in Oslo."]
    assert facts("--at", "2025-01-01") == [] and len(facts("--history")) == 2
    assert earmark("memory", "--remove", moved.facts()[0].id).status == 0 and moved.facts() == []


def test_forget_and_erase_ask_first(moved):
    for options in (["--forget", "rome"], ["--erase"]):
        assert earmark("memory", *options).status == earmark("memory", *options, lines=["no"]).status == 1
    preview = earmark("memory", "--forget", "rome", "--dry-run", "--yes")
    assert "messages: I live in Rome." in preview.out and facts() == ["I live in Rome."]
    assert "Removed: facts 1" in earmark("memory", "--forget", "rome", lines=["y"]).out and facts() == []
    assert earmark("memory", "--erase", "--yes").status == 0
    assert moved.threads() == [] and earmark("memory").out == "Nothing is remembered.\n"


def test_forget_says_what_it_could_not_wipe_and_can_be_finished(workplace, moved):
    with closing(sqlite3.connect(workplace / "memory.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM threads").fetchall()
        held = earmark("memory", "--forget", "rome", "--yes")
    assert held.status == 1 and held.err.startswith("Not yet wiped") and held.err.count("\n") == 1
    assert earmark("memory", "--forget", "rome") == (0, "No match.\n", "")
    assert not any(b"Rome" in path.read_bytes() for path in workplace.glob("memory.db*") if path.is_file())


def test_reindex_embeds_what_had_no_vectors(workplace, moved, minilm):
    assert earmark("memory", "--reindex") == (0, "Reindexed.\n", "")
    with Memory.open() as memory:
        assert "Oslo" in memory.user("ada").recall("Norwegian capital")[0].text


def test_threads_are_listed_shown_forked_undone_and_deleted(moved):
    assert [each["id"] for each in json.loads(earmark("threads", "--json").out)] == ["autumn-thread", "spring-thread"]
    assert earmark("threads", "spri").out == "user: I live in Oslo. I prefer tables.\n"
    assert json.loads(earmark("threads", "spri", "--json").out)["transcript"][0]["role"] == "user"

    copy = earmark("threads", "autumn-thread", "--fork").out.strip()
    earmark("threads", copy[:8], "--name", "copy")
    assert re.search(f"{copy} +copy", earmark("threads").out)
    assert earmark("threads", "copy", "--delete").status == 1 and len(moved.threads()) == 3
    assert "threads 1" in earmark("threads", "copy", "--delete", "--yes").out and len(moved.threads()) == 2
    assert "Took back" in earmark("threads", "autumn-thread", "--undo", "-y").out and facts() == ["I live in Oslo."]


@pytest.mark.parametrize(
    "words",
    [
        ["threads", "--delete", "--yes"],
        ["threads", "spring-thread", "--delete", "--yes", "--user", "bob"],
        ["threads", "--db", "."],
        ["memory", "--at", "yesterday"],
        ["memory", "--forget", "", "--yes"],
        ["memory", "--erase", "--dry-run", "--yes"],
        ["memory", "--erase", "--at", "2025-01-01", "--yes"],
        ["memory", "--remove", "nope"],
    ],
)
def test_a_mistake_gets_one_line_and_removes_nothing(moved, words):
    result = earmark(*words)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert len(moved.threads()) == 2 and len(moved.facts()) == 1
