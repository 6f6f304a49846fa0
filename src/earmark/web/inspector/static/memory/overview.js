// Every page at a glance, and a search of all facts.

import { call, newestOnly } from "../api.js";
import { button, counted, dotted, h, number, searchBox, stored, sync, write } from "../dom.js";
import { address, kept, pageAddress, project, session } from "../place.js";
import { welcome } from "../welcome.js";
import { headline } from "./amounts.js";
import { addFact } from "./editing.js";
import { icon, shortDay } from "./formats.js";
import { listing } from "./listing.js";

const STEP = 24;

function card({ id, name, kind, count, first, series }) {
  const line = ({ text, kind, date }) =>
    h(`li.${kind}`, kind === "event" && date && h("b", shortDay(date)), stored(text, "span"));
  const more = count > first.length && h("p.quiet.small", `and ${number(count - first.length)} more`);
  return h(
    "li",
    { "data-id": id },
    h(
      "a",
      { href: pageAddress(id) },
      h("h2.row", icon(kind), stored(name, "span.name"), h("span.count", number(count))),
      series.length > 0 ? series.slice(0, 2).map(headline) : [h("ul.preview", first.map(line)), more],
      count === 0 && h("p.quiet", kind === "item" ? "Nothing is left on this list." : "All of it has ended."),
    ),
  );
}

function elsewhere() {
  const others = session.projects.filter((name) => name !== project());
  const link = (name) => h("a", { href: address("#memory", { project: name }) }, h("bdi", name));
  return (
    others.length > 0 && h("p.quiet.elsewhere", "Projects have memory of their own: ", dotted(...others.map(link)))
  );
}

export function overview(memory) {
  const load = newestOnly();
  const search = searchBox("memory.search", "Search pages and facts", draw);
  const found = listing(memory, { name: "found", query: () => search.value });
  const [summary, cards] = [h("span.quiet"), h("ul.page-cards")];
  const waiting = h("a", { href: address("#learning") });
  const nothing = welcome(
    "Nothing is remembered yet",
    "Say where you live, what is on your list or what you spent, and it appears here.",
  );
  const more = button("Show more", async () => {
    const before = cards.children.length;
    kept.set("memory.cards", before + STEP);
    await draw();
    cards.children[before]?.firstChild.focus();
  });

  async function draw() {
    const query = search.value.trim();
    const [{ pages, facts, total, cards: shown }, learning] = await Promise.all([
      load("inspector/pages", { body: { query }, limit: kept.get("memory.cards", STEP) }),
      call("learning"),
      query && found.draw(),
    ]);
    const current = pages.filter((each) => each.count > 0).length;
    write(summary, facts ? `${counted(facts, "fact")} on ${counted(current, "page")}` : "");
    write(waiting, `${counted(learning.waiting, "message")} not read yet`);
    sync(cards, shown, card);
    waiting.hidden = !learning.waiting;
    more.hidden = shown.length >= total;
    found.element.hidden = !query;
    nothing.hidden = !(search.hidden = pages.length === 0);
  }

  const add = button("Add", () => addFact(memory), { class: "primary", "aria-label": "Add a fact" });
  const header = h(
    "header.row.spread",
    h("div", h("h1", { tabindex: -1 }, "Memory"), h("p.row.standing", summary, waiting)),
    add,
  );
  const element = h("div.sheet.wide", header, search, cards, more, found.element, nothing, elsewhere());
  return { element, draw, isBusy: () => load.busy || found.isBusy(), clear: () => (search.value = "") };
}
