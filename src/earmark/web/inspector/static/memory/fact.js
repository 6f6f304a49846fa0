// One fact: a line in a list, which opens to show its words, what it replaced, and what can be done with it.

import { button, day, dotted, h, messageLink, stored } from "../dom.js";
import { pageAddress, project } from "../place.js";
import { correctFacts, endFacts, moveFacts, removeFacts, tick } from "./editing.js";
import { fullDay, projectMark, quantity, shortDay, weekday } from "./formats.js";

const SOURCES = {
  user: "Said by the user",
  model: "Learned",
  tool: "Saved by a tool",
  client: "Saved by an MCP client",
  api: "Set by hand",
  imported: "Imported",
};
const ENDINGS = { changed: "Changed", done: "Done", cancelled: "Cancelled", wrong: "Was wrong" };
const ANSWER = /^(.*) \(asked: "(.*)"\)$/s; // A short answer is stored with its question.

/** The words that gave a value, with when and where. Preferences have the same fields. */
export function origin({ source, quote, time, until, ended, thread, thread_id, message_id }) {
  const dates = time && (until ? `${day(time)} to ${day(until)}` : day(time));
  const link = thread && messageLink({ thread_id, message_id }, thread);
  return [
    quote && h("blockquote", stored(`“${quote}”`)),
    h("p.quiet.small", dotted(SOURCES[source] ?? source, dates, ENDINGS[ended], link)),
  ];
}

const amountOf = ({ amount, unit, period }) =>
  amount !== null && `${quantity(amount, unit)}${period ? ` a ${period}` : ""}`;

function marks(fact) {
  const overridden = (name) =>
    h("span.mark.warning", name === project() ? "Overridden in this project" : ["Overridden in ", h("bdi", name)]);
  return [
    fact.core && h("span.mark.window", { title: "Every request holds it." }, "Core"),
    fact.overridden_in.map(overridden),
    projectMark(fact.project),
    !fact.holds && h("span.mark", ENDINGS[fact.ended] ?? "Expired"),
    fact.holds && fact.expires && fact.expires !== fact.date && h("span.mark", `Until ${fullDay(fact.expires)}`),
    fact.kind === "item" && fact.date && h("span.mark", fullDay(fact.date)),
  ];
}

function dateOf({ kind, date }, year) {
  const isThisYear = date?.startsWith(year);
  const under = date && (isThisYear ? weekday(date) : date.slice(0, 4));
  return (
    ["event", "amount"].includes(kind) && h("time.date", { datetime: date }, date && [h("b", shortDay(date)), under])
  );
}

function story(memory, fact, page) {
  const action = (label, onclick) => button(label, onclick, { "aria-label": `${label} ${fact.text}` });
  const act = (label, change) => action(label, () => change(memory, [fact], page));
  const words = [...new Set(fact.tellings.map((each) => each.quote ?? ANSWER.exec(fact.text)?.[1] ?? fact.text))];
  const earlier = (old) => h("li", stored([old.text, amountOf(old)].filter(Boolean).join(" · ")), origin(old));
  const pages = fact.pages.map(({ id, name }) => h("a", { href: pageAddress(id) }, h("bdi", name)));
  return h(
    "div.story",
    fact.tellings.map(origin),
    fact.until &&
      h(
        "p.small",
        `${ENDINGS[fact.ended]} on ${day(fact.until)}`,
        fact.successor && [": now ", stored(`“${fact.successor}”`, "span")],
      ),
    fact.earlier.length > 0 && [h("h3", "It replaced"), h("ol.history", fact.earlier.map(earlier))],
    h("p.quiet.small", "On ", dotted(...pages)),
    h(
      "div.row.actions.small",
      fact.ended ? action("Restore", () => tick(memory, fact)) : [act("Correct", correctFacts), act("End", endFacts)],
      act("Move", moveFacts),
      act("Remove", removeFacts),
      action("Forget", () => memory.forget(words, fact.text)),
    ),
  );
}

/** `page` is the one that is open, if any. */
export function factRow(memory, fact, { page, today, isOpen, onpick, ontoggle }) {
  const [, answer, question] = ANSWER.exec(fact.text) ?? [];
  const canTick = fact.kind === "item" && (fact.holds || fact.ended === "done");
  const said = fact.said > 0 && day(fact.said * 1000);
  const summary = h(
    "summary",
    dateOf(fact, today.slice(0, 4)),
    h(
      "span.line",
      question && stored(question, "span.quiet.question"),
      stored(answer ?? fact.text, "span.value"),
      marks(fact),
      !page && stored(fact.about.join(", "), "span.quiet.small.on"),
    ),
    fact.amount !== null && stored(amountOf(fact), "b.sum"),
    h("span.quiet.small.said", { title: "When it was last said" }, said && `said ${said}`),
  );
  const details = h(
    "details",
    { open: isOpen, ontoggle: () => ontoggle(fact.id, details.open) },
    summary,
    story(memory, fact, page),
  );

  async function ontick({ target }) {
    try {
      await tick(memory, fact);
    } finally {
      target.checked = !fact.holds; // If the change was saved, this box has been replaced.
    }
  }

  return h(
    fact.holds && !fact.overridden_in.includes(project()) ? `li.${fact.group}` : "li.over",
    { "data-id": fact.id },
    h("input.pick", {
      type: "checkbox",
      "aria-label": `Select ${fact.text}`,
      onclick: (event) => onpick(fact.id, event),
    }),
    canTick &&
      h("input.tick", { type: "checkbox", checked: !fact.holds, "aria-label": `Done: ${fact.text}`, onchange: ontick }),
    details,
  );
}
