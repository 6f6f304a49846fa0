// Each turn's tokens by part, against the budget.
//
// Only a stretch of turns is drawn as bars. Under it, a strip spans the whole thread and shows where the stretch lies.

import { fill, form, h, number } from "./dom.js";
import { PART_NAMES, blocks, swatch } from "./parts.js";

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

export function chart({ turns, parts }, onchoose) {
  const totals = turns.map(([, , ...tokens]) => tokens.reduce((a, b) => a + b));
  const used = parts.filter((_, index) => turns.some((turn) => turn[2 + index] > 0));
  const last = turns.length - 1;
  const choose = (index) => onchoose(clamp(index, 0, last));
  const describe = (index) =>
    `Turn ${number(index + 1)}: ${number(totals[index])} of ${number(turns[index][1])} tokens`;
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
  bars.style.gridTemplateColumns = `repeat(${clamp(turns.length, FEWEST_COLUMNS, STRETCH)}, 1fr)`;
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
      index === selected ? "div.bar.selected" : "div.bar",
      { title: describe(index), onclick: () => choose(index) },
      room,
    );
  }

  function select(index) {
    selected = index;
    if (index < first || index >= first + STRETCH) first = clamp(index - STRETCH / 2, 0, turns.length - STRETCH);
    const shown = turns.slice(first, first + STRETCH);
    const scale = Math.max(...shown.map(([, limit]) => limit));
    fill(
      bars,
      shown.map((_, offset) => bar(first + offset, scale)),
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
    const columns = peaks.map((peak) => Object.assign(h("i"), { style: `height: ${percent(peak)}` }));
    function onclick(event) {
      const { left, width } = event.currentTarget.getBoundingClientRect();
      return choose(Math.floor(((event.clientX - left) / width) * turns.length));
    }
    return h(
      "div.strip",
      { title: "The whole thread. Click to go there.", "aria-hidden": "true", onclick },
      columns,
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
    turns.length > STRETCH && strip(),
    h(
      "ul.legend.small",
      used.map((part) => h("li", swatch(part), PART_NAMES[part])),
    ),
  );
  return { element, select };
}
