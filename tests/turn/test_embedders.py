"""Search by meaning, and what happens when an embedder fails or changes. All but MiniLM are stand-ins."""

import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from earmark import Memory, ModelError, UsageError, build_graph
from earmark.access import Access
from earmark.facts import knowledge
from earmark.memory import database_of
from earmark.search.index.vectors import VectorIndex, quantized
from earmark.stores import facts as stored_facts
from earmark.testing import StandInModel
from local_model import downloaded
from searching import StandInEmbeddings, filler, say, texts, unasked
from stand_in_learner import add, learner, tell
from talk import config

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def count(memory, table):
    with database_of(memory).backend.read() as sql:
        return sql.rows(f"SELECT COUNT(*) FROM {table}")[0][0]


@pytest.fixture
def embedder():
    return StandInEmbeddings()


@pytest.fixture
def hybrid(location, embedder):
    with Memory.open(location, embeddings=embedder) as opened:
        yield opened


def closest(memory, query, *new_facts):
    for text in new_facts:
        memory.user("ann").remember(text, about=["things"])
    database = database_of(memory)
    with database.backend.read() as sql:
        facts = knowledge.facts(sql, Access("ann").reads("facts"))
    return [record.fact.text for record, _ in database.search.closest_facts("ann", facts, query, 10).facts]


def test_meaning_finds_what_shares_no_word(hybrid):
    say(hybrid, "t", *filler(20), "Our dog snores.", *filler(20))
    assert texts(hybrid, "puppy")[0] == "Our dog snores."
    assert unasked(hybrid, "How is my puppy?")[0] == "Our dog snores."


def test_nothing_is_embedded_twice(hybrid, embedder, location):
    say(hybrid, "t", "Our dog snores.")
    facts = ["I own a car", "I own a dog"]
    assert closest(hybrid, "puppy", *facts)[0] == "I own a dog"
    with Memory.open(location, embeddings=embedder) as again:
        assert closest(again, "automobile")[0] == "I own a car"
        assert texts(again, "puppy") == ["Our dog snores."]
    assert [sum(text in each for each in embedder.seen) for text in ("Our dog snores.", *facts)] == [1, 1, 1]


def test_keywords_alone_find_facts(memory):
    assert closest(memory, "a quiet hotel", "tea", "quiet rooms", "jazz") == ["quiet rooms"]


@pytest.mark.parametrize("works_at_first", [False, True])
def test_a_failing_embedder_warns_once_and_catches_up(hybrid, embedder, works_at_first):
    if works_at_first:
        say(hybrid, "first", "Hello there.")
    embedder.down = True
    with pytest.warns(UserWarning, match="searching by keyword") as warned:
        say(hybrid, "t", *filler(5), "Our dog snores.")
        assert texts(hybrid, "dog")[0] == "Our dog snores."
        assert texts(hybrid, "puppy") == []
        assert closest(hybrid, "dog", "tea", "a dog") == ["a dog"]
    assert len(warned) == 1
    embedder.down = False
    assert texts(hybrid, "puppy")[0] == "Our dog snores."


def test_a_refused_text_holds_up_no_others(hybrid):
    with pytest.warns(UserWarning, match="refused a text"):
        say(hybrid, "t", *filler(3), "A refused zebra.", *filler(3), "Our dog snores.")
    assert texts(hybrid, "puppy")[0] == "Our dog snores."
    assert texts(hybrid, "zebra")[0] == "A refused zebra."


def test_another_embedder_is_used_only_on_request(hybrid, location):
    say(hybrid, "t", *filler(5), "Our dog snores.")
    assert texts(hybrid, "puppy")[0] == "Our dog snores."
    with Memory.open(location, embeddings=StandInEmbeddings(seed=1)) as other:
        with pytest.warns(UserWarning, match="reindex") as warned:
            say(other, "u", "The car stalls.")
            assert texts(other, "puppy") == []
            assert texts(other, "car") == ["The car stalls."]
        assert (len(warned), count(other, "passage_vectors")) == (1, 6)
        steps = []
        other.reindex(lambda *step: steps.append(step))
        assert steps[-1] == (7, 7)
        assert texts(other, "automobile")[0] == "The car stalls."
    with pytest.warns(UserWarning, match="reindex"):
        assert texts(hybrid, "puppy") == []


def test_vectors_made_during_another_reindex_are_dropped(hybrid, embedder, location):
    with Memory.open(location, embeddings=StandInEmbeddings(seed=1)) as other:
        embedder.during = other.reindex
        say(hybrid, "t", "meanwhile the dog snores")
        with database_of(other).backend.read() as sql:
            [(stored,)] = sql.rows("SELECT vector FROM passage_vectors")
    assert [stored] == quantized([StandInEmbeddings(seed=1).embed_query("meanwhile the dog snores")])


def test_a_reindex_that_cannot_work_changes_nothing(hybrid, embedder, memory):
    say(hybrid, "t", "Our dog snores.")
    embedder.down = True
    with pytest.raises(ModelError, match="no route"):
        hybrid.reindex()
    with pytest.raises(UsageError, match="semantic"):
        memory.reindex()
    assert count(memory, "passage_vectors") == 1


def test_a_message_deleted_while_it_is_embedded_gets_no_vector(hybrid, embedder, memory):
    embedder.during = lambda: memory.user("ann").undo("t")
    say(memory, "t", "Our dog snores.")
    say(hybrid, "t", "meanwhile the car stalls")
    assert count(hybrid, "passage_vectors") == 1


def test_the_turns_after_a_large_message_leave_its_embedding_to_the_background(hybrid, embedder):
    graph, go_on = build_graph(StandInModel(respond=lambda _: "Noted."), hybrid), threading.Event()
    embedder.during = lambda: go_on.wait(30)
    graph.invoke({"messages": [("user", " ".join([*filler(1500), "And meanwhile the dog snores."]))]}, config())
    graph.invoke({"messages": [("user", "Thanks.")]}, config())
    assert count(hybrid, "passage_vectors") < count(hybrid, "passages")
    assert "Thanks." not in embedder.seen
    go_on.set()
    database_of(hybrid).learners.worker.wait_until_idle()
    assert count(hybrid, "passage_vectors") == count(hybrid, "passages")


def test_a_message_is_embedded_once_by_an_embedder_that_treats_queries_as_documents(location, embedder):
    embedder.embeds_queries_as_documents = True
    with Memory.open(location, embeddings=embedder) as memory:
        memory.user("ana").remember("Owns a dog", about=["pets"])
        build_graph(StandInModel(), memory).invoke({"messages": [("user", "Is my puppy well?")]}, config())
    assert embedder.seen.count("Is my puppy well?") == 1


def test_deleting_some_vectors_leaves_the_others_in_place():
    vectors = quantized(np.random.default_rng(0).normal(size=(6, 8)).tolist())
    index = VectorIndex(8, 6)
    index.extend([(id_, 1, 1, True, vector) for id_, vector in enumerate(vectors)])
    before = index.cosines(range(6), vectors[0])
    index.keep_only([0, 2, 3])
    assert index.cosines(range(6), vectors[0]) == {id_: before[id_] for id_ in (0, 2, 3)}


def test_a_deleted_row_is_noticed_though_this_process_keeps_the_facts(memory):
    user = memory.user("ann")
    first, *_ = [user.remember(text, about=["things"]) for text in ("Owns a dog", "Owns a car")]
    assert len(user.facts()) == 2
    with database_of(memory).backend.write("ann") as sql:  # As another process would, with no word to this one.
        stored_facts.put(sql, Access("ann").writes("facts"), first.id, [], None)
    assert [each.text for each in user.facts()] == ["Owns a car"]


def test_changes_by_another_process_are_seen(hybrid, memory):
    say(hybrid, "t", "Our dog snores.")
    assert texts(hybrid, "automobile") == ["Our dog snores."]
    memory.user("ann").undo("t")
    say(memory, "t", "The car stalls.")
    assert texts(hybrid, "puppy") == ["The car stalls."]


def test_erasing_leaves_no_trace_in_the_index(tmp_path, embedder):
    path = tmp_path / "memory.db"
    with Memory.open(path, embeddings=embedder) as memory:
        for number in range(30):
            say(memory, "t", f"A zebra called Z{number}")
        closest(memory, "dog", "tea", "a dog")
        memory.user("ann").erase()
        tables = "search_owners", "passages", "passage_vectors", "fact_vectors", "keywords_idx WHERE pgno > 3"
        assert [count(memory, table) for table in tables] == [0] * 5
        # Rows 1 and 10 are FTS5's own bookkeeping. An empty segment is a bare header.
        assert count(memory, "keywords_data WHERE id > 10 AND length(block) > 4") == 0


def test_os_threads_can_add_and_search_at_once(hybrid):
    def work(number):
        say(hybrid, f"t{number}", f"The code is zq{number}.")
        return texts(hybrid, f"zq{number}")[0]

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(work, range(24))] == [f"The code is zq{number}." for number in range(24)]


def test_the_nearest_vector_survives_the_shortlist_of_a_large_index():
    rows = np.random.default_rng(0).normal(size=(6000, 100))
    index = VectorIndex(100, capacity=10)
    for start in (0, 3000):
        index.extend([(start + n, 1, 1, False, row) for n, row in enumerate(quantized(rows[start : start + 3000]))])
    [query] = quantized([rows[17] + rows[5000]])
    assert index.nearest(query, 0, True, [], 2)[0] == [17, 5000]
    assert 17 not in index.nearest(query, 0, True, [17], 2)[0]
    assert index.nearest(query, 2, False, [], 2) is None


def test_keyword_search_loads_no_model_code(tmp_path):
    code = (
        "import sys; from earmark import Memory; user = Memory.open(sys.argv[1], embeddings=None).user('a');"
        "user.add_messages('t', [{'role': 'user', 'content': 'zebra'}]); assert user.recall('zebra');"
        "assert not {'onnxruntime', 'earmark.search.index.vectors'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-W", "error", "-c", code, tmp_path / "m.db"]).returncode == 0


def test_minilm_is_the_default_embedder(location, minilm):
    with Memory.open(location) as memory:
        for number, text in enumerate(["The invoice is overdue.", "I can't eat shellfish.", "Our flight is at six."]):
            say(memory, f"t{number}", text)
        assert texts(memory, "seafood allergy")[0] == "I can't eat shellfish."
        assert unasked(memory, "Who painted the Mona Lisa?") == []


def test_a_damaged_model_leaves_keyword_search(location, monkeypatch, tmp_path):
    downloaded(lambda: import_module("onnxruntime"))
    monkeypatch.setenv("EARMARK_CACHE", str(tmp_path))
    folder = Path(tmp_path, "models", "all-MiniLM-L6-v2")
    (folder / "onnx").mkdir(parents=True)
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        (folder / name).write_text("damaged")
    with Memory.open(location) as memory, warnings.catch_warnings(record=True, action="always") as warned:
        say(memory, "t", "A zebra.")
        assert texts(memory, "zebra") == ["A zebra."]
    assert ["delete that folder" in str(each.message) for each in warned] == [True]


def test_what_the_learner_saves_is_embedded_before_the_next_request(location, embedder):
    model = learner({"keep bees": [add("Has three hives", "hobbies")]})
    with Memory.open(location, embeddings=embedder, learner=model) as memory:
        tell(user := memory.user("ann"), "I keep bees.")
        memory.flush()
        assert any("Has three hives" in text for text in embedder.seen)

        embedder.seen.clear()
        assert "Has three hives" in str(user.context("How are the hives?"))
        assert embedder.seen == ["How are the hives?"]
