"""Whole pages and their sums in the request. The chat model and the learner are stand-ins; the embedder is real."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise

import pytest
from langchain_core.messages import ToolMessage

from earmark import Budget, Memory, build_graph
from earmark.history.replay import replay
from earmark.memory import database_of
from earmark.search.query.dates import days_asked
from earmark.testing import tool_call
from stand_in_learner import add, end, learner, tell
from talk import Talk, build_agent, flat

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)  # A Wednesday.
TODAY = NOW.date()
SCRIPT = {
    "add milk and stamps": [add(each, "shopping list", kind="item") for each in ("Milk", "Stamps")],
    "add twine": [add("Twine", "shopping list", kind="item")],
    "add candles": [add("Candles", "shopping list", kind="item")],
    "got the milk": [end("Milk")],
    "scrap the stamps": [end("Stamps", "cancelled")],
    "live at 4 Mill Lane": [add("The user's address is 4 Mill Lane", "home")],
    "moved to 9 Quay Street": [add("The user's address is 9 Quay Street", "home", replaces="Mill Lane")],
    "in room 12": [add("The kickoff is in room 12", "kickoff notes"), add("Omar chairs the kickoff", "kickoff notes")],
    "room 14 instead": [add("The kickoff is in room 14", "kickoff notes", replaces="room 12")],
    "boiler man tomorrow": [add("Boiler service", "house", kind="event", date="2026-03-19")],
    "not coming": [end("Boiler", "cancelled")],
    "Ines joins": [add("Ines attends the kickoff", "kickoff notes")],
}
both = pytest.mark.parametrize("build", [build_graph, build_agent], ids=["graph", "middleware"])


@pytest.fixture
def memory(tmp_path, minilm):
    with Memory.open(tmp_path / "memory.db", learner=learner(SCRIPT), clock=lambda: NOW) as opened:
        yield opened


@pytest.fixture
def user(memory):
    return memory.user("ana")


@pytest.fixture(params=["graph", "middleware", "context"])
def request_for(request, memory):
    """What a model is given for a question that opens a thread."""
    if request.param == "context":
        return memory.user("ana").context
    chat = Talk(memory, build={"graph": build_graph, "middleware": build_agent}[request.param])

    def ask(question):
        chat.say(question, thread="question", learn=False)
        chat.user.delete_thread("question")
        return chat.prompt

    return ask


def hear(user, *texts):
    for text in texts:
        tell(user, text, thread=text)
        user.facts()


def spend(user, count, days=7):
    amounts = [Decimal(number * 37 % 2000 + 105) / 100 for number in range(count)]
    for number, amount in enumerate(amounts):
        day, meal = TODAY - timedelta(days=number % days), ("lunch", "coffee")[number % 2]
        about = [f"spending: {meal}", "spending: food"]
        user.remember(f"{meal} {number}", kind="amount", about=about, amount=amount, unit="USD", date=day)
    return amounts


def test_an_unrelated_question_gets_core_facts_and_no_others(user, request_for):
    user.remember("The user is called Ana", about=["profile"], core=True)
    for number in range(200):
        user.remember(f"Neighbour N{number} keeps bantams", about=[f"N{number}"])
    prompt = request_for("What is the boiling point of ethanol?")
    assert "called Ana" in prompt and "bantams" not in prompt and len(prompt) < 1_800


def test_memory_costs_the_same_in_any_window(memory, user):
    for number in range(200):
        user.remember(f"Neighbour N{number} keeps bantams", about=[f"N{number}"])
    prompts = []
    for tokens in (8_000, 64_000):
        chat = Talk(memory, budget=Budget(tokens=tokens))
        chat.say("Why is the sea salty?", learn=False)
        user.delete_thread("t")
        prompts.append(chat.prompt)
    assert prompts[0] == prompts[1]


def test_totals_come_from_code_beside_the_goal(user, request_for):
    amounts = spend(user, 19)
    user.remember("Food budget", about=["spending: food"], amount=Decimal(200), unit="USD")
    user.remember("Crêpe", kind="amount", about=["spending: food"], amount=Decimal("4.5"), unit="EUR", date=TODAY)
    prompt = request_for("What is my total food spending?")
    assert f"{sum(amounts):.2f} USD, count 19" in prompt and "4.50 EUR, count 1" in prompt
    assert f"{200 - sum(amounts):.2f} under 200" in prompt
    assert f"{sum(amounts[1::7]):.2f} USD, count 3" in request_for("How much did I spend on food yesterday?")


def test_a_list_arrives_whole_and_what_ended_only_for_a_look_back(user, request_for):
    hear(user, "add milk and stamps", "add twine", "got the milk", "add candles", "scrap the stamps")
    prompt = request_for("What is left on the shopping list?")
    assert re.findall(r"\[ \] (\w+)", prompt) == ["Twine", "Candles"]
    assert "milk" not in prompt.lower() and "stamps" not in prompt.lower()
    prompt = request_for("What was on my shopping list before?")
    assert re.search(r"ENDED: done.*Milk", prompt) and re.search(r"ENDED: cancelled.*Stamps", prompt)


@pytest.mark.parametrize(
    "question",
    [
        "What is my total food spending, and what must I still shop for?",
        "What is left, what is my total food spending, and where do I live?",
        "what do I still need to get, how much went on food",
    ],
)
def test_a_question_with_two_subjects_brings_both(user, request_for, question):
    hear(user, "add twine")
    spend(user, 3)
    prompt = request_for(question)
    assert "count 3" in prompt and "Twine" in prompt


def test_a_page_is_chosen_by_meaning(user, request_for):
    user.remember("Olek cannot eat nuts or sesame in any food", about=["Olek"])
    user.remember("The car is a Skoda", about=["car"])
    prompt = request_for("Suggest a snack for the children")
    assert "sesame" in prompt and "Skoda" not in prompt


def test_the_address_is_the_new_one_and_the_old_is_marked(user, request_for):
    hear(user, "I live at 4 Mill Lane", "We moved to 9 Quay Street")
    prompt = request_for("Write out my address")
    assert "9 Quay Street" in prompt and "Mill Lane" not in prompt
    assert re.search(r"ENDED.*4 Mill Lane", request_for("What was my previous address?"))


def test_a_day_brings_its_events_and_weekly_ones(user, request_for):
    user.remember("Choir every Thursday at 7", kind="event", about=["singing"])
    user.remember("Squash on Mondays", kind="event", about=["sport"])
    user.remember("Boiler service", kind="event", about=["house"], date=date(2026, 3, 19))
    user.remember("Chimney sweep", kind="event", about=["chores"], date=date(2026, 3, 27))
    user.remember("Chimney survey, 20 each", kind="event", about=["chores"], date=date(2026, 3, 2))
    prompt = request_for("Am I free on Thursday?")
    assert "Choir" in prompt and "Boiler" in prompt and "Chimney" not in prompt and "Squash" not in prompt


def test_today_is_the_users_own(user, request_for):
    user.set_preference("timezone", "Pacific/Auckland")  # There it is the 19th already.
    user.remember("Boiler service", kind="event", about=["house"], date=date(2026, 3, 19))
    assert re.search(r"Events from Thursday 2026-03-19.*\n- Boiler", request_for("Am I busy today?"))


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("yesterday", "03-17", "03-17"),
        ("the day before yesterday", "03-16", "03-16"),
        ("3 days ago", "03-15", "03-15"),
        ("on Friday", "03-20", "03-20"),
        ("next week", "03-23", "03-29"),
        ("in February", "02-01", "02-28"),
        ("the last 10 days", "03-09", "03-18"),
    ],
)
def test_a_period_is_read_from_the_question(words, first, last):
    assert [f"{day:%m-%d}" for day in days_asked(f"What about {words}?", TODAY)] == [first, last]


def test_a_document_arrives_as_it_now_stands(user, request_for):
    hear(user, "Kickoff in room 12, Omar chairs", "Make it room 14 instead", "Ines joins too")
    prompt = request_for("Write up the kickoff notes")
    assert all(each in prompt for each in ("room 14", "Omar", "Ines")) and "room 12" not in prompt


def test_unread_words_reach_another_thread(user, request_for):
    tell(user, "the spare key is under the blue pot")
    assert user.learning().waiting and "blue pot" in request_for("Hello")


@both
def test_a_correction_is_the_last_word_in_the_thread_that_it_corrects(memory, user, build):
    chat = Talk(memory, build=build)
    chat.say("I live at 4 Mill Lane")
    user.facts()
    hear(user, "We moved to 9 Quay Street")
    chat.say("Thanks")
    assert chat.prompt.rindex("9 Quay Street") > chat.prompt.index("I live at 4 Mill Lane")
    assert re.search(r"No longer true:\n.*Mill Lane", chat.prompt)


def test_only_the_part_of_an_excerpt_that_changed_is_marked(user):
    hear(user, "I live at 4 Mill Lane. The harpsichord tuner comes by ferry.", "We moved to 9 Quay Street")
    (found,) = [each for each in user.recall("harpsichord tuner") if "harpsichord" in each.text]
    assert [found.text[start:end] for start, end in found.outdated_parts] == ["live at 4 Mill Lane"]


@both
def test_requests_grow_and_are_rebuilt_from_their_receipts(on_each_backend, build):
    chat = Talk(memory := on_each_backend, build=build)
    user = chat.user
    spend(user, 12)
    questions = ["What is on my shopping list?", "What is my food spending?", "And the shopping list now?", "Thanks"]
    for news, question in zip(
        ["add milk and stamps", "add twine", "got the milk", "add candles"], questions, strict=True
    ):
        hear(user, news)
        chat.say(question, learn=False)
    spend(user, 2)
    requests = [flat(each) for each in chat.model.requests]
    assert all(later.startswith(earlier) for earlier, later in pairwise(requests))
    assert "count 12" in requests[1] and "Candles" in requests[3]
    with database_of(memory).reading("ana", "t") as (sql, thread):
        assert [flat(replay(sql, thread, each)[0].messages) for each in user.receipts("t")] == [
            flat(each[1:]) for each in chat.model.requests
        ]


@pytest.fixture
def on_each_backend(location):
    with Memory.open(location, embeddings=None, learner=learner(SCRIPT), clock=lambda: NOW) as memory:
        yield memory


def test_a_long_page_gives_its_totals_and_recall_reads_all_of_it(tmp_path):
    def read_on(messages):
        if found := re.search(r'recall\(page="([^"]+)", offset=(\d+)\)', messages[-1].text):
            return tool_call("recall", page=found[1], offset=int(found[2]))
        return "Done."

    with Memory.open(tmp_path / "memory.db", embeddings=None, learner=learner({}), clock=lambda: NOW) as memory:
        amounts = spend(memory.user("ana"), 300, days=90)
        chat = Talk(memory, read_on)
        chat.say("What is my total food spending?")
        assert f"{sum(amounts):.2f} USD, count 300" in flat(chat.model.requests[0])
        read = "\n".join(each.text for each in chat.user.transcript("t") if isinstance(each, ToolMessage))
        assert sorted(map(int, re.findall(r"- (?:lunch|coffee) (\d+)", read))) == [*range(300)]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"page": "Food", "since": "2026-03-18"}, "count 2"),
        ({"since": "2026-03-19", "until": "2026-03-19"}, "Boiler"),
        ({"page": "fod"}, "closest are: spending: food"),
        ({"query": "x", "since": "Tuesday"}, "YYYY-MM-DD"),
    ],
)
def test_recall_reads_a_page_or_a_period(memory, user, arguments, expected):
    spend(user, 14)
    user.remember("Boiler service", kind="event", about=["house"], date=date(2026, 3, 19))
    call = partial(tool_call, "recall", **arguments)
    chat = Talk(memory, lambda messages: "Done." if messages[-1].type == "tool" else call())
    chat.say("Go")
    assert expected in chat.model.requests[-1][-1].text


@both
def test_a_page_or_day_that_was_emptied_elsewhere_does_not_stand(memory, user, build):
    chat = Talk(memory, build=build)
    hear(user, "add milk and stamps", "boiler man tomorrow")
    chat.say("What is on my shopping list, and am I free tomorrow?", learn=False)
    hear(user, "got the milk", "scrap the stamps", "He is not coming")
    chat.say("And now?", learn=False)
    note = chat.model.requests[-1][-1].text
    assert all(re.search(rf"ENDED.*{each}", note) for each in ("Milk", "Stamps", "Boiler"))
    with database_of(memory).reading("ana", "t") as (sql, thread):
        assert replay(sql, thread, user.receipts("t")[-1])[0].exact


def test_a_past_day_brings_what_was_done_on_it(user, request_for):
    user.end_fact(user.remember("Haircut", kind="event", about=["hair"], date=date(2026, 3, 12)).id)
    assert re.search(r"Events from.*\n.*ENDED: done.*Haircut", request_for("What did I do last Thursday?"))


@pytest.mark.parametrize("text", ["Coffee on 2026-03-04", "Coffee at 4:30", "Coffee in room 142"])
def test_an_entry_shows_its_amount_though_its_text_has_the_same_digits(user, text):
    user.remember(text, kind="amount", about=["coffee"], amount=4, unit="GBP")
    assert f"{text} (4 GBP" in user.context("How much was my coffee?")


def test_a_full_calendar_keeps_weekly_events_and_says_how_to_read_on(memory, user):
    def read_on(messages):
        if found := re.search(r'recall\(since="(.+?)", until="(.+?)"\)', messages[-1].text):
            return tool_call("recall", since=found[1], until=found[2])
        return "Done."

    for number in range(90):
        user.remember(f"Visit V{number}", kind="event", about=[f"V{number}"], date=date(2026, 4, 1 + number // 3))
    user.remember("Choir every Thursday", kind="event", about=["singing"])
    chat = Talk(memory, read_on)
    chat.say("Am I busy next month?")
    assert "Choir" in flat(chat.model.requests[0])
    assert len({*re.findall(r"Visit V\d+", chat.prompt)}) == 90


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("School run every weekday, early on Fridays", "event"),
        ("Swimming every day except Sunday", "event"),
        ("The user has pottery on Thursday evenings", "fact"),
    ],
)
def test_a_day_brings_what_recurs_on_it_however_that_is_worded(user, text, kind):
    user.remember(text, kind=kind, about=["routine"])
    assert re.search(f"Events from.*\n- {text}", user.context("Am I free tomorrow?"))


def test_every_unit_has_its_total_where_room_is_short(user):
    for number in range(90):
        unit, day = ("GBP", "EUR", "USD")[number % 3], TODAY - timedelta(days=number)
        user.remember(f"Lunch {number}", kind="amount", about=["food"], amount=2, unit=unit, date=day)
    context = user.context("How much did I spend on food last week?", tokens=450)
    assert all(f"60 {unit}, count 30" in context for unit in ("GBP", "EUR", "USD"))


def test_an_earlier_month_has_its_own_weeks(user):
    spend(user, 150, days=150)
    assert re.search(r"By week, from Monday.*2025-11-03", user.context("My food spending in November, by week?"))


def test_two_long_lists_that_are_both_named_arrive_whole(memory, user):
    for number in range(70):
        user.remember(f"Buy product {number} from the market", kind="item", about=["shopping list"])
        user.remember(f"Finish job {number} for the office", kind="item", about=["to-do list"])
    chat = Talk(memory)
    chat.say("Show my shopping list and my to-do list")
    assert (chat.prompt.count("Buy product"), chat.prompt.count("Finish job")) == (70, 70)


@pytest.mark.parametrize(
    ("question", "first", "last"),
    [
        ("My steps since Monday?", "2026-03-16", "2026-03-18"),
        ("Total since March 2", "2026-03-02", "2026-03-18"),
        ("Total since January", "2026-01-01", "2026-03-18"),
        ("And since the start of the month?", "2026-03-01", "2026-03-18"),
        ("From March 3 until today?", "2026-03-03", "2026-03-18"),
        ("Since you ask, am I free on Friday?", "2026-03-20", "2026-03-20"),
        ("Between 3 and 10 March?", "2026-03-03", "2026-03-10"),
        ("June 3-10, 2025", "2025-06-03", "2025-06-10"),
        ("From March 3 to 10 April", "2026-03-03", "2026-04-10"),
        ("From January to February", "2026-01-01", "2026-02-28"),
        ("What was my February total?", "2026-02-01", "2026-02-28"),
        ("The week of 2 June 2025", "2025-06-02", "2025-06-08"),
        ("What is due before Friday?", "2026-03-18", "2026-03-20"),
        ("Am I free on the 24th?", "2026-03-24", "2026-03-24"),
        ("What did I do on the 24th?", "2026-02-24", "2026-02-24"),
        ("Free on Thurs?", "2026-03-19", "2026-03-19"),
        ("Over the last month?", "2026-02-16", "2026-03-18"),
        ("Last quarter?", "2025-10-01", "2025-12-31"),
        ("Two months ago?", "2026-01-01", "2026-01-31"),
        ("The week after next?", "2026-03-30", "2026-04-05"),
        ("I was wondering if I am free on Friday", "2026-03-20", "2026-03-20"),
        ("Am I free on Friday? The last date was a mess.", "2026-03-20", "2026-03-20"),
        ("I was ill. Do I have anything on Friday?", "2026-03-20", "2026-03-20"),
        ("On Friday, what did I eat?", "2026-03-13", "2026-03-13"),
    ],
)
def test_ranges_and_tenses_are_read_from_the_question(question, first, last):
    assert [*map(str, days_asked(question, TODAY))] == [first, last]


@pytest.mark.parametrize("question", ["Who is on the 3rd floor?", "A gift for Jan", "I sat in the sun", "It may rain"])
def test_words_that_only_look_like_dates_name_no_period(question):
    assert days_asked(question, TODAY) is None


def test_a_total_is_for_the_day_that_has_been_whatever_the_tense(user, request_for):
    spend(user, 14)
    assert "asked about (2026-03-16 to 2026-03-16): 6.17 USD" in request_for("What is my food spending for Monday?")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What have I bought from my shopping list?", True),
        ("What's been ticked off my shopping list?", True),
        ("Show the completed items on my shopping list", True),
        ("What did I get, and what is still on the shopping list?", True),
        ("I was about to go out. What's on my shopping list?", False),
        ("I've already got my bags, what's on the shopping list?", False),
        ("I was wondering what is on my shopping list?", False),
        ("Is there anything for my 5 year old on the shopping list?", False),
        ("What haven't I bought on my shopping list?", False),
    ],
)
def test_what_ended_comes_only_if_the_question_itself_looks_back(user, question, expected):
    user.remember("Stamps", kind="item", about=["shopping list"])
    user.end_fact(user.remember("Milk", kind="item", about=["shopping list"]).id)
    context = user.context(question)
    assert "Stamps" in context and ("Milk" in context) == expected


@pytest.mark.parametrize("question", ["What is left?", "Any chores outstanding?", "What's pending?", "List my errands"])
def test_asking_what_is_left_brings_the_open_lists(user, request_for, question):
    hear(user, "add milk and stamps", "got the milk")
    user.remember("Renew the passport", kind="item", about=["paperwork"])
    prompt = request_for(question)
    assert "Stamps" in prompt and "passport" in prompt and "Milk" not in prompt
    for other in ("What is left after dividing seven by three?", "Are you still there?"):
        assert "passport" not in request_for(other)


@pytest.mark.parametrize("page", ["to-do", "to-do list", "tasks"])
def test_the_to_do_list_is_known_by_any_of_its_names(user, page):
    user.remember("Renew the passport", kind="item", about=[page])
    for other in ("shopping list", "reading list", "wish list"):
        user.remember(f"One for the {other}", kind="item", about=[other])
    assert "passport" in user.context("What did I finish, and what is still open on my to-do list?")
    assert "passport" in user.context("Plan a route for my errands")
