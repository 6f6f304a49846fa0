// The Memory section: the list of pages, and beside it the page or view that is open.

import { download, newestOnly } from "../api.js";
import { button, fill, h, notify, number, stored, sync } from "../dom.js";
import { address, keepScroll, pageAddress } from "../place.js";
import { forget } from "./forget.js";
import { icon } from "./formats.js";
import { overview } from "./overview.js";
import { allFacts, onePage } from "./page.js";
import { preferences } from "./preferences.js";
import { tasks } from "./tasks.js";

// Each takes the `memory` below, and returns an `element` and a function that draws it afresh.
const VIEWS = new Map([
  [null, ["Overview", overview]],
  ["facts", ["All facts", allFacts]],
  ["preferences", ["Preferences", preferences]],
  ["tasks", ["Tasks", tasks]],
]);
const LISTED = 200; // Of the pages used last. The overview finds the others.
const sides = new WeakMap(); // By root, so that the list stays as it is when a page is opened.

export async function showMemory(root, parameters) {
  const isNew = !sides.has(root);
  if (isNew) sides.set(root, side());
  const list = sides.get(root);
  const [page, name] = [parameters.get("page"), VIEWS.has(parameters.get("view")) ? parameters.get("view") : null];
  const refresh = () => list.draw().then(view.draw); // In turn, or the server would work the pages out twice.
  const memory = {
    pageNames: list.names,
    /** Show the outcome of a change, and tell the user. */
    async changed(message) {
      await refresh().catch((error) => error.name === "AbortError" || Promise.reject(error));
      keepFocus();
      if (message) notify(message);
    },
    forget(texts = [], whole = "") {
      function onforgotten(message) {
        view.clear?.();
        return memory.changed(message);
      }
      forget(texts, whole, onforgotten).addEventListener("close", keepFocus);
    },
  };
  const view = page ? onePage(memory, page) : VIEWS.get(name)[1](memory);
  const content = h("div.content", view.element);
  const focusHeading = () => content.querySelector("h1")?.focus({ preventScroll: true });

  /** The control that had the focus may have gone with its fact. */
  function keepFocus() {
    const isHeld = root.contains(document.activeElement) && document.activeElement.checkVisibility();
    if (!isHeld && !document.querySelector("dialog")) focusHeading();
  }

  list.open(memory, page ?? name ?? "");
  await (isNew ? refresh() : view.draw());
  if (!list.isOpen(memory)) return;
  root.className = "memory";
  if (root.contains(list.element)) root.lastChild.replaceWith(content);
  else fill(root, list.element, content);
  keepScroll(`memory.scroll.${page ?? name}`, content);
  if (!isNew) focusHeading();
  return () => view.isBusy?.() || refresh();
}

function side() {
  const load = newestOnly();
  const pages = h("ul.pages");
  const heading = h("h3", "Pages");
  let [memory, current, every] = [undefined, undefined, []];

  const link = (id, href, ...children) => h("li", { "data-id": id }, h("a", { href }, children));
  const views = [...VIEWS].map(([view, [label]]) => link(view ?? "", address("#memory", { view }), label));
  const item = ({ id, name, count, kind }) =>
    link(id, pageAddress(id), icon(kind), stored(name, "span.name"), h("span.count", number(count)));

  function mark() {
    for (const each of element.querySelectorAll("li"))
      each.firstChild.ariaCurrent = each.dataset.id === current ? "page" : null;
  }

  async function draw() {
    every = (await load("inspector/pages", { body: {}, limit: 0 })).pages;
    const shown = every.slice(0, LISTED).filter((each) => each.count > 0 || each.id === current);
    sync(
      pages,
      shown.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
      item,
    );
    heading.hidden = shown.length === 0;
    mark();
  }

  const element = h(
    "nav.side",
    { "aria-label": "Memory" },
    h("ul.views", views),
    h(
      "div.row.tools",
      button("Forget…", () => memory.forget()),
      button("Export all", () => download({}, "earmark-memory.json")),
    ),
    heading,
    h("a.skip", { href: "#main" }, "Skip the list of pages"),
    pages,
  );
  return {
    element,
    draw,
    names: () => every.map((each) => each.name),
    open: (...opened) => (([memory, current] = opened), mark()),
    isOpen: (other) => other === memory,
  };
}
