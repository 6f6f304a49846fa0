"""The English word classes that the fact rules are written in. Each is a regular expression."""


def either(words: str) -> str:
    """A group that matches any of the comma-separated alternatives."""
    return f"(?:{'|'.join(word.strip() for word in words.split(','))})"


ADVERBS = either(r"""
    \w+ly, also, still, just, now, do, much, very, quite, rather, kind of, sort of, tend to, try to, always, often
""")
# Verbs of the moment, and the past tense: "I don't know", "I only need one", "I never got it".
FLEETING = either(r"""
    be, know, think, understand, see, get, need, want\w*, have, mind, care, mean, remember, recall, recogni[sz]e,
    follow$, believe, agree, guess, suppose, expect, feel, seem, say, ask, wish, hope, forget, give up, quit, let,
    had, meant, said, did, was, got, saw, thought, knew, told, made, went, found, heard, \w+[^e]ed,
    just, quite, even, (?!reply|apply)\w\w\w+ly
""")
CONDITION = either(r"""
    allerg\w+, \w*intoleran\w+, sensitiv\w+, diabet\w+, asthma\w*, co?eliac, epilep\w+, disease, disorder, syndrome,
    disabilit\w+, disabled(?! (?:the|it|all|my|that|this)), impair\w+, deficien\w+, chronic, injur\w+, arthritis,
    migraines, anxiety, adhd, autis\w+, dyslexi\w+, \w+phobi[ac], insomnia, eczema, vertigo, ibs, cancer, hypertension,
    blood pressure, cholesterol, pacemaker, wheelchair, mobility, medication, pregnant, breastfeeding, deaf,
    hard of hearing, (?:colou?r.?)?blind, (?:sea|car|air|motion ?)sick\w*, (?:bad|weak) (?:back|knees?|heart),
    (?:heart|medical|health|skin|lung) condition,
    (?:back|knee|joint|neck|hip|shoulder|heart|kidney|sensory|digestive) (?:pain|problems|issues)
""")
DIET = either(r"vegan, vegetarian, pesc[ae]tarian, kosher, halal, keto, teetotal\w*, sober, (?:gluten|dairy)[ -]free")
KIN = either("""
    wife, husband, partner, spouse, girlfriend, boyfriend, sons?, daughters?, kids?, child, children, baby, twins,
    mother, mom, mum, father, dad, parents?, sisters?, brothers?, dogs?, cats?, puppy, kitten, pets?, boss, manager,
    doctor
""")
JOB = either("""
    nurse, doctor, teacher, engineer, developer, programmer, lawyer, accountant, designer, manager, scientist, analyst,
    dentist, architect, chef, pharmacist, professor, journalist, electrician, plumber, consultant, pilot, librarian,
    mechanic, surgeon
""")
ATTRIBUTE = either("""
    (?:first |last |full |sur|nick|user ?)?name, age, birthday, date of birth, (?:home |e-?mail )?address, e-?mail,
    (?:phone |mobile )?number, home(?: ?town| city| airport)?, job(?: title)?, occupation, profession, employer,
    pronouns, (?:native|first) language, nationality, blood type, height, weight, (?:shoe|dress|shirt) size, major, diet
""")
# These show that a sentence is about its speaker.
FIRST_PERSON = (
    r"\b(?:i|im|ive|my|me|mine|we|us|our|yo|mis?|soy|tengo|je|j|mon|ma|mes|ich|mein\w*|mir|wir|io|mi[ao]|sono|ho|eu|meu"
    r"|minha|ik|mijn|saya|aku|я|меня|мо[йяи])\b|[我私僕]|저는|나는|제가|내가"
)
# These lean on something that was said before.
REFERS_BACK = r"\b(?:it|its|them|they|their|he|him|his|she|her)\b"
# People "move to" and "live in" these without changing their address.
SOFTWARE = either(r"""
    linux, windows, mac, macos, ios, android, iphone, ubuntu, debian, python, rust, typescript, javascript, kotlin,
    react, vue, django, postgres\w*, \w*sql\w*, \w+db, \w+js, redis, aws, azure, gcp, docker, kubernetes, git\w{0,3},
    vs ?code, (?:neo)?vim, emacs, excel, slack, notion, jira, figma, gmail, outlook, chrome, firefox, \w+ \d+\.\d+
""")
# Objects that point back into the conversation, and so mean nothing later.
POINTER = either(r"""
    it(?! when| (?:\w+ )?\w+ (?:to|when)\b), that, this, these, those, them, their, you, your, him, her, us, either,
    both, how, what, where, so, too, any of th\w+, the (?:sound|idea|look)s?(?: of (?:it|that|this|them)|$),
    the way you, the (?:first|second|third|last|other|latter|former|same), the \w+ (?:one|option|version)
""")
