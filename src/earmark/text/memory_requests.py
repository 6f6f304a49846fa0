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
OFF_THE_RECORD = re.compile(
    r"\b(?:off[ -]the[ -]record|(?:just|strictly|this|that|it|stays?|is) between us|between you and me"
    r"|(?:in|in strict) confidence(?=[,.:;])|confidentially|keep (?:this|that|it) (?:private|confidential|to yourself)"
    r"|extraoficialmente|fuera de registro|entre (?:tú y yo|nosotros(?=[,.:]))|no (?:guardes|recuerdes) est?o"
    r"|officieusement|entre nous(?=[,.:]| soit)|ne (?:retiens|mémorise|enregistre) pas (?:ça|cela|ceci)"
    r"|unter uns(?=[,.:]| gesagt)|im vertrauen|inoffiziell|(?:speichere?|merke? dir) das nicht"
    r"|in via confidenziale|cá entre nós|não (?:guarde|salve) isso|не для протокола|между нами(?=[,.:])|не запоминай)\b"
    r"|(?:不要|别)(?:记录|记住|保存)|オフレコ|ここだけの話|오프 ?더 ?레코드"
    r"|(?:^|[,.!?;:(-] ?|\b(?:please|but|and) )(?:don't|dont|do not|never) (?:remember|save|store|record|memori[sz]e)"
    r" (?:any of )?(?:this|that|it)(?= ?(?:[,.!?;:)-]|$)| (?:but|please|i|my|about me|(?:in|to) (?:your )?memory)\b)",
    re.MULTILINE,
)
# With one of these, a request to go off the record is about what is to come.
LOOKS_AHEAD = re.compile(r"\b(?:something|next|now on|follow\w*|algo|quelque chose|etwas|qualcosa|кое-что)\b|[:：]\s*$")


def asks_to_forget(words: str) -> bool:
    """ "Delete the second paragraph" is a task, and "delete my address" may not be."""
    verb = FORGET.match(words)
    return verb is not None and bool(verb["forget"] or _OF_MEMORY.match(words, verb.end()))


def asks_of_memory(words: str) -> bool:
    """Whether a sentence or clause opens with a plain request to remember or forget."""
    return bool(_TO_KEEP.match(words)) or asks_to_forget(words)
