"""What each release wrote must open whole, and go on working. tests/releases/make.py writes the files."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from langgraph.types import Command

from earmark import Memory
from postgres_server import execute
from release_agent import Agent, Trigrams, config
from stand_in_learner import learner, texts

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / request.param.name)


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, release):
    """A copy of the database that the release wrote."""
    if request.param == "sqlite":
        return release / "memory.db"
    server = request.getfixturevalue("postgres_server")
    if not server.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        pytest.skip("the release's database used pgvector, which this server lacks")
    url = server.url(server.create())
    execute(url, (RELEASES[0].parent / "postgres" / f"{release.name}.sql").read_text(encoding="utf-8"))
    return url


def check_whole_and_continue(memory, release, fields=("id", "content")):
    talk = Agent(memory)
    ana, trip = talk.user, talk.user.thread("Portugal").id
    stored = json.loads((release / "ana.json").read_text(encoding="utf-8"))["threads"]
    for thread, written in zip(reversed(ana.threads()), stored, strict=True):
        messages = [[each["message"][field] for field in fields] for each in written["messages"]]
        assert [[getattr(each, field) for field in fields] for each in ana.transcript(thread.id)] == messages
        assert (thread.scope, thread.created.isoformat()) == (written["scope"], written["created"])
        assert len(ana.receipts(thread.id)) == len(written["receipts"])
    assert [each.text for each in ana.history(ana.facts()[0].id)] == ["I live in Leeds.", "I live in Évora."]
    assert {key: each.value for key, each in ana.preferences().items()} == {"format": "table", "seats": 2}
    assert ana.set_preference("seats", "3").value == 3
    assert ana.recall("locker code")[0].text == "The locker code is 4417."
    assert not any("sesame" in each.text or "Kyoto" in each.text for each in ana.recall("sesame Kyoto"))
    assert any(
        call["args"] == {"to": "Faro"} for each in ana.transcript(trip) for call in getattr(each, "tool_calls", ())
    )

    state = talk.state(trip)
    assert (state["summary"], state["pins"], state["task"]["goal"]) == ("They talked.", ["Under 900 EUR"], "Reach Faro")
    assert talk.say("Where were we?", trip)["preferences"]["format"]["value"] == "bullets"
    assert "Under 900 EUR" in talk.prompt and "Évora" in talk.prompt
    talk.say("What can I eat?", next(each.id for each in ana.threads() if each.scope == "thread"))
    assert "sesame" in talk.prompt and "Évora" not in talk.prompt
    for _ in range(4):
        ana.undo(trip)
    assert [fact.text for fact in ana.facts()] == ["I live in Leeds."] and not talk.state(trip)["pins"]
    assert ana.forget("4417")["messages"] == 1
    assert not any("4417" in each.text for each in ana.recall("locker code 4417"))


def test_the_database(release, database):
    with Memory.open(database, embeddings=None) as memory:
        if isinstance(database, Path):
            assert memory.user("ana").import_file(release / "ana.json").unchanged == 3
            check_whole_and_continue(memory, release)
        else:  # The export is of the SQLite file, whose messages have other ids.
            check_whole_and_continue(memory, release, fields=("content",))
        ben = memory.user("b.en@example.com")
        assert "Kyoto" in ben.facts()[0].text and ben.recall("喝茶")[0].thread_id == "bens"


def test_its_paused_run_resumes(database):
    with Memory.open(database, embeddings=None) as memory:
        talk = Agent(memory)
        assert talk.graph.get_state(config("paused")).interrupts[0].value == "Who goes to Faro?"
        talk.graph.invoke(Command(resume="Ana"), config("paused"))
        assert [each.text for each in talk.user.transcript("paused")] == ["Book it.", "", "Booked for Ana", "Done."]


def test_its_vectors_are_used_as_they_are(database):
    embedder = Trigrams()
    with Memory.open(database, embeddings=embedder) as memory:
        # This word was never said, so only a vector can find the message.
        assert "The locker code is 4417." in [each.text for each in memory.user("ana").recall("thelockercode", limit=3)]
    assert not any("4417." in text for text in embedder.embedded)


def test_the_export(release, memory):
    ana = memory.user("ana")
    paused = ana.import_file(release / "ana.json").added[-1]
    check_whole_and_continue(memory, release)
    assert Agent(memory).say("Never mind.", paused)["messages"][2].status == "error"


def check_project(memory):
    project = memory.user("cy", project="launch")
    assert [fact.text for fact in project.facts()] == ["My deadline is 3 May."] and memory.user("cy").facts() == []
    assert [task.goal for task in project.tasks()] == ["Reach Faro"]
    talk = Agent(memory)
    talk.say("Go on.", project.threads()[0].id, "cy", shared=["handbook"])
    assert "3 May" in talk.prompt and "Under 900 EUR" in talk.prompt
    return talk


with_projects = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name, indirect=True)


@with_projects
def test_its_projects_and_shared_knowledge(database):
    with Memory.open(database, embeddings=None) as memory:
        assert "Refunds take nine days." in check_project(memory).prompt


@with_projects
def test_the_export_of_a_project(release, memory):
    memory.user("cy").import_file(release / "cy.json")
    check_project(memory)


@pytest.mark.parametrize("release", RELEASES[2:], ids=lambda folder: folder.name, indirect=True)
def test_its_pages_and_its_queue(release, database, tmp_path):
    with (
        Memory.open(database, embeddings=None, learner=learner({})) as memory,
        Memory.open(tmp_path / "new.db", embeddings=None, learner=learner({})) as new,
    ):
        di = memory.user("di")
        assert (di.learning().waiting, [each.text for each in di.learning().refused]) == (1, ["Owns 7 kayaks"])
        di.add_messages("old", [{"role": "user", "content": "Zanzibar!", "time": datetime(2025, 1, 1, tzinfo=UTC)}])
        assert di.transcript("old")[0].text == "[forgotten]!"
        new.user("di").import_file(release / "di.json")
        for user in (di, new.user("di")):
            assert texts(user, about="shopping") == ["Stamps"] and user.totals("food") == {"EUR": Decimal("9.5")}
            assert [each.period for each in user.facts(about="food") if each.kind == "fact"] == ["week"]
            assert [(each.text, each.ended) for each in user.history() if each.ended] == [("Milk", "done")]


def test_its_facts_keep_their_ids_and_history_and_get_pages(release):
    written = json.loads((release / "ana.json").read_text(encoding="utf-8"))["facts"]
    with Memory.open(release / "memory.db", embeddings=None) as memory:
        (home,) = memory.user("ana").facts(about="home")
        assert (home.kind, home.core) == ("fact", True)
        assert [each.text for each in memory.user("ana").history(home.id)] == [r["value"] for r in written[home.id]]
        assert not [each for each in memory.store.list_namespaces() if each[-1] == "facts"]
        assert memory.user("ana").remember("I live in Faro.").id == home.id


@pytest.mark.parametrize("release", RELEASES[:2], ids=lambda folder: folder.name, indirect=True)
def test_a_move_of_its_facts_that_is_killed_half_way_loses_nothing(release, database):
    code = (
        "import os, sys, earmark; from earmark.stores import preferences as store\n"
        "steps = iter([store.clear, lambda *_: os._exit(9)]); store.clear = lambda *given: next(steps)(*given)\n"
        "earmark.Memory.open(sys.argv[1], embeddings=None)"
    )
    assert subprocess.run([sys.executable, "-c", code, str(database)]).returncode == 9
    with Memory.open(database, embeddings=None) as memory:
        assert "Kyoto" in memory.user("b.en@example.com").facts()[0].text
        check_whole_and_continue(memory, release, fields=("content",))
