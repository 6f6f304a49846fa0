"""Listing users, pruning, backups and the log."""

import json
import logging
import threading
from datetime import UTC, datetime, timedelta

import pytest

from earmark import Budget, Memory, UsageError
from earmark.memory import database_of
from stand_in_learner import learner
from talk import Talk
from terminal import earmark

MONTH = timedelta(days=30)


def said(text, days_ago=0):
    return [{"role": "user", "content": text, "time": datetime.now(UTC) - timedelta(days=days_ago)}]


def test_users_are_those_with_anything_stored(memory):
    memory.user("zoë.o_neil%").set_preference("format", "table")
    memory.user(7).add_messages("t", said("Hello."))
    memory.user("bo", project="x").remember("The deadline is Friday.")
    memory.user("only looked").recall("anything")
    memory.shared("handbook").remember("Refunds take nine days.")
    Talk(memory).say("Hello.", "nobody's", None)
    memory.store.put(("an", "application's"), "own", {"item": 1})
    assert memory.users() == ["7", "bo", "zoë.o_neil%"]


def test_prune_drops_idle_threads_keeps_what_they_taught_and_wipes_once(memory, monkeypatch):
    ana, project, handbook = memory.user("ana"), memory.user("bo", project="x"), memory.shared("handbook")
    ana.add_messages("old", said("I live in Oslo. I prefer tables. Is Quixbarrow open?", 40), learn=True)
    ana.add_messages("recent", said("Hello.", 20))
    project.add_messages("old too", said("Hello.", 50))
    handbook.add_messages("returns", said("Keep the receipt.", 400))
    backend, wipes, steps = database_of(memory).backend, [], []
    monkeypatch.setattr(backend, "purge", lambda purge=backend.purge, **given: wipes.append(1) or purge(**given))

    assert memory.prune(older_than=MONTH, dry_run=True) == {"threads": 2, "messages": 2} and ana.recall("Quixbarrow")
    removed = memory.prune(older_than=MONTH, progress=lambda *step: steps.append(step))
    assert (removed["threads"], removed["facts"], steps, wipes) == (2, 0, [(1, 2), (2, 2)], [1])
    assert [[each.id for each in owner.threads()] for owner in (ana, project, handbook)] == [
        ["recent"],
        [],
        ["returns"],
    ]
    assert ([fact.text for fact in ana.facts()], [*ana.preferences()]) == (["I live in Oslo."], ["format"])
    chat = Talk(memory)
    chat.say("Is Quixbarrow near where I live?", "old")
    assert "I live in Oslo." in chat.prompt and "Quixbarrow open" not in chat.prompt


@pytest.mark.parametrize(("has_model", "going"), [(False, 1), (True, 2)])
def test_a_dry_run_of_prune_counts_only_the_threads_that_will_go(location, has_model, going):
    with Memory.open(location, embeddings=None, learner=learner()) as memory:
        memory.user("ana").add_messages("unread", said("I live in Oslo.", 40), learn=True)
        memory.user("ana").add_messages("nothing to teach", said("Hello.", 40))
    model = learner()
    with Memory.open(location, embeddings=None, learner=model if has_model else "auto") as memory:
        assert memory.prune(MONTH, dry_run=True) == {"threads": going, "messages": going} and not model.requests
        assert memory.prune(MONTH)["threads"] == going


def test_a_thread_that_is_used_during_a_prune_stays(memory):
    ana = memory.user("ana")
    ana.add_messages("first", said("Hello.", 50))
    ana.add_messages("second", said("Hello.", 40))
    assert memory.prune(MONTH, progress=lambda *_: ana.add_messages("second", said("Back.")))["threads"] == 1
    assert [each.id for each in ana.threads()] == ["second"]


@pytest.mark.parametrize("age", [30, None, -MONTH])
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_prune_refuses_what_is_not_an_age(memory, age):
    with pytest.raises(UsageError, match="timedelta"):
        memory.prune(older_than=age)


def test_a_backup_made_during_writes_is_consistent(tmp_path):
    stop = threading.Event()
    with Memory.open(tmp_path / "live.db", embeddings=None) as memory:
        ana = memory.user("ana")
        ana.add_messages("t", said("Quixbarrow") * 2)

        def write():
            while not stop.is_set():
                ana.add_messages("t", said("Quixbarrow") * 2)

        (writer := threading.Thread(target=write)).start()
        try:
            memory.backup(tmp_path / "copy.db")
        finally:
            stop.set()
            writer.join()
        with pytest.raises(UsageError, match="open database"):
            memory.backup(tmp_path / "live.db")
    assert (tmp_path / "copy.db").stat().st_mode & 0o077 == 0
    with Memory.open(tmp_path / "copy.db", embeddings=None) as copy:
        size = copy.user("ana").thread("t").messages
        assert size % 2 == 0 and size == len(copy.user("ana").transcript("t")) and copy.user("ana").recall("Quixbarrow")


def test_the_commands(ada, workplace):
    ada.add_messages("old", said("I live in Oslo.", 40), learn=True)
    earmark("chat", "--project", "home", lines=["/remember The keys are with Bo."])
    assert earmark("users").out == "ada (projects: home)\n"
    earmark("backup", "copy.db")
    assert earmark("prune", "--older-than", "30d", "--dry-run").out == "Idle: 1 thread, with 1 message.\n"
    assert earmark("prune", "--older-than", "30d", lines=["n"]).status == 1 and ada.threads()
    assert "threads 1" in earmark("prune", "--older-than", "4w", "--yes").out and ada.facts() and not ada.threads()
    assert len(json.loads(earmark("threads", "--db", "copy.db", "--json").out)) == 1
    assert "there is no database" in earmark("backup", "--db", "typo.db", "copy.db").err
    assert not (workplace / "typo.db").exists()


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.local_path
def test_the_log_has_ids_and_counts_and_no_text(memory, caplog):
    caplog.set_level(logging.DEBUG, "earmark")
    chat = Talk(memory, budget=Budget(max_messages=4))
    chat.say("I live in Quixbarrow. The Quixbarrow ferry leaves at noon.", project="x")
    chat.chatter(5)
    chat.say("When does the Quixbarrow ferry leave?", "second", project="x")
    chat.user.undo("second")
    chat.user.forget("Quixbarrow")
    chat.user.delete_thread("second")
    memory.prune(timedelta(0))
    chat.user.erase()
    events = {each.earmark["event"]: each.earmark for each in caplog.records if each.name == "earmark"}
    assert events.keys() >= {"save", "cut", "summary", "recall", "undo", "forget", "delete", "prune", "erase"}
    assert events["summary"].items() >= {"user": "ana", "project": "x", "thread": "t"}.items()
    assert not any(word in caplog.text.lower() for word in ("quixbarrow", "ferry", "weather", "talked"))
