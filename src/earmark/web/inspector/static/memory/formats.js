// How days, amounts and kinds of fact are shown.

import { h } from "../dom.js";

export const KINDS = { fact: "Fact", item: "List item", event: "Event", amount: "Amount" };
export const icon = (kind) => h(`i.icon.${kind}`, { "aria-hidden": "true" });

/** A function that shows a day such as "2026-04-01", which belongs to no time zone. */
export function dayFormat(options) {
  const format = new Intl.DateTimeFormat("en-GB", { ...options, timeZone: "UTC" });
  return (day) => format.format(new Date(day));
}
export const fullDay = dayFormat({ dateStyle: "medium" });
export const shortDay = dayFormat({ day: "numeric", month: "short" });
export const weekday = dayFormat({ weekday: "short" });

const CURRENCIES = new Set(Intl.supportedValuesOf("currency"));

/** `amount` is a decimal in a string, which Intl shows exactly. */
export function quantity(amount, unit) {
  const money = CURRENCIES.has(unit) ? { style: "currency", currency: unit } : {};
  const isSign = /^\p{Sc}$/u.test(unit ?? "");
  const padded = isSign && { minimumFractionDigits: 2 };
  const digits = { maximumFractionDigits: 9, trailingZeroDisplay: "stripIfInteger", ...padded };
  const figure = new Intl.NumberFormat("en", { ...money, ...digits }).format(amount);
  return isSign ? `${unit}${figure}` : money.style || !unit ? figure : `${figure} ${unit}`;
}

export const projectMark = (name) => name && h("span.mark.window", "Project: ", h("bdi", name));
