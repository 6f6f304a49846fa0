"""When a new fact repeats an old one, and when it replaces it: a new value for a *topic* replaces the old value."""

import re

from earmark.learning.local.wording.changes import ADDITION
from earmark.learning.local.wording.patterns import INTRODUCTION
from earmark.learning.local.wording.plain import MAX_LEARNED_CHARS, THIRD_PERSON_VERBS, plain_wording
from earmark.learning.local.wording.word_classes import ATTRIBUTE, DIET, JOB, KIN, SOFTWARE, either
from earmark.text.tokens import is_common_word

# "In a flat" and "in the countryside" describe a home without naming another; nor does a stay, or a move long ago.
_NO_PLACE = either(rf"""
    an?, my, another, fear, bed, using, {SOFTWARE}, (?:\w+ )?(?:pain|poverty), apartment, flat, room, marketing, sales,
    management, the(?! (?:uk|us|usa|uae|united|netherlands|philippines|hague|bronx|bay area|czech)\b),
    .* (?:this week|for the (?:week|summer|winter)|years ago|in (?:19|20)\d\d|when i was|as a (?:child|kid|student))
""")
_NO_VALUE = either(r"""
    not, very, too, so, really, always, never, often, hard, easy, spel\w+, pronounced, on (?:holiday|leave|vacation)
""")
# People have several of each, so a second name is a second person.
_SEVERAL = either("""
    other, friend, sister, brother, son, daughter, child, kid, cousin, aunt, uncle, niece, nephew, colleague, coworker,
    neighbou?r
""")
_MY = r"my (?:new |current )?"
_MOVED = r"(?:i|we|we've)(?: have| just| recently| finally)* (?:moved|relocated)(?: back)?(?: from [\w ]{1,30})? to"
_WORK = r"i (?:work|am working|am employed|started working|(?:started|got) a (?:new )?job)"
_NO_EMPLOYER = either(r"home, night, weekends?, least, most, fun, free, hours, about, \d+, (?:\w+ )+desk, .* weekends")
_LEFT = re.compile(
    r"i (?:no longer|do not(?=.* any ?(?:more|longer)$)) (live in|work at|work for) (.+?)(?: any ?\w+)?$"
)
# A person has one of each at a time. A group in the pattern completes the topic.
_SINGLE_VALUED = tuple(
    (topic, re.compile(pattern))
    for topic, pattern in (
        ("name", rf"{_MY}(?:full )?name (?:is|has changed to) (?!{_NO_VALUE}\b)"),
        ("name", r"i (?:am called|am named|changed my name to) "),
        ("nickname", r"(?:(?:you can |just )?call me|i go by|my nickname is) "),
        ("home", rf"(?:(?:i|we) (?:live|reside) in|i am (?:living|based) in|{_MY}home is in) (?!{_NO_PLACE}\b)"),
        ("home", rf"{_MOVED} (?!{_NO_PLACE}\b)"),
        ("employer", rf"{_WORK} (?:at|for|by) (?!{_NO_EMPLOYER}\b)"),
        ("employer", rf"{_MY}employer is (?!{_NO_VALUE}\b)"),
        ("job", rf"{_WORK} as |i am an? (?:\w+ ){{0,2}}{JOB}(?:$| (?:at|in|for)\b)"),
        ("job", rf"{_MY}(?:job|job title|occupation|profession) is (?:\w+ ){{0,2}}{JOB}"),
        ("my manager", r"i report to |\w+ is my (?:new )?manager$"),
        ("age", r"i (?:am|turned) \d{1,3}(?: years old)?$|my age is \d"),
        ("number of ", rf"(?:i|we) have (?:one|two|three|four|five|six|\d) ({KIN})$"),
        ("seat", r"i prefer (?:an? |the )?(?:window|aisle|middle) seats?$"),
        ("name of ", rf"my (?!{_SEVERAL}\b)([\w ]{{1,30}}?)(?:'s name is| is called| is named) (?!not\b)"),
        ("my ", rf"{_MY}(?:all time )?((?:least )?favourite [\w ]{{1,40}}?) (?:is|are) (?!not\b)"),
        (
            "my ",
            rf"{_MY}(?!(?:job|home|diet|name) is)({ATTRIBUTE}|manager|boss|budget|deadline) "
            rf"(?:is|are|has changed to) (?!{_NO_VALUE}\b)",
        ),
    )
)
_TASTE = re.compile(
    r"i (?:(?:do not|no longer|really|absolutely|strongly|used to) )*"
    r"(?:like|love|enjoy|adore|hate|dislike|detest|loathe|cannot stand|am (?:not |no longer )?a (?:big |huge )?fan of) "
    r"(.+?)(?: (?:any ?more|any longer|at all|a lot|very much|again))*$"
)
_RANKING = re.compile(r"i prefer (?!to\b)(.+?) (?:to|over) (.+)")
# A note that differs only in a number or a date is a correction. Relatives and orders come in numbers.
_NOTE = re.compile(
    rf"(?:the|my|our) (?!.*\b(?:{KIN}|order|ticket|invoice|booking|tracking|flight|dose)\b)[a-z' ]{{1,40}} (?:is|are) "
)
_FIGURE = re.compile(
    r"(?:\b(?:\d[\d.,:]*(?:st|nd|rd|th|k)?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|may"
    r"|june|july|august|september|october|november|december)\b ?)+"
)
# Saying the opposite of one of these replaces it.
_REVERSIBLE = re.compile(
    rf"i (?:am (?:not |no longer )?(?:an? )?({DIET}|allergic to .+?|pregnant|married)"
    r"|(?:do not |no longer )?((?:eat|drink) .+?|smoke))(?: (?:any ?more|any longer|again))?$"
)
# A fact that says more than its topic must not be replaced by one that says less.
_SAYS_MORE = re.compile(
    rf"\b(?:and|but) (?:i|my|is|am|has|have|the user|(?:{THIRD_PERSON_VERBS})s?)\b"
    r"|(?<!^i am )(?<!not )(?<!longer )\ballergic\b"
)
_ADJECTIVE = re.compile(r"(?:an|ish|ese|i|ic|ist|ch|ek|ss|sh|im|du|kh|ack|ite|ino|ina)$")
_VALUE = re.compile(r"\b(?:(?:in|to|at|for|by|is|me|called|named|am|i'?m) )+(?:the )?(.+)", re.IGNORECASE)
_AFTER_VALUE = re.compile(
    r"[,.!;(]| (?:with|as|in|at|on|and|now|since|for|last|this|these|near|btw|by|recently|yesterday|again)\b"
)
_FIGURATIVE = re.compile(r"\b(?:basically|practically|virtually|pretty much|lol)\b")
_NEEDS_FIGURE = re.compile(r"my (?:.*number|age|birthday|date of birth|height|weight|.*size|budget|deadline)$")


def fact_topic(text: str) -> str:
    """Facts with the same topic are one fact. In doubt topics differ: replacing wrongly is worse than keeping both."""
    plain = plain_wording(text)
    if len(plain) > MAX_LEARNED_CHARS or _SAYS_MORE.search(plain):
        return plain
    if topic := single_valued_topic(text):
        return topic
    if left := _LEFT.match(plain):
        return single_valued_topic(f"i {left[1]} {left[2]}") or plain
    if taste := _TASTE.match(plain):
        return f"taste: {taste[1]}"
    if ranking := _RANKING.match(plain):
        return "ranking: " + " / ".join(sorted(ranking.groups()))
    if note := _NOTE.match(plain):
        return note[0] + _FIGURE.sub("<figure>", plain[note.end() :].removeprefix("now "))
    if state := _REVERSIBLE.match(plain):
        return f"whether: {(state[1] or state[2]).removesuffix('s')}"
    return plain


def single_valued_topic(text: str) -> str | None:
    """The topic, if the text gives something that a person has one of, such as a name or a home."""
    plain = plain_wording(text)
    for topic, pattern in _SINGLE_VALUED:
        if found := pattern.match(plain):
            return topic + (found[1] if pattern.groups else "")
    # "I'm Ana" gives a name, but "I'm Kenyan" must not replace it.
    introduction = INTRODUCTION.match(text.rstrip(".!"))
    return "name" if introduction and not _ADJECTIVE.search(introduction[0]) else None


def takes_over(text: str) -> bool:
    """Whether the text gives a new value for its topic, and so may replace the fact that has that topic.

    "I work at Birch too" adds a value. "My phone number is out of date" and "I live in constant fear" give none.
    """
    plain = plain_wording(text)
    topic = single_valued_topic(text)
    if topic is None:
        return not _LEFT.match(plain)
    if ADDITION.search(text.lower()) or _FIGURATIVE.search(plain):
        return False
    if _NEEDS_FIGURE.match(topic):
        return _FIGURE.search(plain) is not None
    if "mail" in topic:
        return "@" in text
    if topic in ("name", "home", "employer", "my manager", "my boss", "my address", "my home address"):
        return " is my " in plain or _gives_a_name(text, topic)
    return True


def _gives_a_name(text: str, topic: str) -> bool:
    value = _VALUE.search(text.replace("’", "'"))
    words = _AFTER_VALUE.split(value[1])[0].split() if value else []
    if not words or words[0].lower() in ("a", "an", "my", "our"):
        return False
    if any(not word.islower() for word in words[:2]) or (len(words) < 4 and not all(map(is_common_word, words))):
        return not re.search(r"\b(?:who|that|of (?:the|my))\b", " ".join(words))
    # Many names are words too (bath, apple, mark), but "my manager is awful" names nobody.
    return len(words) == 1 and (not topic.startswith("my ") or " new " in text.lower())


def same_fact(old: str, new: str) -> bool:
    """Whether `new` adds nothing: it repeats `old`, or gives up a home or employer other than the one in `old`."""
    before, after = plain_wording(old), plain_wording(new)
    if (left := _LEFT.match(after)) and not _LEFT.match(before) and fact_topic(old) == fact_topic(new):
        return not set(left[2].split()) & set(before.split()) - {"the", "in", "at", "for"}
    return before == after
