"""Times as programs write them."""

from datetime import UTC, datetime

import pytest

from chat_files import chatgpt, claude, saved, texts
from earmark.transfer.formats.times import time_of

SAID = datetime(2024, 3, 5, 10, 15, tzinfo=UTC)


def said(text="Hello.", **fields):
    return {"role": "user", "content": text, **fields}


@pytest.mark.parametrize(
    "value",
    [
        *("2024-03-05T10:15:00Z", " 2024-03-05 11:15+01:00 ", "2024-03-05 10:15:00 UTC", "2024/03/05 10:15:00"),
        *("2024.03.05 10:15", "2024-3-5 10:15", "5 Mar 2024 10:15", "05-Mar-24 10:15", "05.03.2024, 10:15:00"),
        *("March 5th, 2024 at 10:15\u202fAM", "Tue, 05 Mar 2024 05:15:00 EST", "Tue Mar  5 10:15:00 2024"),
        *("Tue Mar 05 2024 11:15:00 GMT+0100 (Central European Standard Time)", "20240305_101500", 20240305101500),
        *(1709633700, "1709633700.0", 1709633700_000, 1709633700_000_000, 1709633700_000_000_000),
    ],
)
def test_each_spelling_gives_the_same_time(value):
    assert time_of(value) == SAID


@pytest.mark.parametrize(
    "value",
    [
        *("03/05/2024", "3/5/24, 10:15 AM", "24-03-05 10:15", "5 Mar 2024 10:15 CST", "10:15", "5 March", "yesterday"),
        *("2024-02-30", "1 " * 9999, 45356.4, 12, True, 1e30, 10**400, -1709633700, {"seconds": 1}),
    ],
    ids=range(16),
)
def test_what_is_ambiguous_or_no_date_is_not_guessed(value):
    assert time_of(value) is None


@pytest.mark.parametrize(
    "chat",
    [
        *([said(**{key: "2024/03/05 10:15"})] for key in ("ts", "created", "createdAt", "Timestamp", "sent_at")),
        *([said(**{key: 1709633700})] for key in ("@timestamp", "date_sent", "when", "updatedAt", "timestamp_utc")),
        [said(birth_date="1990-01-01", sent=True, posted_on="5 Mar 2024 10:15")],
        [said(date="5 Mar 2024", time="10:15")],
        [said(time=0.8, metadata={"created_at": 1709633700})],
        [{"timestamp": 1709633700, "message": said()}],
        {"created": "5 Mar 2024 10:15", "messages": [said()]},
        {"timestamp": "2025-01-01", "messages": [said(ts=1709633700)]},
        [said(ts="05/03/2024 10:15"), said(ts="25/03/2024 10:15")],
        [said(ts="3/5/24, 10:15 AM"), said(ts="3/25/24, 10:15 AM")],
        claude("Hello.", created_at="5 Mar 2024 10:15"),
    ],
)
def test_a_conversation_begins_when_its_file_says(user, tmp_path, chat):
    assert user.import_file(saved(tmp_path / "c.json", chat)).skipped == []
    assert user.threads()[0].created == SAID


@pytest.mark.parametrize(("time", "cause"), [("01/02/2024", "day or month first"), ("noon", "not a whole date")])
def test_a_time_that_cannot_be_read_is_reported_and_an_old_home_replaces_no_newer_one(user, tmp_path, time, cause):
    user.import_file(saved(tmp_path / "new.json", [said("I live in York.", ts="2025-01-01")]), learn=True)
    (skipped,) = user.import_file(saved(tmp_path / "old.json", [said("I live in Leeds.", ts=time)]), learn=True).skipped
    assert repr(time) in skipped.reason and cause in skipped.reason and skipped.place.endswith("old.json")
    assert [fact.text for fact in user.facts()] == ["I live in York."]
    assert texts(user)["old"] == ["I live in Leeds."]


def test_one_bad_time_among_good_ones_follows_the_message_before(user, tmp_path):
    chat = chatgpt("A heron.", "An egret.", create_time=SAID.timestamp())
    for key, time in (("m0", SAID.timestamp()), ("m1", "soon")):
        chat["mapping"][key]["message"]["create_time"] = time
    (skipped,) = user.import_file(saved(tmp_path / "c.json", chat)).skipped
    assert "'soon'" in skipped.reason and user.recall("egret")[0].time.replace(microsecond=0) == SAID
