"""A large message is indexed in short writes, so that it stalls nobody."""

from contextlib import nullcontext

import pytest
from langchain_core.messages import HumanMessage

from earmark.search.index import large
from earmark.stores.index import passages
from talk import Talk

TEXT = "Heron first. " + "Nothing of note happened on that day. " * 3000 + "Quixbarrow last."


@pytest.fixture
def inserts(monkeypatch):
    sizes, insert = [], passages.insert
    monkeypatch.setattr(large, "_WRITE", 100)
    monkeypatch.setattr(passages, "insert", lambda *given: (sizes.append(len(given[-1])), insert(*given)))
    return sizes


def test_all_of_it_is_searchable_after_its_turn(memory, inserts):
    chat = Talk(memory)
    chat.say(TEXT)
    assert max(inserts) == 100 < sum(inserts)
    assert all(word in chat.user.recall(word)[0].text for word in ("Heron", "Quixbarrow"))


@pytest.mark.parametrize("change", ["crash", "forget", "delete"])
def test_what_happens_between_two_writes_is_respected(memory, inserts, monkeypatch, change):
    user, sleep = memory.user("ana"), large.time.sleep

    def once(seconds):
        monkeypatch.setattr(large.time, "sleep", sleep)
        if change == "crash":
            raise KeyboardInterrupt
        user.forget("Quixbarrow") if change == "forget" else user.delete_thread("t")

    monkeypatch.setattr(large.time, "sleep", once)
    with pytest.raises(KeyboardInterrupt) if change == "crash" else nullcontext():
        user.add_messages("t", [HumanMessage(TEXT)])
    found = [len(user.recall(word)) for word in ("Heron", "Quixbarrow", "forgotten")]
    assert found == {"crash": [1, 1, 0], "forget": [1, 0, 1], "delete": [0, 0, 0]}[change]
