// Facts a screenful at a time: filtered, ordered, and selected to be changed together.

import { newestOnly, withTitles } from "../api.js";
import { button, counted, h, notify, number, sync, write } from "../dom.js";
import { address, kept } from "../place.js";
import { correctFacts, endFacts, moveFacts, removeFacts } from "./editing.js";
import { factRow } from "./fact.js";

const ORDERS = { natural: "In order", newest: "Last said: newest", oldest: "Last said: oldest" };
const GROUPS = { fact: "Facts", item: "List", coming: "Coming up", amount: "Entries", past: "Past" };

/** `name` tells its settings from those of other listings. `filter` is a box to show beside its controls. */
export function listing(memory, { name, page, query, filter, order = "natural", onload }) {
  const load = newestOnly();
  const place = address(`memory.listing.${name}`);
  const state = kept.get(place, { order, ended: false, offset: 0, open: [] });
  const selected = new Map(); // By id. It lasts from one screenful to the next.
  let [answer, selecting, anchor] = [undefined, false, undefined];

  const change = (values) => (kept.set(place, Object.assign(state, { offset: 0 }, values)), draw());
  const tabs = [false, true].map((ended) => button("", () => (selected.clear(), change({ ended }))));
  const options = Object.entries(ORDERS).map(([value, label]) =>
    h("option", { value, selected: value === state.order }, label),
  );
  const sorter = h("select", { "aria-label": "Order", onchange: () => change({ order: sorter.value }) }, options);
  const select = button("Select", () => setSelecting(!selecting), { "aria-pressed": "false" });
  const list = h("ul.facts", { onkeydown });
  const [hint, range] = [h("p.hint.quiet"), h("span.quiet.small", { role: "status" })];

  const turner = (label, step) =>
    button(label, async ({ currentTarget }) => {
      if (currentTarget.ariaDisabled === "true") return;
      await change({ offset: answer.offset + step * answer.size });
      element.scrollIntoView({ block: "start" });
      list.querySelector("summary")?.focus({ preventScroll: true });
    });
  const [back, on] = [turner("Previous", -1), turner("Next", 1)];
  const pager = h("div.row.buttons", range, back, on);

  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select all that are shown",
    onchange: () => choose(answer.rows, all.checked),
  });
  const count = h("span.count", { role: "status" });
  const together = {
    ...memory,
    changed: (message) => (choose([...selected.values()], false), memory.changed(message)),
  };

  /** An item that was ticked off is still listed. Correcting it would put it back on its list. */
  function actOnSelected(act) {
    const facts = [...selected.values()].filter((each) => !each.ended || [moveFacts, removeFacts].includes(act));
    if (facts.length > 0) act(together, facts, answer.page);
    else if (selected.size > 0) notify("What is selected has ended already.");
  }

  const actions = Object.entries({ Correct: correctFacts, End: endFacts, Move: moveFacts, Remove: removeFacts }).map(
    ([label, act]) => button(label, () => actOnSelected(act), { "aria-label": `${label} the selected` }),
  );
  const bar = h("div.row.selection", { hidden: true }, h("label.option", all, count), actions);

  function setSelecting(on) {
    select.ariaPressed = selecting = on;
    bar.hidden = !on;
    list.classList.toggle("selecting", on);
    choose([...selected.values()], false);
  }

  function choose(rows, on) {
    for (const row of rows) on ? selected.set(row.id, row) : selected.delete(row.id);
    for (const box of list.querySelectorAll(".pick")) box.checked = selected.has(box.closest("li").dataset.id);
    const shown = answer.rows.filter((row) => selected.has(row.id)).length;
    Object.assign(all, {
      checked: shown > 0 && shown === answer.rows.length,
      indeterminate: shown > 0 && shown < answer.rows.length,
    });
    write(count, `${number(selected.size)} selected`);
    for (const each of actions) each.ariaDisabled = selected.size === 0;
    for (const each of actions.slice(0, 2)) each.hidden = state.ended;
  }

  /** With Shift, it covers all from the one that was picked before. */
  function onpick(id, { target, shiftKey }) {
    const ends = [id, shiftKey ? anchor : id]
      .map((each) => answer.rows.findIndex((row) => row.id === each))
      .filter((at) => at >= 0);
    anchor = id;
    choose(answer.rows.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
  }

  function ontoggle(id, isOpen) {
    state.open = [...state.open.filter((each) => each !== id), ...(isOpen ? [id] : [])];
    kept.set(place, state);
  }

  /** The arrows go to the same control of the fact above or below. */
  function onkeydown(event) {
    const [step, kind] = [
      { ArrowUp: -1, ArrowDown: 1 }[event.key],
      ["summary", ".pick", ".tick"].find((each) => event.target.matches(each)),
    ];
    if (!step || !kind) return;
    const alike = [...list.querySelectorAll(kind)];
    event.preventDefault();
    alike[alike.indexOf(event.target) + step]?.focus();
  }

  function headed(rows) {
    const isGrouped = state.order === "natural" && !state.ended && rows.some((row) => row.group !== rows[0].group);
    return rows.flatMap((row, index) =>
      isGrouped && row.group !== rows[index - 1]?.group ? [GROUPS[row.group], row] : [row],
    );
  }

  /** A fact that has left the screen by itself, as when it is removed elsewhere, could no longer be unselected. */
  function unselectGone(shownBefore) {
    for (const { id } of shownBefore) if (!answer.rows.some((row) => row.id === id)) selected.delete(id);
  }

  async function draw() {
    const { order, ended, offset } = state;
    const before = answer;
    answer = await load("inspector/facts", { body: { query: query() }, page, order, ended, offset }, withTitles);
    answer.order = order;
    const { rows, counts, total } = answer;
    if (before?.order === order && before.offset === answer.offset) unselectGone(before.rows);
    const row = (each) =>
      factRow(memory, each, {
        page: answer.page,
        today: answer.today,
        isOpen: state.open.includes(each.id),
        onpick,
        ontoggle,
      });
    sync(list, headed(rows), (each) => (each.id ? row(each) : h("li.group", h("h3", each))));
    write(tabs[0], `Current ${number(counts.holding)}`).ariaPressed = !ended;
    write(tabs[1], `Ended ${number(counts.ended)}`).ariaPressed = ended;
    write(
      hint,
      query().trim() ? "No fact matches." : ended ? "Nothing has ended." : "Nothing here is current.",
    ).hidden = total > 0;
    write(range, `${number(answer.offset + 1)}–${number(answer.offset + rows.length)} of ${counted(total, "fact")}`);
    pager.hidden = total <= answer.size;
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    [back.ariaDisabled, on.ariaDisabled] = [answer.offset === 0, answer.offset + rows.length >= total];
    choose(
      rows.filter((each) => selected.has(each.id)),
      true,
    );
    onload?.(answer);
  }

  const element = h(
    "section.listing",
    h("div.row.controls", h("div.tabs", tabs), filter, sorter, select),
    bar,
    list,
    hint,
    pager,
  );
  return { element, draw, restart: () => (selected.clear(), change({})), isBusy: () => load.busy };
}
