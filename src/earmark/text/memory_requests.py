"""The wording of what the user asks of memory itself. Each pattern reads folded text."""

import re

_POLITE = (
    r"\W*(?:(?:please|pls|just|now|also|and|ok|actually|(?:can|could|would|will) you|you can"
    r"|i(?:'d like| want| need) you to|por favor|bitte)\W+|请)*"
)
FORGET = re.compile(
    rf"{_POLITE}(?:(?P<forget>forget(?: about)?|unlearn|stop (?:remembering|storing)"
    r"|(?:don't|do not) (?:remember|keep|store)|i don't want you to (?:remember|know|keep|store)"
    r"|olvida|olvídate de|oubliez?|vergiss|dimentica|esque[çc]a|lupakan|забудь)\b|忘[掉记了]"
    r"|(?:delete|remove|erase|wipe|scrub|clear|get rid of|borra|elimina|supprime|efface|lösche?|cancella|apague|hapus"
    r"|удали)\b|删[除掉])"
)
REMEMBER = re.compile(
    r"(?:(?:can|could|will|would) you |i(?:'d like| want| need) you to )?(?:please |also |just |always )*"
    r"(?:remember|don't forget|do not forget|(?:keep|bear) in mind|make a note)"
    r"(?:(?: this)?[:,] (?:that )?"
    r"| that (?!(?:one|time|for|please)\b)(?=\S+ \S)"
    r"| (?=(?:i|we|(?:my|our) .* (?:is|are))\b))"
)
# Looser than REMEMBER, since it only makes the learner start sooner.
_TO_KEEP = re.compile(
    rf"{_POLITE}(?:(?:remember(?! when\b)|(?:don't|do not|never)(?: ever)? forget|(?:keep|bear) in mind|make a note"
    r"|(?:note|save) (?:this|that)|recuerda|souviens-toi|retiens|merke?|ricorda|lembre|запомни)\b|记住|記住)|.*覚えて"
)
_OF_MEMORY = re.compile(r" (?:my|that i|what i)\b|.*\bmemory\b")
_OPENS_CLAUSE = r"(?:^|[,.!?;:(-] ?)"
_BETWEEN_US = r"between (?:us|ourselves|the two of us|you and (?:me|i))\b(?! and\b)"
_THESE_WORDS = (
    r"(?:(?:any of )?(?:this|that|it)(?: (?:message|information|info|part|bit|one|down|chat|conversation))?"
    r"|what i(?: just|'m about to| am about to) (?:said|say|told you|tell you)|my (?:last|next|previous) message)"
    r"(?= ?(?:[,.!?;:)-]|$)| (?:but|please|i|my|about me|(?:in|to) (?:your )?memory)\b)"
)
_KEEP = r"(?:remember|save|store|record|memori[sz]e)"
OFF_THE_RECORD = re.compile(
    r"\b(?:(?<!not )(?<!n't )off\Wthe\Wrecord|not for the record"
    rf"|(?:just|strictly|stays?|remains?|keep (?:this|that|it)|(?:this|that|it)(?:'s| is| was)) {_BETWEEN_US}"
    r"|(?:you|this|that) (?:in (?:strict )?confidence|confidentially)"
    r"|(?:this|that)(?:'s| is| was) (?:strictly )?confidential(?= ?(?:[,.!:;]|$))"
    r"|(?<!\bi )(?<!\bwe )(?<!n't )keep (?:this|that|it) (?:private|confidential|to yourself)"
    r"|extraoficialmente|fuera de registro|entre (?:tú y yo|nosotros(?=[,.:]))|no (?:guardes|recuerdes) est?o"
    r"|officieusement|entre nous(?=[,.:]| soit)|ne (?:retiens|mémorise|enregistre) pas (?:ça|cela|ceci)"
    r"|unter uns(?=[,.:]| gesagt)|im vertrauen|inoffiziell(?=[,.:]| gesagt)|(?:speichere?|merke? dir) das nicht"
    r"|in via confidenziale|cá entre nós|não (?:guarde|salve) isso|не для протокола|между нами(?=[,.:])|не запоминай)\b"
    r"|(?:不要|(?<![分识特个区类级性辨鉴])别)(?:记录|记住|保存)|オフレコ|ここだけの話|오프 ?더 ?레코드"
    rf"|{_OPENS_CLAUSE}(?:{_BETWEEN_US}(?!,? we\b)|(?:off record|confidentially|in (?:strict )?confidence)\b)"
    # "I was there but don't remember it" asks for nothing.
    rf"|(?:{_OPENS_CLAUSE}|\b(?:please|actually) |\b(?:but|and) (?!\S+ (?:not )?remember it))"
    rf"(?:don't|dont|do not|never) (?:{_KEEP}|log|keep|write(?= \w+ down)|make a note of) {_THESE_WORDS}"
    rf"|\bi (?:don't|do not) want you to {_KEEP} {_THESE_WORDS}",
    re.MULTILINE,
)
# A request to go off the record that has only these words tells nothing itself, and so is about other messages.
WORDS_OF_A_REQUEST = """
bit part message last previous above following rest treat consider share speak moment minute second private personal
strictly stay remain whole entire meant supposed put
"""
LOOKS_BACK = re.compile(r"\b(?:that|was|were|last|previous|above|said|told|eso|ça|cela|isso)\b")
LOOKS_AHEAD = re.compile(
    r"\b(?:something|next|now on|follow\w*|about to|rest of|let's|go|going|speak|talk"
    r"|algo|quelque chose|etwas|qualcosa|кое-что)\b|[:：]\s*$"
)
# With one of these it lasts until the user goes back on the record.
LOOKS_ONWARD = re.compile(r"\b(?:now on|here on|rest of|(?:go|going) off|this (?:\w+ )?(?:chat|conversation|thread))\b")
ON_THE_RECORD = re.compile(r"(?:^|\b(?:back|go|going|now|is|are|we're) )on\Wthe\Wrecord\b")


def asks_to_forget(words: str) -> bool:
    """ "Delete the second paragraph" is a task, and "delete my address" may not be."""
    verb = FORGET.match(words)
    return verb is not None and bool(verb["forget"] or _OF_MEMORY.match(words, verb.end()))


def asks_of_memory(words: str) -> bool:
    """Whether a sentence or clause opens with a plain request to remember or forget."""
    return bool(_TO_KEEP.match(words)) or asks_to_forget(words)
