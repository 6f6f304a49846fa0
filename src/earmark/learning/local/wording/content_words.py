"""Reads text in any language as content words, each with its sense: negated or not, and about whom."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

import snowballstemmer

from earmark.learning.local.wording.word_classes import KIN

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(
    r"用户|用戶|使用者|ユーザー|사용자|非常|名字|ません|ない|です|ます|used to\b|no longer\b|instead of\b|rather than\b"
    rf"|[{_UNSPACED}]|\d+(?:[.,:]\d+)*|\w+n't\b|[^\W\d_{_UNSPACED}]+[+#]*"
)


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Words that a rewording may add or drop.
GRAMMAR = _words("""
    i me my mine myself we our us user users he she his her him they their them it its s m ve d ll re am is are was be
    been being has have had do does a an the of to in on at for from with by as and or but that this who which so
    because also very really strongly now currently please remember said says stated mentioned prefer prefers preferred
    preference want wants would will can should get gets any anymore more answers replies responses
    yo mi mis el la los las un una es soy esta estoy tiene tengo se le al de del en y que usuario usuaria su
    je j l il elle mon ma mes sa les est suis ai et du des au aux utilisateur utilisatrice
    ich mein meine der die das ist bin hat habe und ein eine sein seine benutzer nutzer benutzerin
    eu meu minha o os e sou tem tenho em da utilizador io mio mia sono ho ha di utente я у меня в и пользователь
    用户 用戶 使用者 我 的 是 了 很 非常 他 她 对 在 有 和 也 名字 叫
    ユーザー 私 は が を の に です ます 사용자 저 나 는 은 가 이
""")
NEGATORS = _words("""
    not no never cannot dont doesnt cant neither nor without avoid avoids avoiding refuse refuses stopped quit formerly
    nunca ni sin nao nem sem non mai senza ne n jamais sans kein keine keinen nie ohne geen не нет никогда
    不 没 沒 别 无 안 못
""") | {"used to", "no longer", "instead of", "rather than"}
# These come after what they deny.
_LATE_NEGATORS = _words("nicht pas niet inte ikke degil ない ません 않 嫌")
_DISLIKES = _words("""
    dislike dislikes hate hates detest detests loathe loathes despise despises aversion
    odio odia deteste hasse hasst 讨 厌
""")
_SYNONYMS = {
    word: group.split()[0]
    for group in (
        "like likes love loves enjoy enjoys adore adores fan fond stand",
        "live lives living reside resides based moved relocated home",
        "work works working job employed employer occupation profession",
        "name named called call",
        "allergy allergic allergies",
        "favourite favorite",
        "child children kid kids",
        "mother mom mum",
        "father dad",
        "age aged old years",
    )
    for word in group.split()
}
_ENDINGS = _words("o a e s t n an en es as st ю у ет ит") | {""}

_CLAUSE_BREAK = re.compile(
    rf";|(?<=[{_UNSPACED}]),|\b(?:said|says)(?: that)? (?=i )|但是|可是"
    r"|\b(?:but|whereas|while|because|so|pero|mais|aber|sondern|mas|но)\b"
    r"|(?:,|\b(?:and|y|et|und|e|и)\b) ?(?=(?:i|my|he|she|they|we|the user|yo|mi|je|ich|eu|я|not|no|is|am|has|have"
    r"|(?:live|work|like|love|prefer|hate|enjoy)s?)\b)"
)
_OWNER = re.compile(
    r"\W*(?:(?:and|also|well|oh|actually|remember|that|i think|i know|i heard|a)\W+)*"
    rf"(?:(?:my|our) (?:(?:best|little|big|older|younger|old|new) )?(?!name|favou?rite|job|home|age|preference)(\w+)"
    r"|(?:mi|mon|ma|meine?|meu|minha|mio|mia|мо[йя]) (?!nom|name)(\w+)"
    r"|(he|she|they|his|her|their|ella|elle|er|он|она)\b"
    r"|(?:我的?|私の)?([妈爸姐妹哥弟儿女妻丈老朋同母父他她彼]))"
    rf"|.*\b(?:i have|i've got) an? ({KIN}|friend|colleague) (?:who|that)\b"
)
_NAMED_OWNER = re.compile(
    r"\W*(?!(?:user|it|this|that|always|nobody|there|what|life|work)\b)(\w+)"
    r" (?:(?:like|love|hate|prefer|live|work|enjoy)s|is|has)\b"
)
PRONOUNS = _words("he she they his her their ella elle er он она 他 她 彼")
SOMEONE_ELSE = re.compile(
    rf"\b(?:{KIN}|friend|colleague|he|she)\b|user's|^my |^(?!(?:the|user|i)\b)\w+ \w+s\b|[妈爸姐妹哥弟儿女妻朋]"
)


@dataclass(frozen=True)
class Word:
    said: str
    stem: str
    start: int
    clause: int
    """Where its clause starts."""
    negated: bool
    owner: str | None
    """Who its clause is about, if not the speaker."""


def content_words(folded: str, start: int, end: int) -> Iterator[Word]:
    """The words that carry the meaning of the sentence at folded[start:end]."""
    stemmer = snowballstemmer.stemmer("english")
    owner = None
    for joint in (*_CLAUSE_BREAK.finditer(folded, start, end), None):
        stop = joint.start() if joint else end
        if found := _OWNER.match(folded, start, stop) or _NAMED_OWNER.match(folded, start, stop):
            owner = found[found.lastindex or 0]
        elif re.search(r"\b(?:i|my|we|yo|je|ich|eu|я)\b|我|私", folded[start:stop]):
            owner = None
        tokens = [(token.start(), _unaccented(token[0])) for token in _WORD.finditer(folded, start, stop)]
        negated = any(said in _LATE_NEGATORS for _, said in tokens)
        for position, said in tokens:
            if said in NEGATORS or said.endswith("n't") or _turns_down(said, folded[start:position]):
                negated = True
            elif said in _DISLIKES:
                negated = not negated
                yield Word(said, "like", position, start, negated, owner)
            elif said not in GRAMMAR and said not in _LATE_NEGATORS:
                yield Word(said, _SYNONYMS.get(said) or stemmer.stemWord(said), position, start, negated, owner)
        start = joint.end() if joint else end


def same_word(a: Word, b: Word) -> bool:
    """Equal stems, or a verb in another person: "vivo" and "vive", "wohne" and "wohnt"."""
    if a.stem == b.stem:
        return True
    return a.said.isalpha() and any(
        a.said[:cut] == b.said[:cut] and a.said[cut:] in _ENDINGS and b.said[cut:] in _ENDINGS
        for cut in range(max(3, len(a.said) - 2), len(a.said) + 1)
    )


def _turns_down(said: str, before: str) -> bool:
    """In "I prefer tea to coffee" and "…over coffee", what follows is what the speaker does not want."""
    if said == "over":
        return "prefer" in before
    return said == "to" and re.search(r"\bprefers? (?!to |not )(?:\w+ ){1,2}$", before) is not None


def _unaccented(word: str) -> str:
    if word.isascii() or word[0] > "\u024f":
        return word
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))
