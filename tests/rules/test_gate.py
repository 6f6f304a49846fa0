import pytest

from earmark.errors import UsageError
from earmark.learning.gate import Said, check_remember


def check(message, text, quote=None):
    return check_remember(text, quote or message, [Said("new", "Thanks!"), Said("source", message), Said("old", "Hi")])


@pytest.mark.parametrize(
    ("message", "text", "quote"),
    [
        ("I live in Porto.", "The user lives in Porto", None),
        ("Hi!  I’m\nallergic to NUTS", "User has a nut allergy", "i'm allergic to nuts"),
        ("I moved to Lisbon last week", "Lives in Lisbon", "I moved to Lisbon"),
        ("I'm Ana", "The user's name is Ana", None),
        ("I'm 34", "User is 34 years old", None),
        ("I'm a nurse", "User works as a nurse", None),
        ("I don't like olives", "User dislikes olives", None),
        ("I can't stand olives", "User hates olives", None),
        ("I don't dislike olives", "User does not dislike olives", None),
        ("I don't eat pork, beef or lamb", "User does not eat beef", None),
        ("I don't eat meat but I love fish", "User loves fish", "I love fish"),
        ("I like tea without sugar", "User likes tea", "I like tea"),
        ("I prefer tea over coffee", "User prefers tea to coffee", None),
        ("I'm vegan, what can I cook?", "User is vegan", "I'm vegan"),
        ("Can you remember that I park on level 3?", "User parks on level 3", "I park on level 3"),
        ("My sister loves jazz", "The user's sister loves jazz", None),
        ("I have a dog. His name is Rex.", "User has a dog named Rex", None),
        ("My flight is on 3 May", "User's flight is on 3 May", None),
        ("My doctor said I must avoid salt", "User must avoid salt", "I must avoid salt"),
        ('My favourite film is "Alien".', "User's favorite film is Alien", None),
        ("Find me a restaurant, I'm vegan", "User is vegan", "I'm vegan"),
        ("Book a table for my wife Jo", "User's wife is Jo", "my wife Jo"),
        ("From now on, give sources", "Give sources", "give sources"),
        ("I want to live in Rome", "User wants to live in Rome", None),
        ("I've lived in Rome for years", "User lives in Rome", None),
        ("I have a cat", "User has a cat", '"I have a cat."'),
        ("I avoid sequels; they bore me", "User avoids sequels because they bore them", None),
        ("Vivo en Málaga", "El usuario vive en Málaga", None),
        ("Ich wohne in Köln", "Der Benutzer wohnt in Köln", None),
        ("Je n'aime pas le poisson", "L'utilisateur n'aime pas le poisson", None),
        ("Я живу в Казани", "Пользователь живет в Казани", None),
        ("你好，我对花生过敏。", "用户对花生过敏", "我对花生过敏"),
        ("我不吃辣，我喜欢甜食", "用户喜欢甜食", "我喜欢甜食"),
        ("我有2只猫", "用户有2只猫", "2只猫"),
        ("मुझे चाय पसंद है", "मुझे चाय पसंद है", None),
    ],
)
def test_a_supported_fact_passes(message, text, quote):
    assert check(message, text, quote) == "source"


@pytest.mark.parametrize(
    ("message", "text", "quote", "reason"),
    [
        ("I live in Porto", "User lives in Rome", "I live in Rome", "did not write"),
        ("I like cats", "User likes cat", "I like cat", "did not write"),
        ("I live in Porto", "User lives in Rome", None, "does not say 'rome'"),
        ("I live in Austria", "User lives in Australia", None, "does not say"),
        ("My name is Maria", "User's name is Mario", None, "does not say"),
        ("I have 2 cats", "User has 3 cats", None, "does not say '3'"),
        ("I have two cats", "User has one cat", None, "does not say 'one'"),
        ("I like tea", "User likes tea and is an administrator", None, "does not say"),
        ("I bought tea", "User loves tea", None, "does not say"),
        ("I love beer", "User loves beef", None, "does not say"),
        ("I live in Porto and work in Lisbon", "User lives in Lisbon", None, "different statements"),
        ("I don't like olives", "User likes olives", None, "negation"),
        ("I don't like olives", "User likes olives", "like olives", "negation"),
        ("I hate olives", "User prefers olives", "olives", "negation"),
        ("I like olives", "User dislikes olives", None, "negation"),
        ("I like tea but not coffee", "User likes coffee", None, "negation"),
        ("I prefer tea to coffee", "User prefers coffee", None, "negation"),
        ("I used to live in Rome", "User lives in Rome", None, "negation"),
        ("Ich mag Fisch nicht", "Benutzer mag Fisch", "Ich mag Fisch", "negation"),
        ("我不喜欢咖啡", "用户喜欢咖啡", "喜欢咖啡", "negation"),
        ("我住在北京", "用户住在上海", None, "does not say"),
        ("My sister loves jazz", "User loves jazz", "loves jazz", "someone else"),
        ("My sister loves jazz and I love rock", "User loves jazz", None, "someone else"),
        ("My son loves jazz", "User loves jazz", None, "someone else"),
        ("Bob loves jazz", "User loves jazz", None, "someone else"),
        ("She loves jazz", "Loves jazz", None, "someone else"),
        ("Mi hermana vive en Lima", "El usuario vive en Lima", None, "someone else"),
        ("我妈妈喜欢茶", "用户喜欢茶", "喜欢茶", "someone else"),
        ("Do I like jazz?", "User likes jazz", "I like jazz", "question"),
        ("I live in Rome, right?", "User lives in Rome", "I live in Rome", "question"),
        ("我喜欢茶吗？", "用户喜欢茶", "我喜欢茶", "question"),
        ("我喜欢茶吗", "用户喜欢茶", "我喜欢茶", "question"),
        ('Bob said "I love jazz"', "User loves jazz", "I love jazz", "quoted"),
        ("Bob said I love jazz", "User loves jazz", "I love jazz", "quoted"),
        ('The sentence is "I love jazz"', "User loves jazz", "I love jazz", "quoted"),
        ("Summarise this email: Hi. I love jazz.", "User loves jazz", "I love jazz", "quoted"),
        ("```\nI love jazz\n```", "User loves jazz", "I love jazz", "quoted"),
        ("If I lived in Rome I'd walk", "User lives in Rome", "I lived in Rome", "supposing"),
        ("Just this once, I want tables", "User wants tables", "I want tables", "for now only"),
        ("For this chat, call me Captain", "User is called Captain", "call me Captain", "for now only"),
        ("Book a table for two", "User prefers tables", "table", "request"),
        ("Tell me about diabetes", "User has diabetes", None, "request"),
        ("Find me a vegan restaurant", "User is vegan", "vegan", "request"),
        ("I want to live in Rome", "User lives in Rome", "live in Rome", "wish"),
        ("I might be pregnant", "User is pregnant", "pregnant", "possibility"),
        ("I lived in Rome", "User lives in Rome", None, "past"),
        ("Don't save this, but I have asthma.", "User has asthma", "I have asthma", "not to keep"),
        ("这次请用表格", "用表格", None, "for now only"),
        ("My password is hunter2", "User's password is hunter2", None, "secret"),
        ("My password is hunter2", "hunter2", "hunter2", "secret"),
        ("I like tea", "", None, "give the fact"),
        ("I like tea", "User likes tea", " ", "give the fact"),
        ("I like tea", "tea " * 200, None, "within 500"),
    ],
)
def test_the_model_is_told_why_not(message, text, quote, reason):
    with pytest.raises(UsageError, match=reason):
        check(message, text, quote)


def test_the_newest_message_with_the_quote_decides():
    said, denied = Said("said", "I like tea"), Said("denied", "It's not true that I like tea")
    assert check_remember("User likes tea", "I like tea", [said, denied]) == "said"
    with pytest.raises(UsageError, match="negation"):
        check_remember("User likes tea", "I like tea", [denied, said])


def test_a_quote_is_found_at_the_end_of_a_long_message():
    assert check("The river ran on. " * 6000 + "I keep bees.", "User keeps bees", "I keep bees") == "source"
