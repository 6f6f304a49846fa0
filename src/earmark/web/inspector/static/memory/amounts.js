// A page's amounts in one unit: totals, goal and a small chart. The server does the sums.

import { button, counted, fill, h, stored } from "../dom.js";
import { kept } from "../place.js";
import { dayFormat, fullDay, quantity, shortDay } from "./formats.js";

const PERIODS = {
  day: { now: "Today", bars: 14, label: shortDay, name: fullDay },
  week: { now: "This week", bars: 12, label: shortDay, name: (day) => `Week from ${fullDay(day)}` },
  month: {
    now: "This month",
    bars: 12,
    label: dayFormat({ month: "short" }),
    name: dayFormat({ month: "long", year: "numeric" }),
  },
  year: { now: "This year", bars: 6, label: dayFormat({ year: "numeric" }), name: dayFormat({ year: "numeric" }) },
};
const percent = (share) => `${100 * Math.max(0, Math.min(1, share || 0))}%`;

/** The first day of the period that lies `back` periods before the one that holds `day`. Weeks begin on Monday. */
function startOf(period, day, back) {
  const date = new Date(day);
  const [year, month, number] = [date.getUTCFullYear(), date.getUTCMonth(), date.getUTCDate()];
  const monday = number - ((date.getUTCDay() + 6) % 7);
  const parts = {
    day: [year, month, number - back],
    week: [year, month, monday - 7 * back],
    month: [year, month - back, 1],
    year: [year - back, 0, 1],
  };
  date.setUTCFullYear(...parts[period]);
  return date.toISOString().split("T")[0];
}

/** Whether it is a limit or a target is not known, so the wording takes no side. */
function goal({ amount, period, over }, { unit, total, now }) {
  const reached = now[period] ?? total;
  const filled = h("i");
  filled.style.width = percent(reached / amount);
  const gap = Number(over) ? `${quantity(over.replace("-", ""), unit)} ${over > 0 ? "over" : "under"}` : "Exactly";
  const target = `the goal of ${quantity(amount, unit)}${period ? ` a ${period}` : ""}`;
  return [h(over > 0 ? "div.progress.over" : "div.progress", filled), stored(`${gap} ${target}`, "p.quiet.small")];
}

const figure = (label, amount, unit) =>
  h("div.figure", h("span.quiet.small", label), stored(quantity(amount, unit), "b"));
const totalOf = ({ total, count, unit }) => figure(`Total of ${counted(count, "entry", "entries")}`, total, unit);

/** The one figure that matters most, for a page's card. */
export function headline(sums) {
  const aim = sums.goals.at(-1);
  const first = aim?.period ? figure(PERIODS[aim.period].now, sums.now[aim.period], sums.unit) : totalOf(sums);
  return h("div.headline", first, aim && goal(aim, sums));
}

function bars({ by, unit, goals }, period, today) {
  const { bars: count, label, name } = PERIODS[period];
  const last = Object.keys(by[period]).at(-1);
  const end = last > today || last < startOf(period, today, count - 1) ? last : today;
  const starts = Array.from({ length: count }, (_, index) => startOf(period, end, count - 1 - index));
  const aim = goals.findLast((each) => each.period === period);
  const scale = Math.max(aim?.amount ?? 0, ...starts.map((start) => Math.abs(by[period][start] ?? 0)));

  function bar(start) {
    const [total, block] = [by[period][start] ?? "0", h("i")];
    const said = `${name(start)}: ${quantity(total, unit)}`;
    block.style.height = percent(Math.abs(total) / scale);
    block.className = total < 0 ? "negative" : aim && total > Number(aim.amount) ? "over" : "";
    return h("li", { title: said, "aria-label": said }, block, h("span", { "aria-hidden": "true" }, label(start)));
  }

  const line = h("div.level", stored(`${aim ? "goal " : ""}${quantity(aim?.amount ?? scale, unit)}`, "span"));
  line.style.bottom = percent(aim ? aim.amount / scale : 1);
  return [h("ol", { "aria-label": `Totals by ${period}` }, starts.map(bar)), line];
}

export function series(sums, today) {
  const fits = (period) => Object.keys(sums.by[period])[0] >= startOf(period, today, PERIODS[period].bars - 1);
  const usual = sums.goals.at(-1)?.period ?? ["day", "week"].find(fits) ?? "month";
  const plot = h("div.totals");
  const tabs = Object.keys(PERIODS).map((period) =>
    button(period, () => show(period), { "aria-label": `By ${period}` }),
  );
  const place = `memory.period.${location.hash}`;

  function show(period) {
    kept.set(place, period);
    for (const each of tabs) each.ariaPressed = each.textContent === period;
    fill(plot, bars(sums, period, today));
  }

  show(kept.get(place, usual));
  const periods = Object.keys(PERIODS).filter(
    (period) => ["week", "month"].includes(period) || sums.goals.some((each) => each.period === period),
  );
  return h(
    "section.series",
    h(
      "div.row.spread",
      h(
        "div.figures",
        periods.map((period) => figure(PERIODS[period].now, sums.now[period], sums.unit)),
        totalOf(sums),
      ),
      h("div.tabs", tabs),
    ),
    sums.goals.map((each) => goal(each, sums)),
    plot,
  );
}
