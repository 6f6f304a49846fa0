// One thread: its chart, its transcript, and a panel with one turn's receipt or with what the thread holds now.

import { call, download, newestOnly } from "../api.js";
import { chart } from "./chart.js";
import { button, counted, day, dotted, fill, h, refill, same, stored } from "../dom.js";
import { amend, spansOf } from "../place.js";
import { matches } from "./matches.js";
import { heldNow, receipt } from "./receipt.js";
import { transcript } from "./transcript.js";

export const SCOPES = { thread: "Incognito", window: "Window only" };
export const titleOf = (thread) => thread.name || thread.title || thread.id;

/** A turn may be undone between two calls. The next refresh then shows the thread without it. */
function unlessUndone(error) {
  if (error.status !== 404) throw error;
}

/** `query` gives what is in the search box. */
export function threadView(thread, query) {
  const loadTurn = newestOnly();
  const turnAt = (position) => thread.turns.findIndex(([start]) => start === position);
  const heading = h("h1", { tabindex: -1 });
  const about = h("p.quiet.small");
  const plot = h("div.plot");
  const panel = h("div.panel", { tabindex: -1 });
  const tabs = {
    turn: button("Why this reply", () => pick(selected, { request: round })),
    held: button("Task, pins, summary", () => (showHeld(), note({ tab: "held" }))),
  };
  const tabBar = h("div.tabs", tabs.turn, tabs.held);
  const aside = h("aside", { "aria-label": "What the model saw", onkeydown }, plot, tabBar, panel);
  const messages = transcript(thread.id, {
    turnAt,
    imported: thread.imported,
    onexplain: explain,
    onpage: (at) => note({ at }),
  });
  const finder = matches(thread.id, query, messages);
  let bars;
  let selected = thread.turns.length - 1;
  let round = null; // Which of the selected turn's requests is shown, or null for its last.
  let following = true; // The panel moves on to each new turn, until the reader chooses one.
  let shown = {}; // The panel's tab, and the data that it was drawn from.

  function onkeydown(event) {
    if (event.key === "Escape") messages.focus();
  }

  function note(values) {
    if (element.isConnected)
      amend({ thread: thread.id, turn: following ? null : selected + 1, request: round, ...values });
  }

  function show(tab, data, draw) {
    const again = shown.tab === tab && shown.selected === selected;
    if (again && same(shown.data, data)) return;
    shown = { tab, data, selected };
    for (const [name, each] of Object.entries(tabs)) each.ariaPressed = name === tab;
    (again ? refill : fill)(panel, draw());
  }

  function showHeld() {
    loadTurn.cancel();
    show("held", thread.held, () => heldNow(thread));
  }

  function showNoReceipt() {
    const why = "It was added from outside a turn, or its turn got no reply. Choose a turn from the chart.";
    show("none", null, () => [h("h2", "This message has no receipt"), h("p.quiet", why)]);
  }

  async function showTurn(index, { scroll = false } = {}) {
    const [position] = thread.turns[(selected = index)];
    bars.select(index);
    const [turn] = await Promise.all([
      loadTurn("inspector/turn", { thread_id: thread.id, position, request: round }),
      scroll && messages.open({ position }),
    ]);
    const onlocate = async () => messages.reveal(await messages.open({ position: turn.reply.position }));
    const onrequest = (request) => pick(index, { request }).then(() => panel.querySelector("select")?.focus());
    show("turn", turn, () => receipt(turn, index, thread.parts, { onlocate, onrequest }));
    messages.highlight(position, turn.reply.position);
  }

  function pick(index, { request = null, scroll } = {}) {
    [selected, round, following] = [index, request, false];
    note();
    return showTurn(index, { scroll });
  }

  async function explain(index, request) {
    await pick(index, { request });
    panel.focus({ preventScroll: true });
    tabBar.scrollIntoView({ block: "start" });
  }

  function draw() {
    const turns = thread.turns.length;
    fill(heading, stored(titleOf(thread), "div.title"));
    fill(
      about,
      dotted(
        counted(thread.messages, "message"),
        turns > 0 && counted(turns, "turn"),
        `begun ${day(thread.created)}`,
        SCOPES[thread.scope],
        thread.imported && "imported",
        thread.project && stored(`Project: ${thread.project}`, "span"),
      ),
    );
    bars = turns > 0 && chart(thread, (index) => pick(index, { scroll: true }));
    refill(plot, bars ? bars.element : h("p.quiet", "No turn has finished in this thread, so it has no receipts yet."));
    if (bars) bars.select(selected);
    tabBar.hidden = !bars;
  }

  /** The address may name a message, a turn (from 1) and its request, a position in the transcript, and a tab. */
  async function open(address) {
    const message_id = address.get("message");
    const whole = (name) => (/^\d{1,9}$/.test(address.get(name)) ? Number(address.get(name)) : null);
    const turn = whole("turn");
    const chosen = thread.turns[turn - 1]?.[0];
    const message = await messages.open({ message_id, position: whole("at") ?? chosen });
    const linked = message_id ? turnAt(message.turn) : -1;
    following = chosen === undefined && linked < 0;
    if (!following) [selected, round] = linked < 0 ? [turn - 1, whole("request")] : [linked, message.request];
    if (!bars || address.get("tab") === "held") showHeld();
    else if (message_id && linked < 0) showNoReceipt();
    else await showTurn(selected);
    await finder.find();
    if (message_id) await messages.reveal(message, spansOf(address.get("marks")));
    else if (address.has("thread")) heading.focus();
  }

  async function refresh() {
    const now = await call("inspector/thread", { thread_id: thread.id });
    if (loadTurn.busy) return;
    if (!same(now, thread)) {
      const first = !bars;
      thread = now;
      if (panel.contains(document.activeElement) || aside.scrollTop > 0) following = false; // It is being read.
      if (following || selected >= thread.turns.length) selected = thread.turns.length - 1;
      draw();
      if (first) shown.tab = "turn";
    }
    await Promise.all([messages.refresh(), finder.refresh()]);
    if (loadTurn.busy) return;
    if (!bars || shown.tab === "held") showHeld();
    else if (shown.tab === "turn") await showTurn(selected).catch(unlessUndone);
  }

  const save = () => download({ thread_id: thread.id, project: "" }, thread.file_name);
  const element = h(
    "div.thread",
    h(
      "header",
      h("div", heading, about),
      h("div.row", messages.pager, button("Export", save, { "aria-label": "Export this thread" })),
    ),
    h("section.transcript", finder.element, messages.element),
    aside,
  );
  draw();
  return { element, open, refresh };
}
