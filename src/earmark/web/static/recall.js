// A box to try a recall query.

import { newestOnly } from "./api.js";
import { counted, dotted, fill, form, h, messageLink, moment, stored } from "./dom.js";
import { speaker } from "./transcript.js";

const load = newestOnly();
let lastQuery = ""; // Kept here, not in the address, where the browser's history would keep it too.

export async function showRecall(root) {
  const query = h("input", {
    type: "search",
    required: true,
    maxlength: 2000,
    value: lastQuery,
    "aria-label": "Recall query",
    placeholder: "Where did I say I was staying?",
  });
  const status = h("p.quiet", { role: "status" });
  const results = h("ol.cards");

  async function search() {
    fill(status, "Searching…");
    const found = await load("recall", { query: (lastQuery = query.value) }).finally(() => fill(status));
    fill(status, found.length ? `${counted(found.length, "excerpt")}, best first` : "Nothing found. Try other words.");
    fill(
      results,
      found.map((each) =>
        h(
          "li",
          stored(each.text),
          h(
            "div.row.spread",
            h("p.quiet.small", dotted(speaker(each), moment(each.time), messageLink(each, each.thread))),
            each.outdated && h("span.mark.warning", "Outdated: changed since"),
          ),
        ),
      ),
    );
  }

  fill(
    root,
    h(
      "div.sheet",
      h("h1", "Recall"),
      h("p.quiet", "Search past conversations as the agent’s recall tool does. Incognito threads are left out."),
      form(search, query, h("button.primary", "Recall")),
      status,
      results,
    ),
  );
  query.focus();
  if (lastQuery) await search();
}
