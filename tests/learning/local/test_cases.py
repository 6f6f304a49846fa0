"""What is saved, ended and corrected with no chat model. cases.txt has the messages."""

from pathlib import Path

import pytest

from earmark import Memory

LINES = Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines()
CASES = [line.replace("\\n", "\n") for line in LINES if not line.startswith("#")]


def say(user, thread, text, after=None):
    messages = [{"role": role, "content": each} for role, each in (("assistant", after), ("user", text)) if each]
    user.add_messages(f"{user.id} {thread}", messages, learn=True)
    return [fact.text for fact in user.facts()]


def failures(memory, kinds):
    """Each case has a user of its own."""
    failed = []
    for number, case in enumerate(CASES):
        kind, text, user = case[0], case[2:], memory.user(number)
        if kind not in kinds:
            continue
        if kind in "+-":
            question, _, answer = text.rpartition(" >> ")
            after = say(user, "one", answer, question)
            holds = bool(after) == (kind == "+")
        else:
            first, second, *right = text.split(" -> " if kind in "x=" else " =>")
            before = set(say(user, "one", first))
            after = say(user, "two" if kind in "x=" else "one", second.strip(), "Noted.")
            holds = before and (before <= set(after) if kind in "=k" else before.isdisjoint(after))
            holds = holds and all(each.strip() in " ".join(after) for each in right)
        if not holds:
            failed.append(f"{case} gave {after}")
    return failed


@pytest.mark.parametrize("kinds", ["+", "-", "x", "=", "ck"])
def test_with_the_local_model(open_learning, tmp_path, kinds):
    with open_learning(tmp_path / "memory.db") as memory:
        assert failures(memory, kinds) == []


@pytest.fixture
def user(tmp_path):
    with Memory.open(tmp_path / "memory.db", embeddings=None) as memory:
        yield memory.user("ana")


@pytest.mark.parametrize(
    ("first", "second", "ends"),
    [
        ("I live in Leeds.", "so we finally moved to york last weekend", True),
        ("I love coffee.", "gave up coffee", True),
        ("I work at Alder.", "I quit my job at Alder.", True),
        ("I'm a programmer.", "I'm no longer a programmer.", True),
        ("my manager is priya", "priya left, my new manager is dave", True),
        ("I live in Cork.", "Forget that I live in Cork.", True),
        ("My phone number is 07700 900123.", "please delete my phone number", True),
        ("I live in Leeds.", "i live in constant fear of the laundry pile", False),
        ("I live in Leeds.", "I left my umbrella in Leeds", False),
        ("My phone number is 07700 900123.", "My phone number is out of date", False),
        ("I work at Alder.", "I work for a manager who hates meetings.", False),
        ("I work at Alder.", "I work at Birch too.", False),
        ("I'm allergic to milk.", "I gave up milk", False),
        ("I live in Porto.", "write a bio for my friend sam. i'm a pilot and i live in dubai", False),
    ],
)
def test_without_it_plain_changes_still_end_a_fact_and_lookalikes_do_not(user, first, second, ends):
    assert say(user, "one", first) == [first]
    assert (first not in say(user, "two", second)) == ends


def test_a_short_answer_is_kept_with_its_question_and_replaces_the_old_value(user):
    say(user, "one", "I live in York.")
    assert say(user, "two", "Leeds", after="Hello! Where do you live?") == ['Leeds (asked: "Where do you live?")']
    assert user.facts()[0].quote == "Leeds"
    assert say(user, "three", "I live in Hull.") == ["I live in Hull."]


def test_leaving_one_of_two_jobs_keeps_the_other(user):
    say(user, "one", "I work at Alder. I work at Birch too.")
    assert say(user, "two", "I no longer work at Alder.") == ["I work at Birch too.", "I no longer work at Alder."]


def test_a_changed_dose_keeps_the_name_of_the_medicine(open_learning, tmp_path):
    with open_learning(tmp_path / "memory.db") as memory:
        say(user := memory.user("ana"), "one", "I take 50mg of sertraline.")
        assert say(user, "two", "doc upped my dose to 100") == ["doc upped my dose to 100 (about: sertraline)"]
