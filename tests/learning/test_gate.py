"""What the gate lets through. It checks words and figures, and leaves meaning to the learner."""

from decimal import Decimal

import pytest

from earmark import UsageError
from earmark.learning import gate


def passes(said, text, amount=None):
    try:
        gate.check(text, amount and Decimal(amount), "GBP", said, gate.Evidence([said]), 2026)
    except UsageError:
        return False
    return True


@pytest.mark.parametrize(
    ("said", "text", "amount"),
    [
        ("dentist next thursday 2:20 with dr okonedo", "Dentist on Thursday 7 May 2026 at 14:20 with Dr Okonedo", None),
        ("offsite tomorrow at 3pm", "User has an offsite on 2026-03-03 at 15:00", None),
        ("I own twelve guitars", "Owns 12 guitars", None),
        ("cant stand mushrooms", "Dislikes mushrooms", None),
        ("maureen is on 07700 900481", "Maureen's number is 07700900481", None),
        ("prezent dla Haliny", "A present for Halina", None),
        ("the budget is $1.2 million", "The budget is $1,200,000", "1200000"),
        ("I walked 11,000 steps", "Walked 11000 steps", "11000"),
        ("Miete 1.250,50", "Rent", "1250.50"),
        ("gasté veinte euros", "Spent 20 GBP", "20"),
        ("two coffees at 3.50 each", "Coffee for 7.00", "7"),
        ("it was four fifty", "Coffee", "4.50"),
        ("got 10 back", "Refund", "-10"),
        ("a tenner for the cab", "Cab for £10", "10"),
        ("slept seven and a half hours", "Slept 7.5 hours", "7.5"),
        ("slept 7h30", "Slept", "7.5"),
        ("parking was 80p", "Parking", "0.80"),
        ("lunch 12 plus 2 tip", "Lunch", "14"),
        ("lunch $12", "Lunch cost 12 USD", None),
        ("rent is 2 lakh", "Rent", "200000"),
        ("점심 5천원", "점심 5000원", "5000"),
        ("我三十岁", "用户30岁", None),
        ("потратил двести рублей", "Потратил 200 рублей", "200"),
        ("meet at 15:00", "Meeting at 3 PM", None),
        ("doctor patel, quarter to four", "Sees Dr. Patel on Tue 3 Mar at 15:45", None),
        ("moved here 3 years ago", "Moved in 2023", None),
        ("dentista mañana", "Dentista el 14 de marzo de 2026", None),
        ("明天看牙医", "3月14日看牙医", None),
        ("Ich bin gegen Nüsse allergisch", "Der Benutzer hat seit 14.03.2026 eine Nussallergie", None),
        ("我住在北京", "User lives in Beijing", None),
    ],
)
def test_it_passes(said, text, amount):
    assert passes(said, text, amount)


@pytest.mark.parametrize(
    ("said", "text", "amount"),
    [
        ("I live in Derby", "User lives in Leeds", None),
        ("I live in Derby", "User is 45 and lives in Derby", None),
        ("my brother lives in Derby", "Zoltan lives in Derby", None),
        ("lunch was 12.50", "Lunch", "125"),
        ("lunch was 12.50", "Lunch cost 21.50", "12.50"),
        ("dentist at 2:20", "Dentist at 11:45", None),
        ("dentist at 3pm", "Dentist at 5 PM", None),
        ("lunch was 12.50", "Lunch", "50"),
        ("rent was 1,200", "Rent", "200"),
        ("一个人的午饭花了20块", "午饭", "999"),
        ("999999999 or 0.0000000000000000000000001", "Lunch", "7"),
        ("I have a wife", "Priya, the user's wife, is vegan", None),
        ("Ich wohne in Köln", "Der Nutzer wohnt in Hamburg", None),
        ("Я живу в Москве", "Живёт в Казани", None),
        ("the password is hunter2-Xq9", "The password is hunter2-Xq9", None),
    ],
)
def test_it_refuses(said, text, amount):
    assert not passes(said, text, amount)


def test_a_quote_is_whole_words_in_any_case_and_spacing():
    assert gate.find_quote("i LIVE in  évora", "Well, I live in E\u0301vora!") == "I live in Évora"
    assert gate.find_quote("不开会", "周五下午不开会。") == "不开会"
    assert not any(gate.find_quote(quote, "I deliver in Évora") for quote in ("live", "", "…", "I live in Évora"))


@pytest.mark.parametrize(
    ("quote", "words"),
    [
        ("I dont eat meat", "I don't eat meat"),
        ("spent 1200 at the cafe", "spent 1,200 at the café"),
        ("ran 5 km", "ran 5km"),
        ("moved ... York", "moved last week to York"),
        ("北京朝阳12号", "北京，朝阳１２号"),
        ("रहता हूँ", "रहता हूँ"),
    ],
)
def test_a_quote_may_differ_in_punctuation_and_accents(quote, words):
    assert gate.find_quote(quote, f"So: {words}!") == words
