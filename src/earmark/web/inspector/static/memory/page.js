// One page, or all facts together.

import { button, fill, h, searchBox, stored, sync, write } from "../dom.js";
import { address } from "../place.js";
import { series } from "./amounts.js";
import { addFact, renamePage } from "./editing.js";
import { icon } from "./formats.js";
import { listing } from "./listing.js";

export function allFacts(memory) {
  const filter = searchBox("memory.filter", "Filter", () => list.restart());
  const list = listing(memory, { name: "facts", query: () => filter.value, filter, order: "newest" });
  const add = button("Add", () => addFact(memory), { class: "primary", "aria-label": "Add a fact" });
  const element = h("div.sheet", h("header.row.spread", h("h1", { tabindex: -1 }, "All facts"), add), list.element);
  return { element, draw: list.draw, isBusy: list.isBusy, clear: () => (filter.value = "") };
}

export function onePage(memory, id) {
  const filter = searchBox(`memory.filter.${id}`, "Filter", () => list.restart());
  const list = listing(memory, { name: id, page: id, query: () => filter.value, filter, onload });
  const [sign, name, sums] = [h("span.row"), stored("", "span"), h("div.sums")];
  const actions = h(
    "div.row",
    button("Rename or merge", () => renamePage(memory, page)),
    button("Add", () => addFact(memory, page), { class: "primary", "aria-label": "Add to this page" }),
  );
  const gone = h(
    "p.hint.quiet",
    "Its facts were moved or removed. ",
    h("a", { href: address("#memory") }, "See all pages"),
  );
  let page;

  function onload(answer) {
    ({ page } = answer);
    fill(sign, page && icon(page.kind));
    write(name, page?.name ?? "This page is not here");
    sync(sums, page?.series ?? [], (each) => series(each, answer.today));
    gone.hidden = !(actions.hidden = list.element.hidden = !page);
  }

  const header = h("header.row.spread", h("h1.row", { tabindex: -1 }, sign, name), actions);
  const element = h("div.sheet", header, sums, list.element, gone);
  return { element, draw: list.draw, isBusy: list.isBusy, clear: () => (filter.value = "") };
}
