// Forgetting a text everywhere. It can be confirmed only after a preview of that very text.

import { call, newestOnly } from "./api.js";
import { button, dialog, fill, form, h, number, stored } from "./dom.js";

const placeName = (place) => place.replaceAll("_", " ");
const tally = (counts) =>
  h(
    "ul.row.tally",
    Object.entries(counts).map(([place, count]) => h("li.mark", `${placeName(place)}: ${number(count)}`)),
  );

export function forget(initial, onforgotten) {
  const load = newestOnly();
  dialog("Forget a text", (close, trying) => {
    const outcome = h("div.outcome", { role: "status" });
    const cancel = button("Cancel", close);
    const text = h("input", {
      required: true,
      value: initial,
      dir: "auto",
      "aria-label": "Text to forget",
      oninput: reset,
    });
    const confirm = button("Forget for good", trying(apply), { class: "danger", disabled: true });
    const ask = form(trying(preview), text, h("button", "Preview"));

    function reset() {
      confirm.disabled = true;
      fill(outcome);
    }

    async function preview() {
      const asked = text.value;
      reset();
      const { counts, matches } = await load("forget", { text: asked, dry_run: true });
      if (asked !== text.value) return;
      confirm.disabled = Object.keys(counts).length === 0;
      fill(
        outcome,
        confirm.disabled
          ? h("p", "Nothing holds this text.")
          : [
              h("h3", "It would be removed from"),
              tally(counts),
              h(
                "dl.matches",
                { tabindex: 0, "aria-label": "The first matches" },
                matches.map(([place, match]) => [h("dt", placeName(place)), h("dd", stored(match))]),
              ),
            ],
      );
    }

    async function apply() {
      confirm.disabled = true;
      const { counts, remaining } = await call("forget", { text: text.value, dry_run: false });
      ask.remove();
      confirm.remove();
      fill(
        outcome,
        h("h3", "Removed from"),
        tally(counts),
        remaining && h("p.problem", `Not yet wiped from the disk: ${remaining}`),
      );
      fill(cancel, "Done").focus();
      await onforgotten();
    }

    if (initial) trying(preview)();
    return [
      h(
        "p.quiet",
        "The text is removed, in any letter case, from every message, fact, preference, summary and checkpoint." +
          " This cannot be undone, and does not reach exported files.",
      ),
      ask,
      outcome,
      h("div.row.buttons", cancel, confirm),
    ];
  });
}
