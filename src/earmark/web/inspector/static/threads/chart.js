// Each turn's tokens by part, against the budget.
//
// Only a stretch of turns is drawn as bars. Under it, a strip spans the whole thread and shows where the stretch lies.

import { fill, form, h, number } from "../dom.js";

// The parts of a request. Each has a colour in threads.css.
export const PART_NAMES = {
  instructions: "Instructions",
  tools: "Tools",
  preferences: "Preferences",
  facts: "Facts",
  pins: "Pins",
  task: "Task",
  summary: "Summary",
  window: "Window",
  recall: "Recalled",
};

export const swatch = (part) => h(`i.swatch.part-${part}`);

/** One block for each part, whose `side` ("width" or "height") is its share of `scale`. */
export function blocks(parts, tokens, scale, side) {
  return parts.map((part, index) => {
    const block = h(`i.part-${part}`);
    block.style[side] = `${(100 * tokens[index]) / scale}%`;
    return block;
  });
}

const STRETCH = 50;
const FEWEST_COLUMNS = 16; // So that a short thread's bars stay bars.
const STRIP_COLUMNS = 120;
const STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -STRETCH,
  PageUp: STRETCH,
  Home: -Infinity,
  End: Infinity,
};

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const percent = (share) => `${100 * share}%`;

export function chart({ turns, parts, usage, cuts }, onchoose) {
  const totals = turns.map(([, , ...tokens]) => tokens.reduce((a, b) => a + b));
  const used = parts.filter((_, index) => turns.some((turn) => turn[2 + index] > 0));
  const last = turns.length - 1;
  const choose = (index) => onchoose(clamp(index, 0, last));
  const describe = (index) =>
    `Turn ${number(index + 1)}: ${number(totals[index])} of ${number(turns[index][1])} tokens`;
  const sum = (key) => usage.reduce((total, each) => total + (each?.[key] ?? 0), 0);
  const billing = (index) =>
    usage[index]
      ? `Turn ${number(index + 1)}: ${number(usage[index].billed_tokens)} billed, of ` +
        `${number(usage[index].input_tokens)} input tokens (${number(usage[index].cached_tokens ?? 0)} cached)`
      : `Turn ${number(index + 1)}: no usage was reported`;
  let selected = last;
  let first = Math.max(0, turns.length - STRETCH);

  const bars = h("div.bars", {
    role: "slider",
    tabindex: 0,
    "aria-label": "Turn",
    "aria-valuemin": 1,
    "aria-valuemax": turns.length,
    onkeydown(event) {
      if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
      event.preventDefault();
      return choose(selected + STEPS[event.key]);
    },
  });
  const bills = h("div.bills", { "aria-hidden": "true" });
  const columns = `repeat(${clamp(turns.length, FEWEST_COLUMNS, STRETCH)}, 1fr)`;
  bars.style.gridTemplateColumns = bills.style.gridTemplateColumns = columns;
  const budget = h("span.budget");
  const jump = h("input", {
    type: "number",
    min: 1,
    max: turns.length,
    required: true,
    "aria-label": "Go to turn",
    onchange: () => jump.validity.valid && choose(jump.valueAsNumber - 1),
  });
  const lens = h("b");

  function bar(index, scale) {
    const [, limit, ...tokens] = turns[index];
    const room = h(limit < scale ? "div.lower" : "div", blocks(parts, tokens, limit, "height"));
    room.style.height = percent(limit / scale);
    return h(
      `div.bar${index === selected ? ".selected" : ""}${index > 0 && cuts[index] ? ".cut" : ""}`,
      { title: describe(index), onclick: () => choose(index) },
      room,
    );
  }

  function bill(index, scale) {
    const block = h("i");
    block.style.height = percent((usage[index]?.billed_tokens ?? 0) / scale);
    return h(
      index === selected ? "div.selected" : "div",
      { title: billing(index), onclick: () => choose(index) },
      block,
    );
  }

  function select(index) {
    if (index === selected && bars.firstChild) return;
    selected = index;
    if (index < first || index >= first + STRETCH) first = clamp(index - STRETCH / 2, 0, turns.length - STRETCH);
    const shown = turns.slice(first, first + STRETCH);
    const scale = Math.max(...shown.map(([, limit]) => limit));
    fill(
      bars,
      shown.map((_, offset) => bar(first + offset, scale)),
    );
    const dearest = Math.max(1, ...usage.slice(first, first + STRETCH).map((each) => each?.billed_tokens ?? 0));
    fill(
      bills,
      shown.map((_, offset) => bill(first + offset, dearest)),
    );
    fill(budget, `budget ${number(scale)}`);
    Object.assign(bars, { ariaValueNow: index + 1, ariaValueText: describe(index) });
    Object.assign(lens.style, { left: percent(first / turns.length), width: percent(STRETCH / turns.length) });
    jump.value = index + 1;
  }

  function strip() {
    const count = Math.min(STRIP_COLUMNS, turns.length);
    const peaks = Array(count).fill(0);
    turns.forEach(([, limit], index) => {
      const column = Math.floor((index * count) / turns.length);
      peaks[column] = Math.max(peaks[column], totals[index] / limit);
    });
    const blocks = peaks.map((peak) => Object.assign(h("i"), { style: `height: ${percent(peak)}` }));
    function onclick(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      return choose(Math.floor(((event.clientX - left) / width) * turns.length));
    }
    return h(
      "div.strip",
      { title: "The whole thread. Click to go there.", "aria-hidden": "true", onclick },
      blocks,
      lens,
    );
  }

  select(last);
  const element = h(
    "section.chart",
    h(
      "div.row.spread",
      h("h2", "Tokens per turn"),
      form(
        () => choose(jump.valueAsNumber - 1),
        h("span.quiet.small", "Turn"),
        jump,
        h("span.quiet.small", `of ${number(turns.length)}`),
      ),
    ),
    budget,
    bars,
    usage.some(Boolean) && [
      bills,
      h(
        "p.bill-total.quiet",
        `Billed: ${number(sum("billed_tokens"))} for ${number(sum("input_tokens"))} input tokens`,
        ` (${number(sum("cached_tokens"))} cached)`,
      ),
    ],
    turns.length > STRETCH && strip(),
    h(
      "ul.legend.small",
      used.map((part) => h("li", swatch(part), PART_NAMES[part])),
      cuts.slice(1).some(Boolean) && h("li", { title: "The request was built afresh here." }, h("i.cut-sign"), "Cut"),
    ),
  );
  return { element, select };
}
