"""What is saved, ended and corrected with no chat model. cases.txt and cautious.txt have the messages."""

from pathlib import Path

import pytest

from earmark import Memory

pytestmark = pytest.mark.local_path
KNOWN = {
    *("My name is Ana.", "I live in Derby.", "I work at Alder.", "I'm a nurse.", "I'm 34."),
    *("I'm allergic to penicillin.", "I have Crohn's disease."),
    *("I love coffee cake.", "I love hiking and long books.", "I love jazz."),
}


def cases(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n") for line in lines if line and not line.startswith("#")]


def say(user, thread, text, after=None):
    messages = [{"role": role, "content": each} for role, each in (("assistant", after), ("user", text)) if each]
    user.add_messages(f"{user.id} {thread}", messages, learn=True)
    return [fact.text for fact in user.facts()]


def failures(memory, kinds):
    """Each case has a user of its own."""
    failed = []
    for number, case in enumerate(cases("cases.txt")):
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
def test_with_the_classifier(open_learning, tmp_path, kinds):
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


def test_leaving_one_of_two_jobs_keeps_the_other(user):
    say(user, "one", "I work at Alder. I work at Birch too.")
    assert say(user, "two", "I no longer work at Alder.") == ["I work at Birch too.", "I no longer work at Alder."]


@pytest.fixture(params=["classifier", "rules"])
def either_way(request, tmp_path):
    opener = request.getfixturevalue("open_learning") if request.param == "classifier" else None
    with opener(tmp_path / "m.db") if opener else Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        yield memory


def test_no_true_fact_ends_and_no_false_one_is_saved(either_way):
    user, failed = either_way.user("ana"), []
    for text in KNOWN:
        user.remember(text)
    for number, case in enumerate(cases("cautious.txt")):
        messages, *allowed = case.split(" => ")
        for text in messages.split(" | "):
            after = set(say(user, number, text, "Go on."))
        if after - {*allowed} != KNOWN:
            failed.append(f"{case} changed {after ^ KNOWN}")
        if after != KNOWN:
            user.delete_thread(f"{user.id} {number}")
    assert failed == []


@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        (["I live in Derby.", "I moved to York. What shall I do this weekend?"], ["I moved to York."]),
        (["I live in Derby with my wife and two cats.", "I moved to York"], None),
        (["I work at Alder as a welder.", "I work at Birch now."], None),
        (["I live in Ft. Myers."], None),
        (["I live at 12 Elm Ave. Apt. 4 in Denver."], None),
        (
            ["My manager is Jo. I live on Elm Ave. I'm vegan."],
            ["My manager is Jo.", "I live on Elm Ave.", "I'm vegan."],
        ),
        (["My name is Ana.", "Actually my name is Anna."], ["my name is Anna."]),
        (["My budget is $50 a week.", "Sorry, it's £38"], ["My budget is £38 a week."]),
        (["Remember that £38 is my weekly budget."], ["£38 is my weekly budget."]),
        (["My budget is £50 a week.", "oops, 38"], ["My budget is £38 a week."]),
        (["My budget is $50 a week.", "Sorry, it's 38 euros"], ["My budget is $50 a week."]),
    ],
)
def test_a_fact_is_saved_and_changed_whole(either_way, messages, expected):
    for text in messages:
        after = say(either_way.user("ana"), "one", text)
    assert after == (expected or messages)
