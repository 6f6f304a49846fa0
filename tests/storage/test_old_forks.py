"""Forks that the learning queue knows nothing of, as releases 0.1 and 0.2 left them."""

from datetime import UTC, datetime

import pytest

from earmark.memory import database_of
from stand_in_learner import add, learner, tell

SCRIPT = {
    "coffee 3": [add("Coffee", "food", kind="amount", amount=3, unit="GBP")],
    "tea 2": [add("Tea", "food", kind="amount", amount=2, unit="GBP")],
}
pytestmark = pytest.mark.local_path


def drop_queue(memory):
    with database_of(memory).backend.write("ana") as sql:
        sql.run("DELETE FROM learning_queue")


def test_an_amount_in_a_thread_and_its_fork_counts_once(memory):
    user = memory.user("ana")
    tell(user, "coffee 3")
    tell(user, "tea 2", thread=user.fork("t"))
    drop_queue(memory)
    assert user.consolidate(learner(SCRIPT)).turns == 2
    assert user.totals("food") == {"GBP": 5}
    assert user.consolidate(learner(SCRIPT)).turns == 0


def test_other_words_under_the_same_id_and_time_are_no_copy(memory):
    user = memory.user("ana")
    for thread, text in [("one", "coffee 3"), ("two", "tea 2")]:
        tell(user, text, thread=thread, id="1", time=datetime(2025, 3, 3, tzinfo=UTC))
    drop_queue(memory)
    user.consolidate(learner(SCRIPT))
    assert user.totals("food") == {"GBP": 5}
