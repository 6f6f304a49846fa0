"""The table of English sentence shapes that state something lasting about the speaker.

The rules are about grammar, not subject matter. Each is matched at the start of a lower-case clause.
"""

import re

from earmark.core.clauses import REPLY_VERB

_ADVERBS = r"(?:(?:\w+ly|also|still|just|now|do|much|very|quite|rather|kind of|sort of|tend to|try to|always|often) )*"
_I = rf"i {_ADVERBS}"
_I_AM = rf"(?:i'm|im|i {_ADVERBS}am) {_ADVERBS}"
_I_HAVE = rf"(?:i've(?: got)?|{_I}have(?: got)?) "
_DONT = rf"(?:don't|dont|do not|no longer) {_ADVERBS}"
_CANT = r"(?:can't|cant|cannot|can not)"
_FEW_WORDS = r"(?:[\w'-]+,? ){0,6}?"

# Verbs of the moment: "I don't know", "I only need one", "I always get an error".
_PASSING = (
    r"(?!(?:be|know|think|understand|see|get|need|want\w*|have|had|mind|care|mean|meant|remember|recall|recogni[sz]e"
    r"|follow$"
    r"|believe|agree|guess|suppose|feel|seem|said|say|ask|did|was|got|saw|thought|knew|told|made|went|found|heard|just"
    r"|wish|hope|quite|even|\w+[^e]ed|(?!(?:re|app)ly)\w\w+ly)\b)\w"
)
_ATTITUDE = (
    r"(?:aversion|dislike|distaste|disdain|disinterest|hatred|preference|objection|fear|phobia|passion|love|fondness"
    r"|liking|affinity|appreciation|commitment|interest|weakness|soft spot|sweet tooth|policy|tolerance|no desire"
    r"|no patience)"
)
CONDITION = (
    r"(?:allerg\w+|\w*intoleran\w+|sensitiv\w+|diabet\w+|asthma\w*|c(?:o)?eliac|epilep\w+|disease|disorder|syndrome"
    r"|disabilit\w+|disabled(?! (?:the|it|all|my|that|this))|impair\w+|deficien\w+|chronic|injur\w+|arthritis|migraines"
    r"|anxiety|adhd|autis\w+|dyslexi\w+"
    r"|\w+phobi[ac]|insomnia|eczema|vertigo|ibs|cancer|hypertension|blood pressure|cholesterol|pacemaker|wheelchair"
    r"|pregnant|breastfeeding|deaf|(?:colou?r.?)?blind|hard of hearing|(?:sea|car|air|motion ?)sick\w*|medication"
    r"|(?:heart|medical|health|skin|lung) condition|(?:bad|weak) (?:back|knees?|heart)|mobility"
    r"|(?:back|knee|joint|neck|hip|shoulder|heart|kidney|sensory|digestive) (?:pain|problems|issues))"
)
DIET = r"(?:vegan|vegetarian|pesc[ae]tarian|kosher|halal|keto|teetotal\w*|sober|(?:gluten|dairy)[ -]free)"
KIN = (
    r"(?:wife|husband|partner|spouse|girlfriend|boyfriend|son|daughter|kid|child|children|baby|twins|mother|mom|mum"
    r"|father|dad|parent|sister|brother|dog|cat|puppy|kitten|pet|boss|manager|doctor)s?"
)
ATTRIBUTE = (
    r"(?:(?:first |last |full |sur|nick|user ?)?name|age|birthday|date of birth|(?:home |e-?mail )?address|e-?mail"
    r"|(?:phone|mobile) number|home(?: ?town| city| airport)?|job(?: title)?|occupation|profession|employer"
    r"|pronouns|(?:native|first) language|nationality|blood type|height|weight|(?:shoe|dress|shirt) size|major|diet)"
)


def _any_of(*shapes: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{shape})" for shape in shapes))


# Who the user is. These hold whatever else the clause mentions.
IDENTITY = _any_of(
    rf"my (?:new |current )?{ATTRIBUTE}(?: is| are|'s| has changed to) "
    r"(?!not\b|wrong|broken|down|missing|\w{4,}ing\b(?! (?:manager|director|lead)))\S",
    rf"my (?:skin|hair|scalp|stomach|eyes?|ears?) (?:is|are) {_ADVERBS}(?:sensitive|dry|oily|curly|allergic)\b",
    r"my (?:\w+ )?budget is \D{0,15}\d.* (?:an?|per) (?:week|month|year)\b",
    rf"my (?:\w+ ){{0,2}}[\w-]+'s (?:name|birthday) is \S|my (?:\w+ )?{KIN} is (?:called|named) \S",
    rf"my {KIN} (?:is|are|has|have) {_FEW_WORDS}(?:{CONDITION}|{DIET})\b",
    r"my (?:all-time |least |new )?favou?rite [\w -]{1,40}(?: is| are|'s) \S|i go by \S|i changed my name to \S",
    rf"(?:{_I}(?:live|reside)|we (?:now )?live|{_I_AM}(?:living|based)) (?:in|at|on|near|with|alone|outside)\b"
    r"(?! (?:fear|hope)\b)",
    rf"(?:i|we)(?:'ve| have)? {_ADVERBS}(?:moved|relocated) (?:back )?(?:from [\w ]{{1,30}} )?to "
    r"(?!the next|a\b|another)",
    rf"{_I}work (?:at|for|as|in|from|remotely|nights|part.time|full.time)\b|{_I_AM}working (?:at|for|as)\b",
    rf"{_I}(?:started|got) (?:a (?:new )?job|working) (?:at|as|for)\b",
    rf"{_I}{_DONT}(?:live in|work (?:at|for|as))\b",
    rf"(?:{_I_AM}|{_I}turned )\d{{1,2}}(?: years old\b|(?: now)?$)",
    rf"i was born\b|i grew up\b|{_I_AM}from (?!now)\S|i come from \S|{_I}speak (?!to|with|of|for)\w",
    rf"{_I_AM}(?:not |no longer )?(?:an? )?(?:[\w-]+ )?(?:{CONDITION}|{DIET})\b",
    rf"{_I_AM}(?:married|single|divorced|widowed|retired|self-employed|unemployed|(?:left|right)-handed)\b",
    rf"{_I_HAVE}(?!.{{0,20}}\bquestions?\b)(?:been diagnosed|{_FEW_WORDS}{CONDITION}\b(?! (?:data|file|report)))"
    r"|i was diagnosed\b",
    rf"{_I_HAVE}(?:an?|one|two|three|four|five|\d) (?:[\w-]+ ){{0,2}}{KIN}\b(?! (?:seat|ticket|class|process|node))",
    rf"{_I}(?:suffer from|take {_FEW_WORDS}(?:medication|insulin|daily|every (?:day|morning|night)))\b",
    rf"{_I}use a wheelchair|{_I}study \w+ (?:\w+ )?at\b",
)

# Matched against the original case: the capital is the evidence.
INTRODUCTION = re.compile(
    r"(?i:i['’]m|i am|(?:(?:you can|please|just) )?call me|i['’]m called) "
    r"(?!(?:Sorry|Fine|Good|Done|Back|Here|Not|Sure|Ready|Okay|Interested|\w{3,}ing|\w+day)\b)"
    r"(?:Dr\.? )?[A-ZÀ-Þ][a-zß-ÿ]+(?:[ -][A-ZÀ-Þ][\w'’]+){0,2}(?=$|[,(]| from | by the way| please| now)"
)

# Dislikes, habits and constraints: seldom said of a passing choice.
FIRM = _any_of(
    rf"{_I}(?:dislike|hate|detest|loathe|despise|abhor|avoid|refuse|boycott|oppose|object to|adore|abstain|insist on"
    r"|steer clear|(?:stay|shy|keep) away|prioriti[sz]e|value|favou?r|gravitate|thrive|struggle (?:with|to|in)"
    r"|adhere|stick (?:to|with)|believe in|rely on|practi[sc]e|identify as|feel strongly|lose interest|make "
    r"(?:it )?a point|care (?:deeply |a lot )?about)\b",
    rf"{_I}{_DONT}(?:{_PASSING}|care (?:for|about)|believe in|feel (?:comfortable|safe)|have "
    r"(?:a car|an? \S+ licen[cs]e|\w+ (?:interest|patience)|access to an?\b))",
    rf"(?:{_I}|i can |i will |i'll )(?:only|never|exclusively|solely) (?:ever )?{_PASSING}",
    rf"{_I}(?:always|usually|generally|typically|normally|mostly|mainly|primarily|strictly|rarely|seldom|regularly"
    rf"|tend to) {_PASSING}",
    rf"(?:{_I}{_CANT}|{_I_AM}(?:unable|not able) to) "
    r"(?:stand|bear|tolerate|stomach|eat|drink|consume|digest|wear|handle"
    r"|have|swim|drive|ride|fly|walk|climb|lift|sleep|afford|concentrate|focus|live|cope|participate|be "
    r"(?:around|near))\b",
    rf"(?:{_I}{_CANT}|{_I_AM}unable to) (?:use|do|work|take|watch|play|read|listen to|travel|attend) "
    r"(?!(?:the|my|any|out|a|an|much|anything)\b)[a-z]",
    rf"{_I_HAVE}(?:trouble|difficulty|a (?:hard|difficult) time) "
    r"(?:sleep|focus|concentrat|walk|hear|stand|digest|stay)ing",
    rf"{_I_AM}(?:trying|looking) to (?:avoid|cut (?:down|back|out)|quit|lose weight)\b",
    r"my (?:\w+ )?preference is\b|it(?:'s| is) (?:\w+ )?(?:important|essential) (?:to|for) me\b",
    rf"{_I}{_CANT} (?!\w+ (?:the|it|this|that)\b).*\b(?:due to|because of) ",
    rf"(?:{_I}(?:will not|won't|would never|will never|must not)|i'd never) {_PASSING}",
    rf"(?:{_I}(?:must|need to|have to|want to|would (?:like|prefer) to)|i'd (?:like|prefer) to) {_ADVERBS}"
    r"(?:avoid|stay away)\b",
    rf"(?:(?:i'd|i would) {_ADVERBS}|{_I})(?:choose|rather|prefer) not (?!(?:to )?(?:say|answer)\b)",
    rf"{_I_HAVE}{_FEW_WORDS}{_ATTITUDE}\b(?! (?:rate|payment|number|question|letter|story))",
    rf"(?:{_I_HAVE}(?:always|never)|i've (?:always|never)) "
    r"(?:liked|loved|enjoyed|hated|preferred|been (?:a fan|into|fond))",
    rf"{_I_AM}(?:not |no longer )?{_ADVERBS}"
    r"(?:an? (?:\w+ )?fan|into|fond of|keen on|passionate|fascinated|obsessed|averse"
    r"|opposed|against|afraid of|scared of|terrified|uncomfortable|uninterested|committed to|dedicated to|drawn to"
    r"|prone to|unwilling|particular about|picky|bored by|put off|conscious|loyal to|\w+-savvy|comfortable "
    r"(?:with|in|around|\w+ing))\b",
    rf"{_I_AM}(?:not|only|exclusively|no longer) {_ADVERBS}(?:at all )?(?:interested in|willing to|open to)\b",
    rf"(?:{_I}(?:follow|keep|maintain|eat|observe)|{_I_AM}(?:on|following)) {_FEW_WORDS}(?:diet|lifestyle|{DIET})\b",
    rf"{_I}(?:learn|work|study|focus|sleep|perform) (?:best|better|most)\b",
    rf"{_I}(?:get|feel|become|experience) {_FEW_WORDS}(?:{CONDITION}|uncomfortable|anxious|nauseous|dizzy|bored"
    r"|overwhelmed|distracted)\b(?= \w)|i (?:easily )?get \w*sick",
    rf"{_I}find (?!that\b|out\b|myself\b|an?\b|no\b)\S+ \S",
    rf"{_I}(?:stopped|quit|gave up) (?:eating|drinking|smoking|liking)\b",
    rf"{_I}\w+ (?:[\w-]+ ){{1,4}}(?:every (?:day|morning|evening|night|week|weekend)|daily)$",
    r"(?!(?:it|that|this|those|these|they|the|which|none|neither)\b)[\w' -]{3,100} "
    r"(?:(?:don't|doesn't|do not|does not) "
    rf"(?:interest|appeal to) me|(?:is|are) (?:not (?:for me|my thing)|my favou?rites?|{_FEW_WORDS}"
    r"(?:no-go|deal-?breaker|must|essential|important) (?:for|to) me)|makes? me (?:sick|nauseous|anxious))\b",
    rf"(?:please )?(?:always|never) (?:{REPLY_VERB}|suggest|recommend|call|mention|cite|add|ask|address)\b",
)

# Shapes that are as often about the task in hand, so PARTICULAR rules them out.
LOOSE = _any_of(
    rf"{_I}(?:like|love|prefer|enjoy|appreciate(?! (?:the|all|your)\b)|require|own|collect|drive an?|support|play)\b",
    rf"{_I}(?:{_DONT}(?:want|wish)|(?:only|never|always) want) (?!to (?:book|reserve|make|do|add|\w+$)\b)",
    rf"(?:i'd|i would) {_ADVERBS}(?:rather|prefer) .* (?:than|over|instead of) (?!th(?:at|is|e)\b)",
    rf"{_I}(?:need|want|must have) .*\b(?:(?:in|at|for) (?:any|every|all my)|whenever|at all times|accessible)\b",
    rf"{_I_AM}(?:training for|studying|learning (?!a lot|that|how|about|so much))",
    rf"{_I_AM}(?:not )?an? (?!(?:bit|little|lot|tad|few|idiot|fool|mess|party|group|minute|day|\w+ "
    r"(?:late|early|short))\b)\w",
    rf"{_I_AM}(?:deeply|very|highly|particularly|primarily|mainly|mostly) interested in\b",
    rf"{_I}(?:need|must have) .*\b(?:due to|because of) my\b",
)

# A clause about one occasion, or about something on offer, is not about the speaker.
PARTICULAR = _any_of(
    r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|o.?clock|\d+(?:st|nd|rd|th)(?! century)|\d+:\d\d|\d ?[ap]m"
    r"|please)\b",
    r"\b(?:for|of) (?:\d+|one|two|three|four|five|six)(?: (?:people|persons|nights)\b|$)|\b(?:an?|the|any|\d) "
    r"(?:tickets?|reservations?)\b",
    r"\b(?:for|on|in) (?:this|that) \w|\band want it\b|^i (?:\w+ly )?prefer the (?:\w+er|\w+est) \w+$|\bnot to say$",
    r"^i (?:\w+ly |only |also )?(?:like|prefer|want|require|(?:don't|do not) want) "
    r"(?:on|at|in|from|for|\d+|one|two|some"
    r"|something|another|any$|anything$)(?![\w-])",
    r"^i (?:\w+ly )?(?:like|(?:don't|do not) want) (?:the|an?)(?: \S+){1,3}$",
    r"^i (?:like|love) to (?:book|reserve|buy|find|get|know|have|make an?|rent|order|see (?:a|the|if)|check|search"
    r"|add)\b",
    r"\bto (?:leave|depart|arrive|return|pick)\b|\bto \w+ (?:it|there|them)\b",
)
# In the original case: "I like to travel to Paris" is a slip for "I'd like to".
NAMED_DESTINATION = re.compile(
    r"(?i:like|prefer) to (?:travel|go|fly|stay|eat|visit|watch|be)\b(?! by ).* (?:to|from|in|at) [A-Z]"
)

# Neither firm nor loose shapes count with these.
PASSING = _any_of(
    r"\b(?:today(?!')|tonight|tomorrow|right now|at the moment|yet$|(?:this|next) "
    r"(?:morning|afternoon|evening|week|weekend"
    r"|month|trip)|anything else|any more help)\b",
    # The object points back into the conversation, so the words mean nothing later.
    r"^i(?:'m|'d| am)? (?!an? (?!(?:big )?fan))"
    r"(?:(?:\w+ly|do|don't|not|can't|also|just|only|never|always|won't|will|would|rather|a|big) )*"
    r"\w+(?: (?:in|of|with|on|to|about|for))?(?:$|,| (?:it(?! when| (?:\w+ ){1,2}(?:to|when)\b)|that|this|these|those"
    r"|them|you|your|him|her|either|both|how|what|where|so|too|any of th\w+|the "
    r"(?:(?:sound|idea|look)s?(?: of (?:it|th(?:at|is|em|ose))|$)|way you|first|second"
    r"|third|last|other|latter|former|same|\w+ (?:one|option|version)))\b|\ufffc+$)",
    r"^i hate to (?:say|ask|bother|be|admit)\b|^i (?:don't|do not)(?: \w+ly)?$",
)

# These need a "from now on" or the like: "From now on, don't use emojis".
INSTRUCTION = re.compile(rf"(?:please )?(?:don't |do not |stop |avoid |no |be |{REPLY_VERB}\b)")

REMEMBER = re.compile(
    r"(?:(?:can|could|will|would) you |i(?:'d like| want| need) you to )?(?:please |also |just |always )*"
    r"(?:remember|don't forget|do not forget|(?:keep|bear) in mind|make a note)"
    r"(?:(?: this)?[:,] (?:that )?| that (?!(?:one|time|for|please)\b)(?=\S+ \S)| "
    r"(?=(?:i|we|(?:my|our) .* (?:is|are))\b))"
)
