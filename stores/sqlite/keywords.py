"""The keyword index, in FTS5. It is given tokens that are already hashed, and keeps no copy of them."""

from collections.abc import Iterable, Sequence

from earmark.stores.backend import Document, Sql


class Fts5:
    def add(self, sql: Sql, documents: Iterable[Document]) -> None:
        sql.many("INSERT INTO keywords (rowid, tokens) VALUES (?, ?)", _joined(documents))

    def remove(self, sql: Sql, documents: Iterable[Document]) -> None:
        sql.many("INSERT INTO keywords (keywords, rowid, tokens) VALUES ('delete', ?, ?)", _joined(documents))

    def matching(self, tokens: Sequence[str]) -> tuple[str, str, str]:
        source = "keywords CROSS JOIN passages p ON p.id = keywords.rowid WHERE keywords MATCH ?"
        return source, "keywords.rowid DESC", " ".join(tokens)

    def merge(self, sql: Sql) -> None:
        """A deletion only adds a marker. Merging every segment drops the entry and its marker."""
        sql.run("INSERT INTO keywords (keywords) VALUES ('optimize')")


def _joined(documents: Iterable[Document]) -> Iterable[tuple[int, str]]:
    return ((id_, " ".join(tokens)) for id_, tokens in documents)
