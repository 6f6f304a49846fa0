// The list of threads, and the open thread beside it.

import { newestOnly } from "../api.js";
import { button, counted, day, dotted, empty, fill, h, marked, searchBox, stored, sync, write } from "../dom.js";
import { keepScroll, kept, parameters, project, threadAddress } from "../place.js";
import { welcome } from "../welcome.js";
import { SCOPES, threadView, titleOf } from "./thread.js";

const PAGE = 100;
const lists = new WeakMap(); // By root, so that the list stays as it is when a thread is opened.
const loadThread = newestOnly();

export async function showThreads(root, address) {
  if (!lists.has(root)) lists.set(root, threadList());
  const list = lists.get(root);
  await list.loaded;
  const id = address.get("thread") ?? list.first();
  if (!id && !list.query()) {
    root.className = "";
    fill(
      root,
      welcome("No conversations yet", "Once you have talked, this page shows what the model saw on each turn."),
    );
    return untilAThreadBegins(root, list);
  }
  root.className = address.has("thread") ? "workspace chosen" : "workspace";
  if (!root.contains(list.element)) fill(root, list.element, h("div"));
  keepScroll("threads.scroll", list.element);
  list.mark(id);
  if (address.has("message")) list.element.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  let view;

  function missing(error) {
    if (error.status !== 404) throw error;
    view = undefined;
    root.lastChild.replaceWith(empty("This is not here", h("p", "The thread or message may have been deleted.")));
  }

  async function open() {
    view = threadView(await loadThread("inspector/thread", { thread_id: id }), list.query);
    root.lastChild.replaceWith(view.element);
    await view.open(address);
  }

  if (id) await open().catch(missing);
  return () =>
    Promise.all([list.refresh(), view?.refresh().catch((error) => view?.element.isConnected && missing(error))]);
}

function untilAThreadBegins(root, list) {
  let refresh;
  return async () => {
    if (refresh) return refresh();
    await list.refresh();
    if (list.first() && root.isConnected) refresh = await showThreads(root, parameters());
  };
}

function threadList() {
  const load = newestOnly();
  const search = searchBox("threads.search", "Search threads", () => find(PAGE));
  const count = h("p.quiet.small", { role: "status" });
  const items = h("ul.thread-items");
  const more = button("Show more", extend, { hidden: true });
  let [current, limit] = [undefined, PAGE];

  function mark(id) {
    current = id;
    for (const link of items.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "true" : null;
  }

  function item({ match, ...thread }) {
    return h(
      "li",
      { "data-id": thread.id },
      h(
        "a",
        { href: threadAddress(match ?? { thread_id: thread.id }), "data-id": thread.id },
        stored(titleOf(thread), "div.title"),
        h(
          "div.quiet.small",
          dotted(day(thread.updated), counted(thread.messages, "message"), thread.imported && "imported"),
        ),
        thread.project && !project() && stored(`Project: ${thread.project}`, "div.quiet.small"),
        SCOPES[thread.scope] && h("div.quiet.small", SCOPES[thread.scope]),
        match && marked(match.snippet.text, match.snippet.marks, "div.match.small"),
        match?.of > 1 && h("div.quiet.small", counted(match.of, "match", "matches")),
      ),
    );
  }

  async function find(length) {
    kept.set("threads.length", (limit = length));
    const { total, threads } = await load("inspector/threads", { body: { query: search.value }, limit });
    sync(items, threads, item);
    const said = total ? counted(total, "thread") : "No thread matches. Messages are searched by whole words.";
    write(count, said);
    more.hidden = threads.length >= total;
    mark(current);
  }

  async function extend() {
    const before = items.children.length;
    await find(before + PAGE);
    items.children[before]?.firstChild.focus();
  }

  const skip = h("a.skip", { href: "#main" }, "Skip the list of threads");
  return {
    element: h("nav.thread-list", { "aria-label": "Threads" }, search, count, skip, items, more),
    loaded: find(kept.get("threads.length", PAGE)),
    refresh: () => load.busy || find(limit),
    first: () => items.querySelector("a")?.dataset.id,
    query: () => search.value,
    mark,
  };
}
