"""Words that do not tell what a text is about."""

from functools import cache

from earmark.text.terms import content_terms

# Words of asking and of small talk, which say nothing about the subject.
_CHATTER = """
actually ago ahead already alright anything anyway appreciate ask awesome back best bye chat cheers continue
conversation cool curious discuss earlier else evening everything exactly excellent explain fascinating find fine forget
forgot get give go going good goodbye got great haha hear hello help helpful hey hi hmm hoping interesting keep know
last later let like lol look lot make many maybe mention morning much need new next nice night oh ok okay one perfect
please previously question quick really recall recommend remember remind right said say see sense show something sorry
sounds still suggest sure talk tell thank thanks thing think time today told try use want way welcome well whats wonder
wow yeah yep yes yesterday 什么 是 的 了 吗 呢 我 你 多少 哪里 谢谢 你好 我的 是什么 是多少
"""
# The commonest words of some other languages, but for those that are English words too.
FOREIGN = """
el las los un una uno es que qué del y en por para mi mis tu su se lo cómo cuál cuándo dónde quién muy fue sobre de
le les une des du et est je mon mes qui quel quelle où sur avec pas ce il au
der das ein eine einen ist und ich mein meine wie wo wer wann nicht für über zu auf von
um uma é não meu minha qual onde em da che di è non mio sono het een ik mijn niet
и в на не я с о что как мой моя моё где это у
"""


@cache
def chatter() -> frozenset[str]:
    """The terms that do not tell what a text is about. The others are its telling terms."""
    return frozenset(content_terms(_CHATTER + FOREIGN))
