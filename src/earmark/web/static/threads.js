// The list of threads, and the open thread beside it.

import { download, newestOnly } from "./api.js";
import { chart } from "./chart.js";
import { button, counted, day, dotted, empty, fill, h, stored, threadAddress } from "./dom.js";
import { heldNow, receipt } from "./receipt.js";
import { transcript } from "./transcript.js";

const SCOPES = { thread: "Incognito", window: "Window only" };
const titleOf = (thread) => thread.name || thread.title || thread.id;
const lists = new WeakMap(); // By root, so that the search survives opening a thread.
const loadThread = newestOnly();

export async function showThreads(root, address) {
  if (!lists.has(root)) lists.set(root, threadList());
  const list = lists.get(root);
  const newest = await list.newest;
  if (!newest) return fill(root, welcome());
  if (!root.contains(list.element)) fill(root, list.element, h("div"));
  root.className = address.has("thread") ? "workspace chosen" : "workspace";
  const id = address.get("thread") ?? newest.id;
  list.mark(id);
  try {
    const view = threadView(await loadThread("thread", { thread_id: id }));
    root.lastChild.replaceWith(view.element);
    await view.open(address.get("message"), address.has("thread"));
  } catch (error) {
    if (error.name !== "AbortError") root.lastChild.replaceWith(empty("This is not here", h("p", error.message)));
  }
}

function welcome() {
  const step = (command, what) => h("li", h("code", command), h("span.quiet", what));
  return empty(
    "No conversations yet",
    h("p", "Once you have talked, this page shows what the model saw on each turn, and what it learned about you."),
    h("ul.steps", step("earmark chat", "Start a conversation"), step("earmark import FILE", "Bring in an old one")),
    h(
      "p.quiet",
      "Expected something here? Start ",
      h("code", "earmark ui"),
      " with the same ",
      h("code", "--db"),
      " and ",
      h("code", "--user"),
      " as your agent.",
    ),
  );
}

function threadList() {
  const load = newestOnly();
  const search = h("input", {
    type: "search",
    placeholder: "Search threads",
    "aria-label": "Search threads",
    maxlength: 200,
    oninput: () => find(0),
  });
  const count = h("p.quiet.small", { role: "status" });
  const items = h("ul.thread-items");
  const more = button("Show more", () => find(items.children.length), { hidden: true });
  let current;

  function mark(id) {
    current = id;
    for (const link of items.querySelectorAll("a")) link.ariaCurrent = link.dataset.id === id ? "true" : null;
  }

  function item(thread) {
    const href = threadAddress(thread.match ?? { thread_id: thread.id });
    return h(
      "li",
      h(
        "a",
        { href, "data-id": thread.id },
        stored(titleOf(thread), "div.title"),
        h("div.quiet.small", dotted(day(thread.updated), counted(thread.messages, "message"), SCOPES[thread.scope])),
        thread.match && stored(thread.match.text, "div.match.small"),
      ),
    );
  }

  async function find(offset) {
    const { total, threads } = await load("threads", { query: search.value, offset });
    const added = threads.map(item);
    fill(items, offset > 0 && [...items.children], added);
    fill(count, total ? counted(total, "thread") : "No thread matches. Messages are searched by whole words.");
    more.hidden = items.children.length >= total;
    if (offset) added[0]?.firstChild.focus();
    mark(current);
    return threads[0];
  }

  return {
    element: h("nav.thread-list", { "aria-label": "Threads" }, search, count, items, more),
    mark,
    newest: find(0),
  };
}

function threadView(thread) {
  const loadTurn = newestOnly();
  const turnAt = (position) => thread.turns.findLastIndex(([start]) => start <= position);
  const panel = h("div.panel", { tabindex: -1 });
  const tabs = {
    turn: button("Why this reply", () => choose(selected)),
    held: button("Task, pins, summary", () => show("held", heldNow(thread))),
  };
  const bars = thread.turns.length > 0 && chart(thread, (index) => choose(index, { follow: true }));
  const messages = transcript(thread, turnAt, async (index) => {
    await choose(index);
    panel.focus();
  });
  let selected = thread.turns.length - 1;

  function show(tab, content) {
    for (const [name, each] of Object.entries(tabs)) each.ariaPressed = name === tab;
    fill(panel, content).scrollTop = 0;
  }

  async function choose(index, { follow = false } = {}) {
    const [position] = thread.turns[(selected = index)];
    bars.select(index);
    const [turn] = await Promise.all([
      loadTurn("turn", { thread_id: thread.id, position }),
      follow && messages.open({ position }),
    ]);
    const locate = async () => messages.reveal(await messages.open({ position: turn.reply.position })).focus();
    show("turn", receipt(turn, index, thread.parts, locate));
    messages.highlight(position, turn.reply.position);
  }

  const heading = h("h1", { tabindex: -1 }, stored(titleOf(thread), "div.title"));
  const about = dotted(
    counted(thread.messages, "message"),
    bars && counted(thread.turns.length, "turn"),
    `begun ${day(thread.created)}`,
    SCOPES[thread.scope],
  );
  const element = h(
    "div.thread",
    h(
      "header",
      h("div", heading, h("p.quiet.small", about)),
      button("Export", () => download(thread.id), { "aria-label": "Export this thread" }),
    ),
    bars ? bars.element : h("p.no-chart.quiet", "No turn has run in this thread, so it has no receipts yet."),
    h("aside", { "aria-label": "What the model saw" }, bars && h("div.tabs", tabs.turn, tabs.held), panel),
    messages.element,
  );

  async function open(message_id, focus) {
    const position = await messages.open({ message_id });
    if (focus) (message_id ? messages.reveal(position) : heading).focus();
    if (turnAt(position) < 0) show("held", heldNow(thread));
    else await choose(turnAt(position));
  }

  return { element, open };
}
