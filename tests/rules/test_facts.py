import pytest

from earmark.learning.local.subjects import is_core
from earmark.learning.local.topics import fact_topic, same_fact
from earmark.text.secrets import holds_secret

pytestmark = pytest.mark.local_path


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("I live in Porto.", "I live in Lisbon now"),
        ("I live in Porto", "I've just moved to Lisbon"),
        ("I live in Porto", "The user lives in the Netherlands."),
        ("I live in Porto with my wife", "I live in Lisbon now"),
        ("My name is Ana", "The user's name is Bea"),
        ("I'm Ana", "My name is Bea"),
        ("work at Acme.", "I now work for Globex"),
        ("I'm a nurse", "I work as a teacher"),
        ("I'm 34", "I am 35 years old"),
        ("My favourite colour is red", "User's favorite color is blue"),
        ("My dog's name is Rex", "My dog is called Max"),
        ("My phone number is 555 0100", "My new phone number is 555 0199"),
        ("the launch is on 3 May", "The launch is on 10 May."),
        ("my locker number is 12", "My locker number is 40 now"),
        ("I have two kids", "I have three kids now"),
        ("I prefer window seats", "I prefer aisle seats now"),
        ("I have a peanut allergy", "I'm not allergic to peanuts"),
        ("I love coffee", "I don't like coffee any more"),
        ("I prefer tea to coffee", "I prefer coffee over tea"),
        ("I'm vegan", "I'm no longer vegan"),
        ("I'm allergic to eggs", "I am not allergic to eggs anymore"),
        ("我对花生过敏。", "我对花生过敏"),
    ],
)
def test_a_changed_fact_shares_its_topic(old, new):
    assert fact_topic(old) == fact_topic(new)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("I'm allergic to eggs", "I'm allergic to nuts"),
        ("My allergy is eggs", "My allergy is nuts"),
        ("I love tea", "I love coffee"),
        ("I love C", "I love C++"),
        ("I live in Porto", "I live in a small flat"),
        ("I live in Porto", "My sister lives in Rome"),
        ("I live in Porto", "The user's sister lives in Rome"),
        ("I live in Porto", "I lived in Rome"),
        ("I live in Porto", "I moved to Rome in 1998"),
        ("I live in Porto", "I don't live in Rome"),
        ("I live in Porto", "I moved to Linux"),
        ("I live in Porto", "I moved to Postgres"),
        ("I live in Porto", "We moved to AWS"),
        ("I live in Porto", "I moved to Rome as a child"),
        ("I live in Porto", "I live in constant pain"),
        ("I live in Porto", "I don't live in a flat any more"),
        ("I work at Acme", "I work at a standing desk"),
        ("I live in Porto", "I moved to using tabs"),
        ("The user lives in Porto and is allergic to nuts", "I live in Rome"),
        ("My name is Ana", "I'm Kenyan"),
        ("My name is Ana", "My dog's name is Rex"),
        ("My name is Ana", "My name is hard to spell"),
        ("My friend's name is Jo", "My friend's name is Sam"),
        ("I work at Acme", "I work at night"),
        ("I'm a nurse", "I'm a runner"),
        ("My manager is Jo", "My manager is allergic to nuts"),
        ("My favourite food is dal", "My favourite film is Alien"),
        ("I take 1.5 mg", "I take 15 mg"),
        ("我喜欢茶", "我喜欢咖啡"),
        ("🙂", "🙁"),
    ],
)
def test_different_facts_never_replace_each_other(one, other):
    assert fact_topic(one) != fact_topic(other)


@pytest.mark.parametrize(
    "again",
    ["i'm vegan", "Remember that I am vegan!", "As I said, I’m vegan.", "The user is vegan", "  I'M  VEGAN "],
)
def test_a_repetition_is_the_same_fact(again):
    assert same_fact("I'm vegan.", again)
    assert fact_topic("I'm vegan.") == fact_topic(again)


@pytest.mark.parametrize(
    ("said", "current"),
    [
        (["I live in Porto.", "I don't live in Porto any more."], "I don't live in Porto any more."),
        (["I work at Acme.", "I no longer work for Acme."], "I no longer work for Acme."),
        (["I live in Porto.", "I moved to Lisbon.", "I don't live in Porto anymore."], "I moved to Lisbon."),
        (["I no longer live in Porto.", "I live in Lisbon."], "I live in Lisbon."),
    ],
)
def test_leaving_ends_only_the_home_or_employer_that_it_names(memory, said, current):
    user = memory.user("ana")
    for number, text in enumerate(said):
        user.add_messages(str(number), [{"role": "user", "content": text}], learn=True)
    assert [fact.text for fact in user.facts()] == [current]


def test_a_change_is_no_repetition():
    assert not same_fact("I live in Porto", "I live in Lisbon")
    assert not same_fact("I like tea", "I don't like tea")


@pytest.mark.parametrize(
    "text",
    ["My name is Ana", "I'm Ivan.", "I live in Porto", "I have a nut allergy", "User is diabetic", "我对花生过敏"],
)
def test_core_facts(text):
    assert is_core(text)


@pytest.mark.parametrize("text", ["I love jazz", "My dog's name is Rex", "I avoid insensitive jokes"])
def test_other_facts_are_not_core(text):
    assert not is_core(text)


@pytest.mark.parametrize(
    "text",
    [
        "my password is swordfish",
        "My password for the bank is swordfish",
        "swordfish is my wifi password",
        "DB_PASSWORD=swordfish",
        "my PIN is 4821",
        "my login is ana / swordfish",
        "the door code is 4821",
        "use sk-" + "a1" * 12,
        "ghp_" + "x9" * 18,
        "postgresql://ana:swordfish@localhost/db",
        "4111 1111 1111 1111",
        "order it with card 4111111111111111",
        "我的密码是abc123",
        "mi contraseña es pezespada",
        "aB3" * 12,
        "the wifi pw is swordfish",
        "My password for Gmail: swordfish",
        "The password for the shared office guest network upstairs is swordfish",
        "My new password should be swordfish77",
        'Use password "correct horse" to log in',
        '{"token": "abcd1234efgh5678"}',
        "Authorization: Bearer abcd1234efgh5678",
        "redis://:swordfish@localhost",
        "The code for the front door is 4821",
        "My social security number is 078-05-1120",
        "Mein Routerpasswort ist Schwertfisch",
    ],
)
def test_secrets(text):
    assert holds_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        "My order number is 4111111111111111",
        "Order A-48213",
        "4111 1111 1111 1112",
        "My password manager is Bitwarden",
        "I always forget my password",
        "My phone number is +351 912 345 678",
        "My zip code is 94110",
        "My token budget is 8000",
        "I avoid credit cards",
        "The key is practice",
        "The key is 10-minute walks",
        "I paid by credit card, 120 pounds for the boots",
        "I get social security of 1400 a month",
        "I take a combination of 500 mg metformin and ramipril",
        "I bought a rolling pin for 12 pounds",
        "My wifi is slow and I live in Leeds",
        "My password is too weak",
        "The API key is stored in Vault",
        "commit " + "3f9a" * 10,
    ],
)
def test_not_secrets(text):
    assert not holds_secret(text)
