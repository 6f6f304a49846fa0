"""Hard cases for a learner, from cases.toml. Each thread is read in a call of its own, as in live use."""

import re
import tempfile
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from roles import in_parallel, model_for, parser_for

from earmark import Memory

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def problems(case: dict, model) -> list[str]:
    now = [START]
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "case.db"), embeddings=None, learner=model, clock=lambda: now[0]) as memory,
    ):
        user = memory.user("person")
        for number, thread in enumerate(case["threads"]):
            said = [{"role": "user"} | (each if isinstance(each, dict) else {"content": each}) for each in thread]
            user.add_messages(str(number), said, learn=True)
            memory.flush()
            now[0] += timedelta(hours=1)
        now[0] += timedelta(days=case.get("days_later", 0))
        facts = [f"{each.kind}: {each.text} {each.date or ''} {each.unit or ''}" for each in user.facts()]
        ended = [f"{each.ended}: {each.text}" for each in user.history() if getattr(each, "ended", None)]
        totals = {total for page in user.pages() for total in user.totals(page.name).values()}
        refused = [(each.text, each.reason) for each in user.learning().refused]

    def has(pattern: str, lines: list[str]) -> bool:
        return any(re.search(pattern, line, re.IGNORECASE) for line in lines)

    found = [f"lacks {each!r}" for each in case.get("holds", ()) if not has(each, facts)]
    found += [f"has {each!r}" for each in case.get("not", ()) if has(each, facts)]
    found += [f"did not end {each!r}" for each in case.get("ended", ()) if not has(each, ended)]
    found += [f"totals {totals}"] if "totals" in case and {*map(float, totals)} != {*case["totals"]} else []
    return found and [*found, f"facts: {facts}", f"refused: {refused}"]


def main() -> None:
    args = parser_for(__doc__, "learner").parse_args()
    cases, model = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")), model_for("learner", args)
    results = dict(zip(cases, in_parallel(lambda case: problems(case, model), cases.values()), strict=True))
    print(*(f"{name}: {'; '.join(found)}\n" for name, found in results.items() if found), sep="", end="")
    print(f"{sum(not found for found in results.values())} of {len(cases)} cases are right")


if __name__ == "__main__":
    main()
