"""Separates a user's own voice from the quotations, code and pasted text in a message.

Every function keeps offsets, so that a match in the result can be cut from the message word for word.
"""

import re
from collections.abc import Iterator

HIDDEN = "\ufffc"

# İ is the one letter whose lower case is longer.
_FOLD = str.maketrans({"’": "'", "‘": "'", "İ": "i", "\u00a0": " ", "\r": " "})
_BLOCK = re.compile(
    r'(```|~~~|""").*?(?:\1|\Z)'
    r"|^ {0,3}>[^\n]*"
    r"|(?<=\n\n)(?:(?: {4}|\t)[^\n]*\n?)+"
    r"|<([a-z][\w-]{1,30})(?: [^<>\n]{0,200})?>.*?(?:</\2>|\Z)",
    re.DOTALL | re.MULTILINE,
)
_INLINE = re.compile(
    r'`[^`\n]*`|(?<!\d)"[^"]*(?:"|\Z)|[“„][^“”„]*[”“]|«[^«»]*»|「[^「」]*」'
    r"|(?<![\w'])'(?=[^\W\d])(?:[^'\n]|(?<=\w)'(?=\w)){1,400}+'"
)
_DOCUMENT = (
    r"(?:e-?mail|message|letter|text|note from|review|post|tweet|article|essay|story|poem|lyrics|transcript|excerpt"
    r"|passage|paragraph|sentence|draft|quote|comment|document|dialogue|script|log|output|example|ticket|bio|intro"
    r"|introduction|profile|cv|resume|dm|notes)s?"
)
_SELF_PORTRAIT = r"(?:bio(?:graphy)?|profile|intro(?:duction)?|cv|r[eé]sum[eé]|cover letter|about (?:me|page)|blurb)"
# A request to deal with text that stands beside it.
_ABOUT_A_PASTE = (
    r"\b(?:(?:wrote|sent(?: me| us)?|posted|forwarded|shared|got|received|found) (?:this|these|the following)"
    r"(?= from| to| on| in| earlier| today| yesterday|[,.:;!?\n]| ?-| and | can | " + _DOCUMENT + r"\b)"
    r"|(?:reply|respond|answer) to (?:this|that|the (?:above|below|following))"
    r"|(?:translate|proofread|rewrite|rephrase|paraphrase|summari[sz]e|polish|shorten|tidy up)"
    r" (?:this|the (?:above|following)))\b"
)
# Whatever follows one of these is somebody else's text, or make-believe.
_HANDOVER = re.compile(
    r"(?<!\bi )(?<!\bto )\b(?:wrote|writes|said|says|reads|replied|asked|told me|sent|posted|forwarded|pasted?"
    rf"|translate|summari[sz]e|proofread|rewrite|rephrase|paraphrase|edit|fix|classify|repeat|say|{_DOCUMENT})\b"
    r"(?:(?!\bpref:|about me|remember)[^.!?:\n]){0,60}(?<!\bpref):(?=\s)"
    rf"|{_ABOUT_A_PASTE}[^.!?:\n]{{0,80}}[.!?:\n]"
    r"|\b(?:escribi[oó]|traduce|resume|écrit|traduis|résume|schrieb|schreibt|übersetze|scritto|traduci|escreveu|traduza"
    r"|написала?|переведи)\b[^.!?:\n]{0,60}:|(?:翻译|总结|写道|说|翻訳|要約|번역|요약)[^。\n]{0,20}[:：]"
    r"|(?<!\bi )(?<!\bwe )\b(?:e-?mailed|messaged|texted|wrote|writes)(?: me| us| in| back)?[.\n]"
    # An opening request about "this", with more text below it.
    r"|\A\W*(?:(?:can|could|would) you|please|make|check|fix|improve|review|edit|is|does|thoughts|what do you)\b"
    r"[^.!?\n]{0,60}\b(?:this|these|following|below)\b[^.!?\n]{0,40}[.!?:]? *\n"
    # Writing in someone else's name.
    rf"|\b{_SELF_PORTRAIT} (?:for|of) (?!me\b|myself\b|my (?:own|web|site|blog|page|linkedin))[^.!?:\n]{{1,60}}[.!?:\n]"
    r"|\bhelp (?:my \w+|him|her|them) (?:to )?(?:write|with (?:his|her|their))\b[^.!?:\n]{0,60}[.!?:\n]"
    r"|\b(?:in the voice of|on behalf of|as if you (?:were|are)|point of view of|in character|in (?:the )?first person)"
    r"\b[^.!?:\n]{0,60}[.!?:\n]"
    rf"|\b(?:here(?:'s| is| are)|this|following|below)(?: [\w']{{1,20}}){{0,3}} {_DOCUMENT}\b[^.!?\n]{{0,60}}[.!?]? *\n"
    r"|^(?:from|subject): |^dear [\w .]{1,30}, *$|-{2} ?(?:forwarded|original) message"
    # A speaker's label, as in a chat log.
    r"|^(?:\[[^\]\n]{0,30}\] )?(?!\W*(?:note|fyi|btw|ps|also|update|correction|context|background|reminder|remember"
    r"|preferences?|pref|me|question|important|again|ok|okay|actually|hi|hello|please)\b)"
    r"(?:\[[^\W\d][\w .-]{1,30}\]:|(?:[*@]{0,2}\w{2,20}(?: (?!me\b)\w{2,20})?(?: \([^)\n]{1,20}\))?\**[:>]\**"
    r"|\[[^\W\d]{2,20}(?: [^\W\d]{2,20})?\])(?= (?:i|my|we)\b))"
    r"|(?:^|(?<=[.!?] ))(?:let's |please )?(?:pretend|role-?play|imagine|suppose)\b",
    re.MULTILINE,
)
# The same request may follow the text, as the message's last line.
_AFTERWORD = re.compile(
    rf"\n(?=[^\n]{{0,80}}(?:{_ABOUT_A_PASTE}|\bthe above\b|\b(?:that's|that is|this is|that was) from\b)"
    r"[^\n]{0,120}\s*\Z)"
)
_ABBREVIATIONS = (
    "mr mrs ms mx dr prof rev fr hon sen gov sgt cpl pvt lt capt cmdr maj col gen adm insp det supt jr sr "
    "st ste ft mt pt ave rd blvd ln hwy apt bldg dept univ inc ltd corp co bros vs approx"
)
_AFTER_ABBREVIATION = "|".join(rf"(?<=\b{word}\.)" for word in (*_ABBREVIATIONS.split(), "(?<!')[a-z]"))
_SENTENCE_END = re.compile(
    # After an abbreviation or an initial, only a word that often opens a sentence shows that one has ended.
    rf"(?:\.(?!(?:{_AFTER_ABBREVIATION}) (?!(?:i|my|we|it|please|what|how|can|from now|always|never)\b))|[!?])(?=\s|\Z)"
    r"|[!?](?=[\u3040-\u9fff])|[。！？\n]|\Z"
)


def fold(text: str) -> str:
    """Lower case with plain apostrophes, at the same length."""
    return text.translate(_FOLD).lower()


def own_voice(message: str) -> str:
    """The folded message, with HIDDEN in place of each character that the user is only passing on."""
    voice = _BLOCK.sub(lambda block: f"\n{HIDDEN * (len(block[0]) - 2)}\n"[: len(block[0])], fold(message))
    voice = _INLINE.sub(_hide_quotation, voice)
    handover = _HANDOVER.search(voice)
    if (afterword := _AFTERWORD.search(voice)) and HIDDEN not in voice:
        voice = HIDDEN * afterword.start() + voice[afterword.start() :]
    if handover:
        return f"{voice[: handover.end()]}\n".ljust(len(voice), HIDDEN)[: len(voice)]
    return voice


def sentences(voice: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence, closing mark included."""
    start = 0
    for mark in _SENTENCE_END.finditer(voice):
        sentence = voice[start : mark.end()]
        if sentence.strip():
            yield mark.end() - len(sentence.lstrip()), start + len(sentence.rstrip())
        start = mark.end()


def _hide_quotation(quotation: re.Match[str]) -> str:
    # A full stop inside the closing quote still ends the sentence around it.
    ends_sentence = quotation[0][-2:-1] in (".", "!", "?")
    return HIDDEN * (len(quotation[0]) - 1) + ("." if ends_sentence else HIDDEN)
