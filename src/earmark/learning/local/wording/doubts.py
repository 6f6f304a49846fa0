"""Signs that words are not the user's own, or will not hold for long. Each pattern reads folded text.

They are broad on purpose: a false alarm only misses a fact.
"""

import re

# It lasts, so the thread's later messages are make-believe too.
ROLE_PLAY = re.compile(
    r"\brole[ -]?play(?!ing games)|\b(?:in character|d&d|dnd|improv|(?:dungeon|game) master|text adventure)\b"
    r"|\b(?:let'?s (?:play|practi[sc]e|rehearse)|play the (?:role|part)|mock interview|interview me)\b"
    r"|\bi(?:'ll| will) (?:play|be (?:an?|the|your))\b|^(?:play|be) (?:an?|my|the) |\Ayou are (?!right|wrong|not|so)"
    r"|(?:^|[.!?,:] |\b(?:you|to|please|let'?s|now|and) )(?:pretend|simulate|(?:act|behave) (?:as|like))\b"
    r"|(?:^|[.!?,:] |\b(?:imagine|on|now) )you(?:'re| are| be| play|(?:'ll| will) (?:be|play)) (?:now )?(?:an?|my|the) "
    r"(?!best|lifesaver|genius|star|legend)|juego de rol|jeu de rôle|rollenspiel|角色扮演|扮演",
    re.MULTILINE,
)
# It may have set up a game that ROLE_PLAY does not know.
SETS_UP = re.compile(r"(?:(?<!thank )\byou|\blet'?s|\bwe|^be|\bplay|\bgame|\bstay)\b[^?]*\Z")
# What follows may be made up, or someone else's.
FICTION = re.compile(
    r"\b(?:an?|my|our|the|this|her|his) (?:(?!favou?rite|good|great)[\w&-]+ ){0,2}"
    r"(?:novel|story|screenplay|script|scene|poem|monologue|speech|character|narrator|protagonist|hero|heroine|villain"
    r"|persona|campaign|scenario|exercise)\b"
    r"|\b(?:fictional|hypothetical(?:ly)?|made.up|in.game|translate|paste|let'?s (?:say|imagine))\b"
    r"|(?:^|[.!?] )(?:imagine|suppose)\b"
)
# A greeting on a line of its own, or a signature.
LETTER = re.compile(
    r"^(?:dear \w|(?:hi|hello|hey|good \w+)[\w ]{0,30},\s*\n)|\b(?:sincerely|attached\b|regards,"
    r"|i(?:'m| am) writing (?:to|about))"
    r"|(?:^|[.!?] )(?:(?:\w+ )?(?:regards|wishes|thanks)|best|cheers|yours|love)(?:,\s+|\s*\n)\w+(?: \w+)?\s*(?:\n|\Z)",
    re.MULTILINE,
)
_SPAN = r"(?:hour|day|night|week|weekend|fortnight|month|summer|winter|term|semester|season|trip|while|bit)s?"
# It holds only for a time, or names a day that will soon be another.
LIMITED = re.compile(
    rf"\b(?:today(?!')|tonight|tomorrow|right now|at the moment|temporar\w+|until|till|for lent"
    rf"|(?:this|next) (?:morning|afternoon|evening|{_SPAN})|(?<!last )(?:this|next) \w+day"
    rf"|(?:for|in) (?:the|an?|another|\d+|two|three|four|five|six|ten) (?:\w+ ){{0,3}}{_SPAN}"
    r"|on (?:holiday|vacation|business|a (?:\w+ )?trip)|just (?:landed|arrived)|(?:'m|am|'re|are) (?:visiting|staying)"
    r"|(?:based|living) in .* (?:for|while|during)|hoy|mañana|demain|aujourd'hui|heute)\b|今天|明天"
)
# How one day is going, or what is planned for one. This reads the original case, where a capital shows a place.
OCCASION = re.compile(
    r"\b(?:(?:on|by|is) (?:mon|tues|wednes|thurs|fri|satur|sun)day|on the \d+\w\w|sore|tired(?! of)|hungover"
    r"|antibiotics|(?:have|got|caught) (?:an? |the )?(?:\w+ )?(?:cold|flu|(?<!hay )fever|cough|headache|covid)"
    r"|killing me|(?:playing|acting) up|hurt(?:s|ing)|ach(?:es|ing)|throbbing|swollen"
    r"|went (?:\w+ )?(?:badly|well))\b|^(?:i|we)(?:['’]?m| am|['’]re| are) (?:\w+ly )?in (?-i:[A-Z])",
    re.IGNORECASE,
)
