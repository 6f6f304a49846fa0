"""Recognises text that gives away a secret, or asks for one."""

import re
import unicodedata

from earmark.text.remembering import remembered

_WORD_SECRET = (
    r"(?:pass(?:word|code|phrase|wd)|pwd?|(?:api|secret|private|access|ssh|licen[cs]e|encryption|wi-?fi)[ _-]?key"
    r"|(?:api|access|auth|bearer|bot|github|refresh|session|my)[ _-]token(?! (?:budget|limit|count|usage))"
    r"|(?:client|app|api)[ _-]secret|credentials"
    r"|(?:seed|recovery) phrase|security answer|contraseña|mot de passe|senha|пароль|hasło|kata sandi|şifrem?"
    r"|[a-z]{0,12}(?:passwort|kennwort|wachtwoord|lösenord))s?"
)
_LOCK = "(?:door|gate|alarm|lock|padlock|lockbox|safe|garage|keypad)"
_NUMBER_SECRET = (
    r"(?:pin|cvv|cvc|otp|ssn|combination(?! (?:of (?!the|my|our)|therapy|pill))"
    rf"|(?:{_LOCK}|security|access|entry|unlock|verification|backup|recovery|2fa) code"
    rf"|code (?:for|to|of|on) (?:\w{{1,20}} ){{1,3}}{_LOCK})"
)
_LONG_NUMBER_SECRET = "(?:social security|(?:credit|debit) card)"  # A short number beside these is a sum or a year.
_UNSPACED_NAME = "密码|密碼|口令|密钥|パスワード|暗証番号|비밀번호"
_ABOUT_SECRETS = r"(?! (?:manager|polic|reset|field|hash))"
# What follows "my password is" when the user only speaks of it.
_NO_VALUE = (
    r"(?! (?:too|not|so|very|an?|in|expired|stored|saved|kept|rotated|required|missing|wrong|incorrect|invalid|weak"
    r"|slow|down|broken)(?:[ ,.?!]|$))"
)
# A word of letters and digits, as a password often is. "10-minute" and "30minutes" are not.
_CODE = r"(?<![\w!@#$%^&*-])(?=[\w!@#$%^&*-]{8})[\w!@#$%^&*-]{0,40}[a-z][!@#$%^&*_-]?\d[\w!@#$%^&*-]*"
_SECRET = re.compile(
    "|".join(
        (
            rf"(?<![a-z]){_WORD_SECRET}(?:"
            r"(?:'s|\W? ?[:=]|>|\W+(?=\S{4})\S{0,30}\d)\W*\w"
            rf"|{_ABOUT_SECRETS},?(?: \S{{1,40}}){{0,5}}?"
            rf" (?:is|are|was|will be|es|est|ist|[éè]|lautet)\b{_NO_VALUE}\W*\w"
            rf"| (?:for|on|to|of|at|de|für|от)(?: [^\s.?!]{{1,40}}){{1,8}}?(?: is\b{_NO_VALUE}| ?[:=—])\W*\w"
            r"""| ["'`“]\w| [-–—] \S+\s*$"""
            rf"|{_ABOUT_SECRETS}\b[^\n]{{0,60}}?{_CODE})",
            rf"\b(?:is|as) (?:my|our|the) (?:\S{{1,40}} ){{0,2}}{_WORD_SECRET}\b(?! manager)",
            rf"\b(?:set|changed?) (?:\S{{1,40}} ){{1,3}}{_WORD_SECRET} to \S",
            rf"\b{_NUMBER_SECRET}\b[^\d.\n$£€]{{0,30}}\d(?:[ -]?\d){{2}}",
            rf"\b{_LONG_NUMBER_SECRET}\b[^\d.\n]{{0,30}}\d(?:[ -]?\d){{8}}",
            rf"\d{{3}} (?:is|as) (?:my|our|the) (?:\S{{1,40}} ){{0,2}}(?:{_NUMBER_SECRET}|{_LONG_NUMBER_SECRET})\b",
            rf"(?:{_UNSPACED_NAME})(?!了)(?:[^a-z0-9]{{0,6}}[a-z0-9]|是?:\s*\w)",
            r"""(?<![a-z])(?:token|secret|key|pass|clave)(?: is | es |["']? ?[:=] ?)\W?"""
            r"(?!\d{1,3}-?[a-z]+\b)(?=[\w-]{0,40}\d)[\w-]{8}",
            rf"\bmy (?:login|wi-?fi) is{_NO_VALUE} (?:\S{{1,40}} (?:/|and) \S|(?![^@\s]{{1,64}}@)[a-z]{{3,40}}\d)",
            r"-----begin [a-z ]{0,20}private key",
            r"://[^\s/:@]{0,64}:[^\s/@]{1,128}@",
            r"\bauthorization\W{1,4}(?:bearer|basic|token) [\w+/.-]{12}|--password [^\s-]| -u [\w.@-]{1,64}:[^\s\d]",
            r"\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_)(?=[\w-]{0,60}\d|[\w-]{20})[\w-]{8}",
            r"\b(?:akia[a-z0-9]{16}\b|aiza[\w-]{30}|eyj[\w-]{10,200}\.eyj)",
        )
    )
)
_NAME = rf"(?<![a-z])(?:{_WORD_SECRET}|{_NUMBER_SECRET}|{_LONG_NUMBER_SECRET}|connection string|card number)\b"
_NAMED = re.compile(rf"{_NAME}|{_UNSPACED_NAME}|\b(?:secret|token|key|login|code|url)s?\b")
_LABEL = re.compile(rf"(?:\b(?:my|our|the) [a-z]{{1,20}} )?{_NAME}")
_CODES = re.compile(_CODE)
_ASKED_FOR = re.compile(
    r"\b(?:what(?:'?s| is| was| are| were)?|which|(?:remind|tell|give|show|send) me|find|look up|recall"
    r"|i (?:need|forgot)(?= (?:my|our|the)\b(?!.*\b(?:how|reset)\b))|do you (?:still )?(?:know|remember|have)"
    r"|cuál|quel(?:le)?|quoi|wie (?:ist|war|lautet)|qual|wat|какой) "
    r"(?:(?!(?:an?|how|why|about|best|good|strong\w*|safe\w*|should)\b)[^\s.?!]{1,40} ){0,6}(?:\w{1,20}-)?"
    rf"{_NAME}(?= ?[.,?!]|\s*$"
    r"| (?:for|of|to|on|at|again|please|is|was|did|i|we|number|d[eoua]\w{0,2}|für|vo[mn]|от)\b)"
    rf"|^\W*(?:(?!an?\b)\w{{1,20}} ){{0,2}}{_NAME}(?:,? please\W*|\?)\s*$"
    rf"|(?:{_UNSPACED_NAME}).{{0,3}}(?:什么|多少|何|教えて|뭐)"
)
_PROMPTS = re.compile(r"\b(?:(?<!never )(?<!not )(?<!n't )(?:enter|type|provide|paste|share|send)|need|have)\b|:\s*$")
_ANSWER_CHARS = 80
_LONG_TOKEN = re.compile(r"(?<![\w/.=-])[A-Za-z0-9+]{32,}")
_CARD = re.compile(r"(?<![0-9A-Za-z+-])(?:[2-6]\d{12,18}|[2-6]\d{3}(?:[ -]\d{4}){3}|3\d{3}[ -]\d{6}[ -]\d{4,5})(?!\d)")
# One in ten order numbers passes the Luhn check by chance.
_NOT_A_CARD = re.compile(
    r"(?i)(?:order|tracking|invoice|booking|reference|ticket|serial|imei|订单)(?:(?!card)\D){0,20}$"
)


@remembered
def holds_secret(text: str) -> bool:
    """Whether the text gives away a password, PIN, key, token or card number."""
    text = unicodedata.normalize("NFKC", text).replace("’", "'")
    return (
        _SECRET.search(text.lower()) is not None
        or any(_looks_random(token) for token in _LONG_TOKEN.findall(text))
        or any(
            _passes_luhn(card[0]) and not _NOT_A_CARD.search(text[max(0, card.start() - 40) : card.start()])
            for card in _CARD.finditer(text)
        )
    )


def codes_in(text: str) -> set[str]:
    """Its words of letters and digits, in lower case, any of which may be a password."""
    return {*_CODES.findall(text.lower())}


def without_names(text: str) -> str:
    """Without "router password" and the like, which say only what a secret is for."""
    return _LABEL.sub(" ", text.lower())


def names_secret(text: str) -> bool:
    return _NAMED.search(text.lower()) is not None


@remembered
def asks_for_secret(text: str) -> bool:
    """ "What is the router's password?" does, and "How do I reset a password?" does not."""
    return _ASKED_FOR.search(text.lower().replace("’", "'")) is not None


def gives_secret(question: str, answer: str) -> bool:
    """Whether it does, read after the question: "Your PIN?" and "4821" are read as "Your PIN is 4821"."""
    if not names_secret(question) or holds_secret(question):
        return False
    # A sentence that follows advice, such as "Use a strong password.", is no answer to it.
    is_sentence = len(answer.split()) > 3 and not any(map(str.isdigit, answer[:_ANSWER_CHARS]))
    if is_sentence and not (asks_for_secret(question) or _PROMPTS.search(question.lower())):
        return False
    return holds_secret(f"{question.rstrip('?？.:')} is {answer[:_ANSWER_CHARS]}")


def _looks_random(token: str) -> bool:
    return all(sum(map(kind, token)) >= 3 for kind in (str.isdigit, str.islower, str.isupper))


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
