"""The texts by which facts and pages are found."""

from typing import NamedTuple

from earmark.facts.records import Facts, Record


class FactTexts(NamedTuple):
    records: list[Record]
    texts: tuple[str, ...]
    entries: list[Record]  # The amounts, which are not among `records`.
    entry_texts: tuple[str, ...]
    names: tuple[str, ...]  # The key of each page that a model or a person made.


def texts_of(facts: Facts) -> FactTexts:
    def work_out() -> FactTexts:
        records = [each for each in facts.visible if each.fact.kind != "amount"]
        entries = [each for each in facts.visible if each.fact.kind == "amount"]
        names = tuple(key for key, on_page in facts.pages.items() if any(each.is_filed for each in on_page))
        texts, entry_texts = (tuple(each.search_text for each in group) for group in (records, entries))
        return FactTexts(records, texts, entries, entry_texts, names)

    return facts.memo("texts", work_out)
