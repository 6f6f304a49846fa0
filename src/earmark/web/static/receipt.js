// What the model saw on one turn and what it did not, and what a thread holds now.

import { button, counted, day, dotted, h, messageLink, number, stored } from "./dom.js";
import { PART_NAMES, blocks, swatch } from "./parts.js";
import { speaker } from "./transcript.js";

const note = (...children) => h("p.quiet", children);
const bullets = (items) =>
  items.length > 0 &&
  h(
    "ul.bullets",
    items.map((each) => h("li", each)),
  );
const texts = (lines) => bullets(lines.map((line) => stored(line)));
const shortened = (message) => message.text + (message.more ? "…" : "");

/** Facts or preferences, each linked to the message that taught it. */
const taught = (items) =>
  bullets(
    items.map((each) => [
      stored(each.text, "span"),
      each.message_id && [" ", h("span.small", messageLink(each, "source"))],
    ]),
  );

function quoted(message) {
  if (!message) return note("A message that has since been deleted.");
  return h(
    "blockquote",
    stored(shortened(message), "div.clamped"),
    h("div.small.quiet", dotted(speaker(message), day(message.time), messageLink(message, message.thread))),
  );
}

export function receipt({ receipt, asked, reply, called, held, cursor, recalled, clipped }, index, parts, onlocate) {
  const { tokens, facts, total, budget } = receipt;
  const contents = {
    recall: recalled.map(quoted),
    preferences:
      taught(held.preferences) || note("None was saved. This is today’s date, and any given for this turn alone."),
    facts: [
      (facts.shown < facts.known || facts.known !== held.facts.length) &&
        note(`The model saw ${number(facts.shown)} of ${counted(facts.known, "fact")}. The newest still on record:`),
      taught(held.facts),
    ],
    pins: texts(held.pins),
    task: texts(held.task),
    summary: held.summary ? stored(held.summary) : note("It is no longer on record."),
    window: note(`${counted(receipt.messages, "message")}, ending with this turn’s.`),
  };
  const row = (part) => {
    const label = [swatch(part), h("b", PART_NAMES[part]), h("span.quiet.tokens", number(tokens[part]))];
    if (!contents[part]) return h("div.part", h("div.label", label));
    return h("details.part", { open: true }, h("summary.label", label), h("div.contents", contents[part]));
  };
  const order = [...new Set([...Object.keys(contents), ...parts])];
  const unused = order.filter((part) => !tokens[part]).map((part) => PART_NAMES[part].toLowerCase());
  return [
    h(
      "div.row.spread",
      h("h2", `Turn ${number(index + 1)}`),
      h("span.quiet.small", `${number(total)} of ${number(budget)} tokens`),
    ),
    h(
      "div.meter",
      blocks(
        parts,
        parts.map((part) => tokens[part]),
        budget,
        "width",
      ),
    ),
    h(
      "dl.exchange",
      h("dt", "Asked"),
      h("dd", stored(shortened(asked), "div.clamped")),
      h("dt", "Replied"),
      h("dd", stored(shortened(reply), "div.clamped"), button("Show in transcript", onlocate, { class: "link small" })),
    ),
    h("h3", "What the model saw"),
    order.filter((part) => tokens[part]).map(row),
    unused.length > 0 && h("p.quiet.small.unused", `Empty on this turn: ${unused.join(", ")}.`),
    h("h3", "What was left out"),
    bullets(leftOut(receipt, cursor, clipped)) || note("Nothing in this thread."),
    h("h3", "Requests"),
    bullets(requests(receipt, called)),
  ];
}

function leftOut({ evicted, omitted, unsummarized, summary, facts, refused, clipped }, cursor, examples) {
  return [
    cursor.folded > 0 && `${counted(cursor.folded, "earlier message")} reached the model only as a summary.`,
    unsummarized > 0 && `${counted(unsummarized, "earlier message")} had left the window with no summary.`,
    evicted.length > 0 && `${counted(evicted.length, "message")} left the window on this turn.`,
    summary && summary !== "updated" && `The summary was put off (${summary}).`,
    omitted.length > 0 && `${counted(omitted.length, "message")} in the window did not fit this request.`,
    clipped.length > 0 && [
      `The middle of ${counted(clipped.length, "long message")}: `,
      dotted(...examples.map((each) => each && messageLink(each, `message ${number(each.position + 1)}`))),
    ],
    facts.shown < facts.known && `${counted(facts.known - facts.shown, "fact")} did not fit.`,
    ...(refused ?? []).map((reason) => stored(`A preference was refused: ${reason}.`)),
  ].filter(Boolean);
}

function requests({ requests, overflows, usage, open }, called) {
  return [
    requests.length > 1
      ? `${requests.length} requests, of ${requests.map(number).join(" · ")} tokens. The last is shown.`
      : "One request.",
    called.length > 0 && stored(`Tools called: ${called.join(", ")}.`),
    overflows > 0 && `The provider refused ${counted(overflows, "request")} as too long, so the budget was lowered.`,
    usage &&
      `The provider counted ${number(usage.input_tokens)} tokens in (${number(usage.cached_tokens)} cached)` +
        ` and ${number(usage.output_tokens)} out.`,
    open && "The turn had not finished: it was waiting for a tool.",
  ].filter(Boolean);
}

export function heldNow({ held }) {
  const own = [...held.preferences, ...held.facts];
  return [
    h("h2", "Held now"),
    h("h3", "Task"),
    texts(held.task) || note("No task is set."),
    h("h3", "Pins"),
    texts(held.pins) || note("Nothing is pinned."),
    h("h3", "Summary"),
    held.summary ? stored(held.summary) : note("None yet. One is written when messages leave the window."),
    own.length > 0 && [h("h3", "Known only in this thread"), taught(own)],
  ];
}
