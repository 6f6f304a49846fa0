"""English sentence shapes that state a plain fact. They are all that learns when the classifier is not there.

Each row is an example and its shape, which is matched at the start of a lower-case clause.
"""

import re

from earmark.learning.local.wording.word_classes import ADVERBS, ATTRIBUTE, CONDITION, DIET, FLEETING, KIN, POINTER
from earmark.preferences.clauses import REPLY_VERB

_ADV = rf"(?:{ADVERBS} ){{0,4}}"
_I = rf"i {_ADV}"
_I_AM = rf"(?:i'm|im|{_I}am) {_ADV}"
_I_HAVE = rf"(?:i've|{_I}have)(?: got)? "
_I_DONT = rf"{_I}(?:don't|dont|do not|no longer) {_ADV}"
_I_CANT = rf"{_I}(?:can't|cant|cannot|can not) "
_NOT = r"(?:not |no longer )?"
_FEW = r"(?:[\w'-]+,? ){0,6}?"
_VERB = rf"(?!{FLEETING}\b)\w"


class Shapes:
    def __init__(self, rows: dict[str, str]) -> None:
        self.rows = rows
        pattern = re.compile("|".join(f"(?:{shape})" for shape in rows.values()))
        self.match, self.search = pattern.match, pattern.search


# Who the user is. These hold whatever else the clause mentions.
IDENTITY = Shapes({
    "my name is ana": rf"my (?:new |current )?{ATTRIBUTE}(?: is| are|'s| has changed to) "
        r"(?!not\b|wrong|broken|down|missing|out of|spel[lt]|\w{4,}ing\b(?! manager| director| lead))\S",
    "i go by ana": r"i (?:go by|changed my name to) \S",
    "i'm 34": rf"(?:{_I_AM}|{_I}turned )\d\d?(?: years old\b| now$|$)",
    "i'm from peru": rf"i (?:was born|grew up|come from)\b|{_I_AM}from (?!now)\S",
    "i speak dutch": rf"{_I}speak (?!to|with|of|for)\w",
    "i'm retired": rf"{_I_AM}(?:married|single|divorced|widowed|retired|self-employed|unemployed|\w+-handed)\b",
    "i live in porto": rf"(?:{_I}(?:live|reside)|we live|{_I_AM}(?:living|based)) (?:in|at|on|near|with|alone)\b",
    "i moved to lisbon": rf"(?:i|we)(?:'ve| have)? {_ADV}(?:moved|relocated) (?:back |from {_FEW})?to "
        r"(?!the next|a\b|another)",
    "i work at acme": rf"{_I}work (?:at|for|as|in|from|remotely|nights|part.time|full.time)\b",
    "i got a job at acme": rf"{_I}(?:started|got) (?:a (?:new )?job|working) (?:at|as|for)\b",
    "i study law at leeds": rf"{_I}study \w+ (?:\w+ )?at\b",
    "i'm allergic to eggs": rf"{_I_AM}{_NOT}(?:an? )?(?:[\w-]+ )?(?:{CONDITION}|{DIET})\b(?! to {POINTER}\b)",
    "i have mild asthma": rf"{_I_HAVE}(?!{_FEW}question){_FEW}{CONDITION}\b(?! data| file| report)",
    "i suffer from gout": rf"{_I}(?:suffer from|use a wheelchair|take {_FEW}(?:medication|insulin))\b",
    "i was diagnosed with gout": rf"(?:i was |{_I_HAVE}been )diagnosed\b",
    "i have two kids": rf"(?:{_I_HAVE}|we have )(?:an?|one|two|three|four|five|\d) "
        rf"(?:[\w-]+ ){{0,2}}{KIN}\b(?! class| process)",
    "my dog's name is rex": rf"my {_FEW}[\w-]+'s (?:name|birthday) is \S|my (?:\w+ )?{KIN} is (?:called|named) \S",
    "my son is 5": rf"my {KIN} is \d\d?(?: years old)?(?: now)?$",
    "my son is vegan": rf"my {KIN} (?:is|are|has|have) {_FEW}(?:{CONDITION}|{DIET})\b",
    "ella is allergic to nuts": r"(?!(?:who|it|that|he|she|\w*one|\w*body)\b)\w+ is (?:\w+ly )?allergic to \w",
    "my manager is jo": r"my (?:new |current )?(?:manager|boss) is (?!\w+ing$)\w+$",
    "my favourite film is alien": rf"my (?:all-time |least |new )?favou?rite (?!one){_FEW}\w+(?: is| are|'s) \S",
    "my budget is 90 a week": r"my (?:\w+ )?budget is \D{0,15}\d.* (?:an?|per) (?:week|month|year)\b",
})  # fmt: skip

# These open like the shapes above, and say nothing of who the user is.
LOOKALIKE = Shapes({
    "i moved to step 3": rf"(?:i|we)(?:'ve| have)? {_ADV}moved (?:back )?to "
        r"(?:(?:step|page|line|chapter|section|question|level|version) \d|the (?:kitchen|sofa|couch|other|previous)\b)",
    "i live in hope": rf"{_I}live (?:in (?:\w+ )?(?:hope|fear|dread|denial)\b|with (?:it|that)$)",
    "i work as fast as i can": rf"{_I}work (?:as (?:fast|hard|much|well|\w+ly)|for (?:\w+ )?(?:hours|minutes))\b",
    "my name is on the list": rf"my {ATTRIBUTE} is "
        r"(?:(?:in|on) (?:the|that|this|your) (?:list|form|file|attachment|document|ticket|booking|signature)"
        r"|(?:full|empty|incorrect|invalid|misspel\w+|above|below|attached|today|tomorrow)$)",
})  # fmt: skip

# Tastes, habits and standing instructions.
HABITS = Shapes({
    "i like jazz": rf"{_I}(?:like|love|prefer|enjoy|adore|dislike|hate|avoid|own|play)\b",
    "i don't eat pork": rf"{_I_DONT}{_VERB}",
    "i always buy used books": rf"{_I}(?:always|usually|never|only) {_VERB}",
    "i can't stand opera": rf"{_I_CANT}(?:stand|eat|drink|swim|drive)\b",
    "i'm not into jazz": rf"{_I_AM}{_NOT}{_ADV}(?:an? (?:\w+ )?fan|into|afraid of|scared of)\b",
    "i'm a nurse": rf"{_I_AM}{_NOT}an? (?!(?:bit|little|lot|tad|few|idiot|fool|mess|party|\w+ (?:late|early))\b)\w",
    "i'm working as a cook": rf"{_I_AM}working (?:at|for|as)\b",
    "i'm learning greek": rf"{_I_AM}(?:training for|studying|learning (?!a lot|that|how|about|so much))",
    "i use vim": rf"{_I}use (?!(?:the|an?|my|to)\b)\S+(?: [\d.]+)?$",
    "i drive a van": rf"{_I}drive an?\b",
    "i swim laps every day": rf"{_I}\w+ (?:[\w-]+ ){{1,4}}(?:every (?:day|morning|night|week|weekend)|daily)$",
})  # fmt: skip

# Found anywhere in a clause, these rule out a habit: the clause is about one occasion, or about something on offer.
PASSING = Shapes({
    "i don't drive yet": r"\b(?:yet$|anything else)\b",
    "i really like that": r"^i(?:'m|'d| am)? (?!an? (?!(?:\w+ )?fan))"
        r"(?:(?:\w+ly|do|don't|not|can't|also|just|never|always|won't|will|would|rather|a|big|huge) )*+"
        rf"(?!(?:smoke|drink|drive|swim|fly|cook|cycle|gamble|dance|ski)\b(?! {POINTER}\b))"
        rf"\w+(?: \w+ing)?(?: (?:in|of|with|on|to|about|for))?(?:(?<!ing)$|,| {POINTER}\b)",
    "i hate to ask": r"^i (?:hate|like|prefer) to (?:say|ask|bother|admit|book|reserve|buy|find|get|know|leave)\b",
    "i prefer friday": r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\d(?:st|nd|rd|th|:\d\d| ?[ap]m)\b",
    "i prefer economy for this flight": r"\b(?:for|on|in) (?:this|that) \w|\bplease\b",
    "i like the blue car": r"^i (?:\w+ly )?(?:like|prefer) (?:(?:the|an?)(?: \S+){1,2}$|some|another)",
})  # fmt: skip

STANDING_ORDER = re.compile(
    rf"(?:please )?(?:always|never) (?!give up)(?:{REPLY_VERB}|suggest|recommend|call|cite|ask)\b"
)

# This reads the original case, where a capital is the evidence.
INTRODUCTION = re.compile(
    r"(?i:i['’]m|i am|(?:(?:you can|please|just) )?call me|i['’]m called) "
    r"(?!(?:Sorry|Fine|Good|Done|Back|Here|Not|Sure|Ready|Okay|Interested|\w{3,}ing|\w+day"
    r"|Confused|Tired|Bored|Excited|Lost|Stuck|Hungry|Happy|Glad|Sad|Sick|Busy|Curious|New|Tomorrow|Later)\b)"
    r"(?:Dr\.? )?[A-ZÀ-Þ][a-zß-ÿ]+(?:[ -][A-ZÀ-Þ][\w'’]+){0,2}(?=$|[,(]| from | by the way| please| now)"
)

# These need a "from now on" or the like: "From now on, don't use emojis".
INSTRUCTION = re.compile(rf"(?:please )?(?:don't |do not |stop |avoid |no |be |(?!give up){REPLY_VERB}\b)")
