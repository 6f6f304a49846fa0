"""The keyword index, in a GIN index of tsvectors. The tokens are already hashed, so no parser or dictionary runs."""

from collections.abc import Iterable, Sequence

from earmark.stores.backend import Document, Sql


class TsVectors:
    def add(self, sql: Sql, documents: Iterable[Document]) -> None:
        rows = ((id_, " ".join(tokens)) for id_, tokens in documents)
        sql.many("INSERT INTO keywords (id, tokens) VALUES (?, CAST(? AS tsvector))", rows)

    def remove(self, sql: Sql, documents: Iterable[Document]) -> None:
        sql.many("DELETE FROM keywords WHERE id = ?", ((id_,) for id_, _ in documents))

    def matching(self, tokens: Sequence[str]) -> tuple[str, str, str]:
        # `OFFSET 0` and `+ 0` keep the planner from walking every user's passages in order of id.
        source = (
            "keywords k CROSS JOIN LATERAL (SELECT * FROM passages WHERE id = k.id OFFSET 0) p"
            " WHERE k.tokens @@ CAST(? AS tsquery)"
        )
        return source, "k.id + 0 DESC", " & ".join(tokens)
