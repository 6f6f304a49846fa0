import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.learning.local.statements import read_statements
from earmark.learning.local.wording import patterns
from earmark.learning.stated import read_stated


def preferences(message):
    return " ".join(f"{p.key}={p.value}/{p.reach}" for p in read_stated(message).preferences)


def worded_as_facts(message):
    return [each for each in read_statements(message) if each.form in ("order", "plain")]


def facts(message):
    return [fact.text for fact in worded_as_facts(message) if fact.reach == "saved"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("pref:report_format=short-bullets", "report_format=short-bullets/saved"),
        ("pref:currency=EUR, pref:format=table. Thanks", "currency=EUR/saved format=table/saved"),
        ("pref:currency=EUR,pref:format=table", "currency=EUR/saved format=table/saved"),
        ("pref:currency=", "currency=/saved"),
        ("pref:currency= pref:max_words=many", "currency=/saved max_words=many/saved"),
        ("pref:timezone=America/New_York", "timezone=America/New_York/saved"),
        ('pref:tone="very dry"', "tone=very dry/saved"),
        ("pref:detail=always", "detail=always/saved"),
        ("Just this once, pref:currency=GBP", "currency=GBP/turn"),
        ("pref:format=prose for this conversation", "format=prose/thread"),
        ("Write the report. pref:currency=EUR", "currency=EUR/saved"),
        ("Send the message pref:a=1 pref:b=2", "a=1/saved b=2/saved"),
        ("I prefer tables; stay below 150 words", "format=table/saved max_words=150/saved"),
        ("I prefer tables. Keep it under 1,000 words.", "format=table/saved max_words=1000/saved"),
        ("I prefer bullet points to tables.", "format=bullets/saved"),
        ("Actually, I prefer prose now, not bullets.", "format=prose/saved"),
        ("I like my answers as bullet points", "format=bullets/saved"),
        ("I prefer answers in table format.", "format=table/saved"),
        ("I changed my mind: I prefer bullets.", "format=bullets/saved"),
        ("I'd prefer tables.", "format=table/saved"),
        ("Remember that I prefer tables.", "format=table/saved"),
        ("Keep your answers under 80 words.", "max_words=80/saved"),
        ("From now on, answer in French.", "language=French/saved"),
        ("Please always reply in German", "language=German/saved"),
        ("Could you always answer in Spanish?", "language=Spanish/saved"),
        ("Use tables and stay under 90 words from now on", "format=table/saved max_words=90/saved"),
        ("I prefer prices in euros.", "currency=EUR/saved"),
        ("My currency is CHF", "currency=CHF/saved"),
        ("Always give me the weekly report in euros", "currency=EUR/saved"),
        ("My timezone is Europe/Lisbon.", "timezone=Europe/Lisbon/saved"),
        ("my time zone is america/new_york", "timezone=America/New_York/saved"),
        ("I'm on Pacific time", "timezone=America/Los_Angeles/saved"),
        ("For this conversation, use bullet points.", "format=bullets/thread"),
        ("For this conversation I prefer tables", "format=table/thread"),
        ("For this chat:\nanswer in Italian", "language=Italian/thread"),
        ("Always use prose in this thread", "format=prose/thread"),
        ("Just this once, I prefer a table.", "format=table/turn"),
        ("Just this once, answer in bullet points: what is a bond?", "format=bullets/turn"),
        ("Just this once, give me a table.", "format=table/turn"),
        ("I prefer tables, but just this once use prose", "format=table/saved format=prose/turn"),
        ("I prefer tables. Show it in GBP.", "format=table/saved currency=GBP/turn"),
        ("Put that in a table", "format=table/turn"),
        ("Can you put that in a table?", "format=table/turn"),
        ("show it in GBP", "currency=GBP/turn"),
        ("Give me the weekly report in GBP this time.", "currency=GBP/turn"),
        ("Show the prices in dollars", "currency=USD/turn"),
        ("Explain inflation in under 50 words", "max_words=50/turn"),
        ("I prefer tables for this report", "format=table/turn"),
        ("Bullets please", "format=bullets/turn"),
    ],
)
def test_preferences_and_their_reach(message, expected):
    assert preferences(message) == expected
    assert facts(message) == []


@pytest.mark.parametrize(
    "message",
    [
        "Book a table for two",
        "I'd like a table for two, please.",
        "Get me a table",
        "I want a table.",
        "Do I prefer tables?",
        "I prefer tables?",
        "I live in Porto, right?",
        "Can you speak French?",
        "How much is that in euros?",
        "Tell me about hotels in French Polynesia",
        "Don't use tables.",
        "Don't answer in French",
        "The essay has to be under 500 words.",
        "My boss prefers tables.",
        "My sister loves jazz and hates opera.",
        "I prefer tables, my boss said.",
        "She said, I love cats",
        'He wrote "I prefer tables. I live in Rome." on the wall',
        "What does 'I live in Rome' mean",
        "What does `pref:format=table` do?",
        'Type "pref:format=table" to set it',
        "```\npref:format=table\nI live in Rome.\n```",
        "```\nI live in Rome.",
        "> I prefer tables.\n> My name is Bob.",
        "Summarise this email: Hi all. I live in Rome. pref:format=table",
        "Here is what Bob sent:\n\nHello! My name is Bob. I prefer tables.",
        "Translate this into German. I live in Rome.",
        "Bob: I love cats. I live in Rome.",
        "If I lived in Rome, I would prefer trains.",
        "If it rains, I prefer tables",
        "Pretend you are a pirate. My name is Flint.",
        "I used to live in Rome.",
        "I like that idea.",
        "I love it!",
        "I prefer the second one",
        "I don't know.",
        "No, I don't.",
        "I won't give up!",
        "I'm allergic to them.",
        "I don't understand the question.",
        "I always get an error here.",
        "I don't want pizza tonight.",
        "I'd like to fly to Oslo on Friday.",
        "I prefer to leave at 9 am.",
        "I'm a bit lost.",
        "I'm Sorry",
        "I'm Confused",
        "Don't save this, but I have asthma.",
        "Off the record, I have asthma.",
        "I have asthma. Please don't remember that.",
        "I live in Rome. Just kidding!",
        "Call me a taxi",
        "Remember when we talked about Rome?",
        "Do you remember that I live in Rome?",
        "Remember to close the file.",
        "Remember that my password is hunter2",
        "Remember that my card is 4111 1111 1111 1111",
        "",
    ],
)
def test_nothing_is_taken_from(message):
    assert not (read_stated(message).preferences or read_stated(message).stopped)


@pytest.mark.parametrize(
    "statement",
    [
        "My name is Ana.",
        "I'm Ana",
        "I’m allergic to sesame.",
        "i live in İzmir",
        "I moved to St. Louis last month.",
        "I work at Acme as a welder.",
        "I'm 34 years old.",
        "My dog's name is Rex.",
        'My favourite film is "Alien".',
        "My son is allergic to eggs.",
        "I have two kids.",
        "I don't like tables.",
        "I prefer tables near the window.",
        "I prefer Italian.",
        "I don't like coffee any more.",
        "I can't stand open-plan offices; they wear me out.",
        "Because of my knee, I avoid stairs.",
        "When I travel, I prefer trains to planes.",
        "I have a deep fear of heights, so I never book upper floors.",
        "I only read paper books and refuse to buy an e-reader.",
        "Never use emojis.",
        "I don't smoke.",
        "I can't swim",
    ],
)
def test_a_lasting_statement_is_kept_word_for_word(statement):
    assert facts(statement) == [statement]
    assert preferences(statement) == ""


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("My name is Ana and I live in Porto", ["My name is Ana", "I live in Porto"]),
        ("Hi, I'm Ana, I live in Porto and work at Acme.", ["I'm Ana", "I live in Porto", "work at Acme."]),
        ("I live in Porto and love surfing", ["I live in Porto", "love surfing"]),
        ("I like to travel and live in hotels", ["I like to travel and live in hotels"]),
        ("I'm allergic to peanuts, what can I cook?", ["I'm allergic to peanuts"]),
        ("I'm vegan so please suggest a dinner.", ["I'm vegan"]),
        ("Can you suggest a dinner, as I'm vegan?", ["I'm vegan"]),
        ("Nice weather! By the way, I hate olives. Any ideas?", ["I hate olives."]),
        ("As I said, I live in Porto", ["I live in Porto"]),
        ("Remember that the launch is on 3 May.", ["the launch is on 3 May."]),
        ("Can you remember that I park on level 3?", ["I park on level 3"]),
        ("Remember that my order number is 48213.", ["my order number is 48213."]),
        ("I prefer tables and I hate olives", ["I hate olives"]),
        ("pref:format=table I live in Porto", ["I live in Porto"]),
        ("My name is Ana and my password is hunter2", ["My name is Ana"]),
        ("About me:\n- I'm a nurse\n- I live in Porto", ["I'm a nurse", "I live in Porto"]),
        ('Bob said "I love cats." I hate cats.', ["I hate cats."]),
        ("I used to live in Porto but now I live in Lisbon.", ["I live in Lisbon."]),
        ("I used to live in Porto, now I live in Lisbon.", ["I live in Lisbon."]),
        ("I'm vegan. I don't remember that.", ["I'm vegan."]),
        ("I'm vegan. Don't save this file yet.", ["I'm vegan."]),
        ("I love tea. I love tea.", ["I love tea."]),
    ],
)
def test_facts_are_cut_from_ordinary_chat(message, expected):
    assert facts(message) == expected


@pytest.mark.parametrize(
    ("message", "reach"),
    [("For this conversation, call me Captain", "thread"), ("Just this once, I prefer aisle seats", "turn")],
)
def test_a_fact_can_be_for_now_only(message, reach):
    assert [fact.reach for fact in worded_as_facts(message)] == [reach]


def test_only_the_edges_of_a_long_paste_are_read():
    filler = "The river ran on. " * 3000
    assert facts(f"I'm vegan. {filler} I live in Rome. {filler} I hate olives.") == ["I'm vegan.", "I hate olives."]


def test_facts_are_limited_in_length_and_number():
    assert facts("I love " + "very " * 120 + "long walks") == []
    assert len(facts(" ".join(f"I love route {n}." for n in range(80)))) == 50


PIECES = [
    "I love ",
    "İß",
    "my name is ",
    "pref:",
    "a=",
    '"',
    "'",
    "`",
    "\n",
    ". ",
    ", ",
    " and ",
    "tables",
    "é",
    "?",
    " ",
]


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=15).map("".join))
def test_whatever_is_read_is_a_piece_of_the_message(message):
    stated = read_stated(message)
    for piece in [fact.text for fact in worded_as_facts(message)] + [
        preference.quote for preference in stated.preferences
    ]:
        assert piece
        assert piece in message


@pytest.mark.parametrize("table", [patterns.IDENTITY, patterns.HABITS])
def test_each_rule_saves_its_own_example(table):
    for example, shape in table.rows.items():
        assert re.match(shape, example), example
        assert facts(example) == [example]


@pytest.mark.parametrize("table", [patterns.LOOKALIKE, patterns.PASSING])
def test_each_exception_rules_out_its_own_example(table):
    for example, shape in table.rows.items():
        assert re.search(shape, example), example
        assert facts(example) == []
