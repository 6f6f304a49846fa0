// A box to try a recall query.

import { newestOnly, withTitles } from "./api.js";
import { counted, dotted, fill, form, h, messageLink, moment, stored, sync, write } from "./dom.js";
import { kept } from "./place.js";
import { speaker } from "./threads/transcript.js";

function link(excerpt) {
  const spans = excerpt.role === "fact" ? [] : [[excerpt.start, excerpt.start + [...excerpt.text].length]];
  return messageLink({ ...excerpt, spans }, excerpt.thread);
}

export async function showRecall(root) {
  const load = newestOnly();
  let asked = kept.get("recall.query", "");
  const query = h("input", {
    type: "search",
    autocomplete: "off",
    required: true,
    maxlength: 2000,
    value: asked,
    "aria-label": "Recall query",
    placeholder: "Where did I say I was staying?",
  });
  const status = h("p.quiet", { role: "status" });
  const results = h("ol.cards");

  const card = (excerpt) =>
    h(
      "li",
      stored(excerpt.text),
      h(
        "div.row.spread",
        h("p.quiet.small", dotted(speaker(excerpt), moment(excerpt.time), excerpt.thread && link(excerpt))),
        excerpt.outdated && h("span.mark.warning", "Outdated: changed since"),
      ),
    );

  async function draw() {
    const found = (await load("recall", { body: { query: asked } }, withTitles)).data;
    const said = found.length ? `${counted(found.length, "excerpt")}, best first` : "Nothing found. Try other words.";
    write(status, said);
    sync(results, found, card);
  }

  async function search() {
    kept.set("recall.query", (asked = query.value));
    fill(status, "Searching…");
    await draw().catch((error) => {
      if (!load.busy) fill(status);
      throw error;
    });
  }

  fill(
    root,
    h(
      "div.sheet",
      h("h1", { tabindex: -1 }, "Recall"),
      h("p.quiet", "Search past conversations as the agent’s recall tool does. Incognito threads are left out."),
      form(search, query, h("button.primary", "Recall")),
      status,
      results,
    ),
  );
  query.focus();
  if (asked) await search();
  return () => asked && !load.busy && draw();
}
