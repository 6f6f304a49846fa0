"""Facts that are given by hand or by a file, and the copy of them that a process keeps."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from earmark import Memory, NotFoundError
from earmark.access import Namespace
from earmark.facts import knowledge
from earmark.memory import database_of


def facts(user):
    return [fact.text for fact in user.facts()]


def kept(memory):
    with database_of(memory).backend.read() as sql:
        return knowledge.facts(sql, [Namespace("ana", "facts")])


def test_an_edit_is_saved_however_small_and_ends_nothing_else(memory):
    user = memory.user("ana")
    name, tea, _ = map(user.remember, ["My name is Ana Mcdonald", "I like tea", "I live in Porto"])
    edited = user.remember("My name is Ana McDonald", replaces=name.id)
    assert (edited.id, edited.text, edited.replaced) == (name.id, "My name is Ana McDonald", (name.text,))
    assert user.remember("I live in Rome", replaces=tea.id).replaced == ("I like tea",)
    assert facts(user) == ["I live in Porto", "My name is Ana McDonald", "I live in Rome"]


def test_a_new_fact_says_what_it_replaced_and_a_repetition_replaces_nothing(memory):
    user = memory.user("ana")
    first = user.remember("I live in Porto")
    assert (first.replaced, first.topic, user.remember("i live in Porto!").replaced) == ((), "home", ())
    second = user.remember("I live in Rome")
    assert (second.id, second.replaced) == (first.id, ("I live in Porto",))
    assert memory.user("bob").remember("I live in Rome").id != first.id


def test_a_removed_fact_leaves_no_words_and_an_old_export_does_not_bring_it_back(memory, tmp_path):
    user = memory.user("ana")
    user.add_messages("t", [{"role": "user", "content": "I love jazz."}], learn=True)
    user.remember("The boat is red.")
    user.export(tmp_path / "old.json")
    for fact in user.facts():
        user.remove_fact(fact.id)
    user.import_file(tmp_path / "old.json")
    assert user.history() == []
    with database_of(memory).backend.read() as sql:
        assert "jazz" not in str(sql.rows("SELECT * FROM facts"))
    with pytest.raises(NotFoundError):
        user.remove_fact(fact.id)


def test_of_two_homes_from_two_databases_the_newer_stands(memory, tmp_path):
    with Memory.open(tmp_path / "other.db", embeddings=None, clock=lambda: datetime(2020, 1, 1, tzinfo=UTC)) as other:
        other.user("ana").remember("I live in Porto")
        other.user("ana").export(tmp_path / "old.json")
    (user := memory.user("ana")).remember("I live in Rome")
    user.import_file(tmp_path / "old.json")
    assert facts(user) == ["I live in Rome"]
    assert [each.text for each in user.facts(at=datetime(2021, 1, 1))] == ["I live in Porto"]


def test_a_statement_repeated_in_many_threads_stays_small_and_outlives_any_one_of_them(memory):
    user = memory.user("ana")
    for thread in range(25):
        user.add_messages(str(thread), [{"role": "user", "content": "I'm vegan.", "id": "m"}], learn=True)
    (fact,) = user.facts()
    assert [thread for thread, _ in fact.sources] == ["0", *map(str, range(16, 25))]
    user.delete_thread("0")
    assert facts(user) == ["I'm vegan."]


def test_the_kept_copy_is_reused_until_another_process_changes_a_fact(memory, location):
    memory.user("ana").remember("I like tea")
    assert kept(memory) is kept(memory)
    code = "import sys, earmark; earmark.Memory.open(sys.argv[1], embeddings=None).user('ana').remember('I ski')"
    subprocess.run([sys.executable, "-c", code, location], check=True)
    assert [each.fact.text for each in kept(memory).current] == ["I like tea", "I ski"]


def test_a_change_that_is_rolled_back_leaves_the_kept_copy_too(memory):
    (user := memory.user("ana")).remember("I like tea")
    with pytest.raises(ZeroDivisionError), database_of(memory).backend.write("ana"):
        user.remember(f"I ski {1}")
        user.remember(f"I row {1 / 0}")
    user.remember("I run")
    assert [each.fact.text for each in kept(memory).current] == ["I like tea", "I run"]


def test_the_facts_of_an_earlier_time_come_oldest_first(location):
    now = datetime(2020, 1, 1)
    with Memory.open(location, embeddings=None, clock=lambda: now) as memory:
        user = memory.user("ana")
        home = user.remember("Lives in Porto", about="home")
        now = datetime(2020, 6, 1)
        user.remember("Keeps bees", about="hobbies")
        now = datetime(2022, 1, 1)
        user.remember("Lives in Faro", about="home", replaces=home.id)
        assert [each.text for each in user.facts(at=datetime(2021, 1, 1))] == ["Lives in Porto", "Keeps bees"]
