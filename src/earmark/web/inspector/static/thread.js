// One thread: its chart, its transcript, and a panel with one turn's receipt or with what the thread holds now.

import { call, download, newestOnly } from "./api.js";
import { chart } from "./chart.js";
import { button, counted, day, dotted, fill, h, same, stored } from "./dom.js";
import { amend, spansOf } from "./place.js";
import { heldNow, receipt } from "./receipt.js";
import { transcript } from "./transcript.js";

export const SCOPES = { thread: "Incognito", window: "Window only" };
export const titleOf = (thread) => thread.name || thread.title || thread.id;

/** A turn may be undone between two calls. The next refresh then shows the thread without it. */
function unlessUndone(error) {
  if (error.status !== 404) throw error;
}

export function threadView(thread) {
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
  const aside = h("aside", { "aria-label": "What the model saw" }, tabBar, panel);
  const messages = transcript(thread.id, { turnAt, onexplain: explain, onpage: (at) => note({ at }) });
  let bars;
  let selected = thread.turns.length - 1;
  let round = null; // Which of the selected turn's requests is shown, or null for its last.
  let following = true; // The panel moves on to each new turn, until the reader chooses one.
  let shown = {}; // The panel's tab, and the data that it was drawn from.

  function note(values) {
    if (element.isConnected)
      amend({ thread: thread.id, turn: following ? null : selected + 1, request: round, ...values });
  }

  function show(tab, data, draw) {
    const again = shown.tab === tab && shown.selected === selected;
    if (again && same(shown.data, data)) return;
    shown = { tab, data, selected };
    for (const [name, each] of Object.entries(tabs)) each.ariaPressed = name === tab;
    const top = again ? panel.scrollTop : 0;
    fill(panel, draw()).scrollTop = top;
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
      loadTurn("turn", { thread_id: thread.id, position, request: round }),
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
    panel.scrollTop = 0;
    panel.focus({ preventScroll: true });
    aside.scrollIntoView({ block: "start" });
  }

  function draw() {
    const turns = thread.turns.length;
    const focused = plot.contains(document.activeElement);
    fill(heading, stored(titleOf(thread), "div.title"));
    fill(
      about,
      dotted(
        counted(thread.messages, "message"),
        turns > 0 && counted(turns, "turn"),
        `begun ${day(thread.created)}`,
        SCOPES[thread.scope],
        thread.project && stored(`Project: ${thread.project}`, "span"),
      ),
    );
    bars = turns > 0 && chart(thread, (index) => pick(index, { scroll: true }));
    fill(plot, bars ? bars.element : h("p.quiet", "No turn has finished in this thread, so it has no receipts yet."));
    if (bars) bars.select(selected);
    if (bars && focused) bars.focus();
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
    // Last, since on a narrow screen the panel stands above the transcript and pushes it down.
    if (message_id) await messages.reveal(message, spansOf(address.get("marks")));
    else if (address.has("thread")) heading.focus();
  }

  async function refresh() {
    const now = await call("thread", { thread_id: thread.id });
    if (loadTurn.busy) return;
    if (!same(now, thread)) {
      const first = !bars;
      thread = now;
      if (following || selected >= thread.turns.length) selected = thread.turns.length - 1;
      draw();
      if (first) shown.tab = "turn";
    }
    await messages.refresh();
    if (loadTurn.busy) return;
    if (!bars || shown.tab === "held") showHeld();
    else if (shown.tab === "turn") await showTurn(selected).catch(unlessUndone);
  }

  const save = () => download({ thread_id: thread.id }, thread.file_name);
  const element = h(
    "div.thread",
    h("header", h("div", heading, about), button("Export", save, { "aria-label": "Export this thread" })),
    plot,
    aside,
    messages.element,
  );
  draw();
  return { element, open, refresh };
}
