// One turn's receipt, and what a thread holds now.

import { blocks } from "./chart.js";
import { bullets, button, counted, dotted, h, messageLink, note, number, stored } from "../dom.js";
import { whatTheModelSaw } from "./saw.js";
import { meaningOf } from "./transcript.js";

// Why a request was built afresh, where most are the one before plus more.
const CUTS = {
  "first request": "there was no earlier one to add to",
  "window full": "the window was full",
  "new setup": "the model, instructions, tools or access had changed",
  "something changed": "something in the one before had been undone, forgotten, edited or removed",
  "request refused": "the provider had refused it as it stood",
};

const texts = (lines) => bullets(lines.map((line) => stored(line)));
const shortened = (message) => stored(message.text + (message.more ? "…" : ""), "div.clamped");

export function receipt(turn, index, parts, { onlocate, onrequest }) {
  const { receipt, asked, reply, saw } = turn;
  const isLast = !saw || saw.request === saw.requests - 1;
  const total = isLast ? receipt.total : (receipt.requests[saw.request] ?? 0);
  const sizes = (saw ?? receipt).tokens;
  const meter = sizes
    ? blocks(
        parts,
        parts.map((part) => sizes[part] ?? 0),
        receipt.budget,
        "width",
      )
    : blocks(["instructions"], [total], receipt.budget, "width"); // One grey block, where only the total is known.
  return [
    h(
      "div.row.spread",
      h("h2", `Turn ${number(index + 1)}`),
      h("span.quiet.small", `${number(total)} of ${number(receipt.budget)} tokens`),
    ),
    h("div.meter", meter),
    h(
      "dl.exchange",
      h("dt", "Asked"),
      h("dd", shortened(asked)),
      h("dt", "Replied"),
      h("dd", shortened(reply), button("Show in transcript", onlocate, { class: "link small" })),
    ),
    isLast && receipt.ending && h("p.caution", `The reply was ${receipt.ending}. `, meaningOf(receipt.ending)),
    usage(turn),
    whatTheModelSaw(turn, onrequest),
    h("h3", isLast ? "What was left out" : "What the turn’s last request left out"),
    bullets(leftOut(turn)) || note("Nothing in this thread."),
    h("h3", "Requests"),
    bullets(requests(turn)),
  ];
}

function usage({ usage, receipt, saw }) {
  const figure = (name, count, title) =>
    h("div", { title }, h("dt", name), h("dd", count == null ? "–" : number(count)));
  return (
    usage &&
    h(
      "dl.usage",
      { "aria-label": "Tokens that the provider counted in this turn" },
      figure(
        receipt.requests.length > 1 && saw ? "Turn’s input" : "Input",
        usage.input_tokens,
        "All input tokens, as the provider counted them.",
      ),
      figure("Cached", usage.cached_tokens, "The input that was read from the provider’s cache."),
      figure("Billed", usage.billed_tokens, "The input, with a cache read at 0.1× and a cache write at 1.25×."),
      figure("Output", usage.output_tokens, "The tokens that the model wrote."),
    )
  );
}

const links = (messages) =>
  dotted(...messages.map((each) => each && messageLink(each, `message ${number(each.position + 1)}`)));

function leftOut({ receipt, cursor, saw, ...turn }) {
  const clipped = saw?.exact
    ? saw.shortened.filter((each) => each.clipped)
    : turn.clipped.filter((each) => !each?.blocks.length);
  const bare = saw?.shortened.filter((each) => each.files > 0) ?? [];
  const files = bare.reduce((sum, each) => sum + each.files, 0);
  const { evicted, omitted, unsummarized, summary, facts, refused } = receipt;
  return [
    cursor.folded > 0 && `${counted(cursor.folded, "earlier message")} reached the model only as a summary.`,
    unsummarized > 0 && `${counted(unsummarized, "earlier message")} had left the window with no summary.`,
    evicted.length > 0 && `${counted(evicted.length, "message")} left the window on this turn.`,
    summary && summary !== "updated" && `The summary was put off (${summary}).`,
    omitted.length > 0 && `${counted(omitted.length, "message")} in the window did not fit this request.`,
    clipped.length > 0 && [`Part of ${counted(clipped.length, "long message")}: `, links(clipped)],
    files > 0 && [`${counted(files, "image or file", "images or files")}, from `, links(bare)],
    facts.shown < facts.known &&
      `${number(facts.known - facts.shown)} of ${counted(facts.known, "known fact")}` +
        (receipt.sent ? ", other than any on the pages above." : ", for lack of room."),
    ...(refused ?? []).map((reason) => stored(`A preference was refused: ${reason}.`)),
  ].filter(Boolean);
}

function requests({ receipt, called, usage, saw }) {
  const { requests, overflows, open } = receipt;
  const { cut } = saw ?? receipt;
  return [
    requests.length > 1
      ? `${requests.length} requests, of ${requests.map(number).join(" · ")} tokens.${saw ? "" : " The sizes above are the last one’s."}`
      : "One request.",
    cut && `This request was cut, or built afresh, because ${CUTS[cut] ?? cut}.`,
    saw && cut === false && "A later request of this turn was cut.",
    saw &&
      cut === null &&
      "This request was the one before plus more, so a provider can read most of it from its cache.",
    called.length > 0 && stored(`Tools called: ${called.join(", ")}.`),
    overflows > 0 && `The provider refused ${counted(overflows, "request")} as too long, so the budget was lowered.`,
    !usage && "The provider reported no usage.",
    usage && (saw ? "Usage covers every call of the turn, summaries too." : "Usage covers only the turn’s last call."),
    usage?.cache_write_tokens > 0 && `${counted(usage.cache_write_tokens, "token")} went into the provider’s cache.`,
    open && "The turn did not finish: the model had called a tool, and has not replied since.",
  ].filter(Boolean);
}

export function heldNow({ held }) {
  const own = held.own.map((each) => [
    stored(each.text, "span"),
    each.message_id && [" ", h("span.small", messageLink(each, "source"))],
  ]);
  return [
    h("h2", "Held now"),
    h("h3", "Task"),
    texts(held.task) || note("No task is set."),
    h("h3", "Pins"),
    texts(held.pins) || note("Nothing is pinned."),
    h("h3", "Summary"),
    held.summary ? stored(held.summary) : note("None yet. One is written when messages leave the window."),
    own.length > 0 && [h("h3", "Known only in this thread"), bullets(own)],
  ];
}
