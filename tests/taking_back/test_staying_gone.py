"""What was taken back stays gone, by every route, until the user says it anew. The learner is a stand-in."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from earmark import Memory, PreferenceSpec
from earmark.facts.taken_back import TakenBack
from earmark.history.redact import Needle
from earmark.history.returning import forgotten
from earmark.memory import database_of
from postgres_server import execute
from stand_in_learner import add, learner, sent, tell, texts
from talk import Talk, build_agent, config

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
on_sqlite = pytest.mark.parametrize("location", ["sqlite"], indirect=True)


@pytest.fixture(params=["rules", "learner"])
def talk(location, request):
    with Memory.open(location, embeddings=None, learner=learner() if request.param == "learner" else "local") as memory:
        yield Talk(memory)


def everything(user):
    return repr(
        [user.history(), user.threads(), [(user.transcript(t.id), user.receipts(t.id)) for t in user.threads()]]
    )


def ask_then_delete(talk):
    talk.say("Forget that I live in Cork.", "request")
    talk.user.delete_thread("request")


def by_file(talk, path, **fields):
    path.write_text(json.dumps([{"role": "user", "content": "I live in Cork.", **fields}]))
    talk.user.import_file(path, learn=True)


def by_export(talk, path):
    talk.user.delete_thread("t")
    talk.user.import_file(path)


WAYS_OUT = {
    "forget": lambda talk: talk.user.forget("Cork"),
    "remove": lambda talk: talk.user.remove_fact(talk.user.facts()[0].id),
    "ask": ask_then_delete,
}
WAYS_BACK = {
    "file": lambda talk, path: by_file(talk, path, time=LONG_AGO.isoformat()),
    "undated file": by_file,
    "export": by_export,
    "old message": lambda talk, _: tell(talk.user, "I live in Cork.", thread="old", time=LONG_AGO),
    "future": lambda talk, _: tell(talk.user, "I live in Cork.", thread="old", time=LONG_AGO.replace(year=2999)),
    "history": lambda talk, _: talk.say([("user", "I live in Cork."), ("ai", "Cork!"), ("user", "Hi.")], "new"),
}


@on_sqlite
@pytest.mark.parametrize("back", WAYS_BACK)
@pytest.mark.parametrize("out", WAYS_OUT)
def test_a_fact_stays_gone_until_it_is_said_anew(talk, tmp_path, out, back):
    talk.say("I live in Cork.")
    assert texts(talk.user) == ["I live in Cork."]
    talk.user.export(path := tmp_path / "old.json")
    WAYS_OUT[out](talk)
    talk.model.requests.clear()
    WAYS_BACK[back](talk, path)
    assert texts(talk.user) == []
    assert out != "forget" or "Cork" not in everything(talk.user) + repr(talk.model.requests)
    talk.say("I live in Cork.", "anew")
    assert texts(talk.user) == ["I live in Cork."]


def test_a_restatement_in_other_words_that_waited_goes_too_but_not_its_neighbours(location):
    script = {
        "based in": [add("Home is in Quixbarrow", "home")],
        "sister": [add("Their sister lives in Quixbarrow", "family")],
    }
    with Memory.open(location, embeddings=None, learner=learner(script)) as memory:
        ana = memory.user("ana")
        fact = ana.remember("The user lives in Quixbarrow", about="home")
        tell(ana, "I'm based in Quixbarrow.", "My sister is in Quixbarrow too.")
        ana.remove_fact(fact.id)
        assert texts(ana) == ["Their sister lives in Quixbarrow"]


def test_the_rest_of_a_message_that_restates_a_removed_fact_is_still_learned(location):
    with Memory.open(location, embeddings=None, learner=(model := learner())) as memory:
        fact = (ana := memory.user("ana")).remember("I live in Cork.")
        tell(ana, "I live in Cork. I'm allergic to kiwis.")
        ana.remove_fact(fact.id)
        assert "Cork" not in ana.context("Where do I live?")
        assert texts(ana) == ["I'm allergic to kiwis."] and "Cork" not in sent(model)


@pytest.mark.parametrize(("was_read", "thread"), [(True, "request"), (False, "request"), (True, 7)])
def test_a_request_to_forget_outlives_its_thread_though_the_learner_is_down(location, was_read, thread):
    down = []
    with Memory.open(location, embeddings=None, learner=learner(before=lambda _: 1 / 0 if down else None)) as memory:
        tell(ana := memory.user("ana"), "I live in Cork.")
        assert not was_read or texts(ana)
        down.append(True)
        tell(ana, "Forget that I live in Cork.", thread=thread)
        ana.delete_thread(thread)
        down.clear()
        assert texts(ana) == []


@pytest.mark.parametrize("options", [{}, {"build": build_agent}], ids=["graph", "middleware"])
@pytest.mark.parametrize("kept", [slice(None), slice(-4, None)], ids=["whole", "cut short"])
def test_a_history_without_ids_is_stored_once(memory, options, kept):
    talk, history = Talk(memory, **options), []

    def send(text):
        history.append(("user", text))
        history.append(("ai", talk.say([*history[:-1][kept], history[-1]])["messages"][-1].text))

    for text in ("I live in Leeds.", "Yes.", "Yes.", "It is for Zorblat.", "I have a heron."):
        send(text)
    talk.user.remember("I live in York.")
    talk.user.forget("Zorblat")
    talk.user.undo("t")
    send("Yes.")
    assert talk.texts()[::2] == ["I live in Leeds.", "Yes.", "Yes.", "It is for [forgotten].", "Yes."]
    assert texts(talk.user) == ["I live in York."] and "heron" not in talk.prompt
    # A host agent saves its input before the middleware runs.
    assert "Zorblat" not in talk.prompt + repr([] if options else list(memory.checkpointer.list(None)))


def test_an_undone_turn_stays_out_of_an_import_and_an_undone_forget_is_over(talk, tmp_path):
    talk.say("I live in Cork.")
    talk.say("I'm allergic to kiwis.")
    talk.user.facts()
    talk.user.export(path := tmp_path / "old.json")
    talk.user.undo("t")
    talk.say("Forget that I live in Cork.")
    talk.user.undo("t")
    talk.user.delete_thread("t")
    talk.user.import_file(path)
    assert texts(talk.user) == ["I live in Cork."] and "kiwi" not in everything(talk.user)


def test_forget_reaches_page_names_refusals_and_the_pages_in_receipts(location):
    script = {"canoe": [add("Owns a canoe", "Quixbarrow club"), add("Paid 99 at Quixbarrow")]}
    with Memory.open(location, embeddings=None, learner=learner(script)) as memory:
        talk = Talk(memory)
        talk.say("I have a canoe.")
        assert [page.name for page in talk.user.pages()] == ["Quixbarrow club"] and talk.user.learning().refused
        talk.say("What canoe do I own?", "other")
        assert "Quixbarrow" in talk.prompt
        talk.user.forget("Quixbarrow")
        talk.say("And now?", "other")
        with database_of(memory).backend.read() as sql:
            rows = [sql.rows(f"SELECT * FROM {each}") for each in ("taken_back", "fact_pages", "refusals", "receipts")]
        assert rows[0] and "quixbarrow" not in (repr(rows) + everything(talk.user) + talk.prompt).lower()


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        ("Ann", ["Ann's", "ann_lee", "ann42", "妹妹是Ann。", "a\\nAnn"], ["mannitol", "Anna", "Joann", "Annё"]),
        ("3 Tarn Street", ["at 3 tarn-street."], ["43 Tarn Street", "3 Tarn Streets"]),
        ("500", ["£500.", "500mg", "1, 500"], ["1500", "1,500", "500.25", "500,000", "0.500"]),
        ("555 0123 77", ["tel5550123-77", "1,555012377,2"], ["95550123 77"]),
        ("王伟", ["我叫王伟。"], ["王大伟"]),
        ("三号楼", ["住在三号楼里"], ["十三号楼"]),
        ("アン", ["妹のアンです"], ["アンケート"]),
        ("민수", ["민수는"], ["민숙"]),
        ("สมชาย", ["ผมชื่อสมชายครับ"], ["สมชายี"]),
        ("राम", ["राम ने"], ["रामायण", "आराम"]),
    ],
)
@on_sqlite
def test_whole_words_match_alike_by_the_text_and_by_its_trace(memory, text, gone, kept):
    memory.user("ana").forget(text)
    with database_of(memory).backend.read() as sql:
        for needle in (Needle(text), forgotten(sql, "ana", LONG_AGO)(None)):
            assert [each for each in (*gone, *kept) if needle.found_in(each)] == gone


def test_the_order_of_saying_decides_whatever_the_clock_says(location):
    now = [datetime(2040, 1, 1, tzinfo=UTC)]
    with Memory.open(location, embeddings=None, learner=learner(), clock=lambda: now[0]) as memory:
        talk = Talk(memory)
        talk.user.remember("I live in York.")
        talk.say([HumanMessage("I live in Leeds. pref:format=table", id="first")])
        now[0] -= timedelta(days=3000)
        talk.user.remember("I live in York.")
        talk.user.set_preference("format", "bullets")
        edit = HumanMessage("I live in Hull. pref:format=table", id="first")
        talk.graph.update_state(config(), {"messages": [edit, AIMessage("Noted.")]})
        assert texts(talk.user) == ["I live in York."] and talk.user.preferences()["format"].value == "bullets"
        tell(talk.user, "I live in Bath.", thread="odd", time=datetime(2999, 1, 1))
        talk.say("I live in Derby.")
        assert texts(talk.user) == ["I live in Derby."]


@on_sqlite
def test_an_edit_of_a_turn_that_was_not_for_learning_teaches_nothing(talk):
    for thread, options in (("a", {"learn": False}), ("b", {"scope": "thread"})):
        talk.say("Hello.", thread)
        talk.say([HumanMessage("I live in Cork.", id="m")], thread, **options)
        talk.graph.update_state(config(thread), {"messages": [HumanMessage("I live in Hull.", id="m")]})
    assert texts(talk.user) == []


def test_an_import_names_the_declarations_that_it_leaves_out(memory, tmp_path):
    with Memory.open(tmp_path / "other.db", embeddings=None, preferences=[PreferenceSpec("seat")]) as other:
        other.user("ana").set_preference("seat", "aisle")
        other.user("ana").export(path := tmp_path / "ana.json")
    tell(memory.user("bo"), "Hello.")
    assert [each.place for each in memory.user("ana").import_file(path).skipped] == ["the declaration of 'seat'"]


def test_an_import_does_not_end_what_was_said_anew_under_a_wrong_clock(tmp_path):
    now = [datetime(2030, 1, 2, tzinfo=UTC)]
    with Memory.open(tmp_path / "memory.db", embeddings=None, learner=learner(), clock=lambda: now[0]) as memory:
        user = memory.user("ana")
        user.remember("The boat is Petrel", about="boat")
        user.forget("Petrel")
        now[0] -= timedelta(days=1)
        user.remember("The boat is Petrel", about="boat")
        user.export(tmp_path / "ana.json")
        user.import_file(tmp_path / "ana.json")
        assert texts(user) == ["The boat is Petrel"]


@on_sqlite
def test_an_undone_turn_stays_out_of_a_resent_history_though_its_words_were_said_anew(talk):
    talk.say("Hello.")
    talk.say("I live in Cork.")
    talk.user.forget("Cork")
    talk.user.undo("t")
    talk.say("I live in Cork.", "other")
    history = [HumanMessage("Hello."), AIMessage("Noted."), HumanMessage("I live in Cork."), AIMessage("Noted.")]
    talk.say([*history, HumanMessage("Bye.")])
    assert talk.texts() == ["Hello.", "Noted.", "Bye.", "Noted."]


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
def test_a_writer_who_waits_for_a_user_does_not_block_the_one_who_has_them(memory, location):
    """PostgreSQL's lock on a user is waited for at a transaction's first read, wherever that is."""
    backend = database_of(memory).backend

    def read_forgets():
        with backend.write("ana") as sql:
            return TakenBack(sql, "ana").forgets

    with ThreadPoolExecutor() as pool:
        with backend.write("ana") as sql:
            sql.rows("SELECT 1")
            waiter = pool.submit(read_forgets)
            while not (waiter.done() or execute(location, "SELECT 1 FROM pg_locks WHERE NOT granted")):
                time.sleep(0.01)
            assert TakenBack(sql, "ana").forgets == []
        assert waiter.result() == []


@pytest.mark.parametrize("thread_id", [None, "t"])
def test_a_removed_fact_stays_gone_in_another_database(talk, tmp_path, thread_id):
    talk.say("I am allergic to walnuts.")
    talk.user.remove_fact(talk.user.facts()[0].id)
    talk.user.export(tmp_path / "ana.json", thread_id=thread_id)
    with Memory.open(tmp_path / "copy.db", embeddings=None, learner=(reader := learner())) as copy:
        ana = copy.user("ana")
        assert ana.import_file(tmp_path / "ana.json", learn=True).facts == 0
        ana.consolidate(reader)
        assert not ana.facts() and "walnuts" not in sent(reader) + ana.context("What did I say I am allergic to?")


def test_a_value_that_follows_a_forgotten_one_in_its_batch_is_saved(location):
    with Memory.open(location, embeddings=None, learner=learner()) as memory:
        tell(ana := memory.user("ana"), "I live in Cork.")
        ana.forget("Cork")
        tell(ana, "I live in York.")
        assert texts(ana) == ["I live in York."]


def test_a_telling_that_is_read_late_does_not_revive_a_fact_that_has_ended_since(talk):
    fact = talk.user.remember("I live in Cork.")
    talk.say("I live in Cork.")
    talk.user.end_fact(fact.id, "changed")
    assert texts(talk.user) == []
    talk.say("I live in Cork.")
    assert texts(talk.user) == ["I live in Cork."]


@pytest.mark.parametrize(
    ("text", "given", "left"),
    [
        ("Don", "Don't tell Don.", "Don't tell [forgotten]."),
        ("Dr. Moss", "Ask Dr Moss.", "Ask [forgotten]."),
        ("12 Elm Road, Leeds.", "12 Elm Road\nLeeds\nUK", "[forgotten]\nUK"),
        ("Anne-Marie", "Anne Marie and Anne", "[forgotten] and Anne"),
        ("Ann Lee", "Ann, Lee and Bo", "Ann, Lee and Bo"),
    ],
)
def test_forget_allows_for_missing_punctuation_and_spares_contractions(text, given, left):
    assert Needle(text).blanked(given) == left


def test_a_fact_can_be_said_anew_in_a_project_after_the_clock_was_ahead(location):
    times = [datetime(2099, 1, 1, tzinfo=UTC)]
    with Memory.open(location, embeddings=None, learner=learner(), clock=lambda: times[-1]) as memory:
        memory.user("ana").remove_fact(memory.user("ana").remember("I live in Cork.").id)
        times.append(LONG_AGO)
        tell(project := memory.user("ana", project="move"), "I live in Cork.")
        assert texts(project) == ["I live in Cork."]


@pytest.mark.parametrize("learn", [True, False])
def test_a_message_from_the_future_loses_to_the_next_word_when_it_is_read_later(talk, tmp_path, learn):
    early = {"role": "user", "content": "I live in Cork.", "time": datetime(2099, 1, 1, tzinfo=UTC)}
    talk.user.add_messages("x", [early], learn=learn)
    tell(talk.user, "I live in York.")
    talk.user.export(tmp_path / "ana.json")
    with Memory.open(tmp_path / "copy.db", embeddings=None, learner=learner()) as copy:
        copy.user("ana").import_file(tmp_path / "ana.json", learn=True)
        for user in (talk.user, copy.user("ana")):
            user.consolidate(learner())
            assert texts(user) == ["I live in York."]


def test_a_history_that_is_resent_to_a_new_thread_does_not_beat_a_later_word(talk):
    talk.say("I live in Cork.")
    talk.say("I live in York.", "later")
    assert texts(talk.user) == ["I live in York."]
    talk.say([("user", "I live in Cork."), ("assistant", "Noted."), ("user", "Name a hill.")], "copy")
    assert texts(talk.user) == ["I live in York."]
