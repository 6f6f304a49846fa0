// What the model saw: each part of a request, and its messages as they were sent.

import { call } from "../api.js";
import { PART_NAMES, swatch } from "./chart.js";
import { dialog } from "../dialogs.js";
import { bullets, button, counted, day, dotted, h, messageLink, note, number, stored } from "../dom.js";
import { speaker } from "./transcript.js";

const ORDER = ["recall", "preferences", "facts", "pins", "task", "summary", "window", "instructions", "tools"];
const GONE = {
  system: "This system message was removed or edited since.",
  preference: "This preference was removed since.",
  fact: "This fact was removed since.",
  replaced: "This fact was removed since.",
  page: "This page was renamed since, or something on it was moved or removed.",
  unread: "This message was forgotten, edited or deleted since.",
  pin: "This pin was removed since.",
  summary: "This summary was removed since. A summary goes when anything that it covers is forgotten.",
  task: "This task was removed since.",
  unfinished: "This task was removed since.",
  left_off: "This passage was forgotten, edited or deleted since.",
  recalled: "This passage was forgotten, edited or deleted since.",
};
const NOT_EXACT =
  "This is not exactly what was sent. Some of it has been forgotten, removed or edited since," +
  " or this version of Earmark words it differently.";
const NOT_IMPORTED =
  "This thread was imported. Some of what this request held, such as facts or other threads, did not come with it" +
  " or has changed since.";
const NOT_RECORDED =
  "This receipt is from Earmark 0.1, which recorded sizes only. It does not record which facts, preferences," +
  " pins, task or summary were sent, or which passage of a recalled message.";
const NOT_STORED = "The application’s own instructions and tools are not stored.";

const warning = (text) => h("p.caution", text);
const label = (text, selector = "") => h(`span.mark${selector}`, text);
const gone = ({ kind, imported }) => h("p.gone", imported ? "This is not among what was imported." : GONE[kind]);
const notExact = (turn) => warning(turn.imported ? NOT_IMPORTED : NOT_EXACT);

export function whatTheModelSaw(turn, onrequest) {
  const { saw, receipt } = turn;
  const tokens = (saw ?? receipt).tokens ?? {};
  const contents = saw ? recorded(saw, tokens, turn.imported) : unrecorded(turn);
  const held = (part) => [contents[part]].flat(Infinity).some(Boolean);
  const used = ORDER.filter((part) => tokens[part] || held(part));
  const unused = ORDER.filter((part) => !used.includes(part) && "window" in tokens).map((part) =>
    PART_NAMES[part].toLowerCase(),
  );
  const row = (part) => {
    const heading = [
      swatch(part),
      h("b", PART_NAMES[part]),
      h("span.quiet.tokens", tokens[part] > 0 && number(tokens[part])),
    ];
    if (!held(part)) return h("div.part", { "data-part": part }, h("div.label", heading));
    const attributes = { open: true, "data-part": part };
    return h("details.part", attributes, h("summary.label", heading), h("div.contents", contents[part]));
  };
  return [
    h(
      "div.row.spread.heading",
      h("h3", "What the model saw"),
      saw && button("Exact messages", () => showSent(turn), { class: "link small" }),
    ),
    saw?.requests > 1 && chooser(saw, onrequest),
    saw ? !saw.exact && notExact(turn) : warning(NOT_RECORDED),
    used.map(row),
    h("p.quiet.small.unused", unused.length > 0 && `Empty on this turn: ${unused.join(", ")}. `, NOT_STORED),
  ];
}

/** A turn makes a request for each round of tools, and for each agent that answers. */
function chooser({ request, requests }, onrequest) {
  const options = Array.from({ length: requests }, (_, index) =>
    h("option", { selected: index === request }, `Request ${index + 1} of ${requests}`),
  );
  return h("select", { "aria-label": "Request", onchange: ({ target }) => onrequest(target.selectedIndex) }, options);
}

function recorded({ items, searches, messages }, tokens, imported) {
  const of = (...kinds) => items.filter((item) => kinds.includes(item.kind)).map((item) => ({ ...item, imported }));
  const recalled = [...of("unread", "recalled", "left_off"), ...searches];
  const carried = recalled.filter((each) => each.carried);
  const quotation = (each) => (each.kind ? excerpt(each) : searched(each));
  return {
    recall: [
      recalled.filter((each) => !each.carried).map(quotation),
      aside(`${number(carried.length)} from earlier turns, still in the request`, carried.map(quotation), 3),
    ],
    preferences: lines(of("preference"), preference) || (tokens.preferences > 0 && note("Only today’s date.")),
    facts: [lines(of("fact", "replaced"), fact), pages(of("page"))],
    pins: lines(of("pin"), passage),
    task: lines(of("task", "unfinished"), passage),
    summary: lines(of("summary"), passage),
    instructions: lines(of("system"), passage),
    window: note(`${counted(messages, "message")}, ending with this turn’s.`),
  };
}

function unrecorded({ receipt, recalled }) {
  const link = (message) =>
    message
      ? h("p", "From a message of ", dotted(day(message.time), messageLink(message, message.thread)))
      : h("p.gone", "From a message that has since been deleted.");
  const { shown, known } = receipt.facts;
  return {
    recall: recalled.map(link),
    facts: shown > 0 && note(`${number(shown)} of ${counted(known, "fact")}.`),
    window: note(`${counted(receipt.messages, "message")}, ending with this turn’s.`),
  };
}

const aside = (summary, children, openUpTo = 0) =>
  children.length > 0 &&
  h("details", { open: children.length <= openUpTo }, h("summary.quiet.small", summary), h("div.contents", children));

/** Requests only grow, so a value that has changed is still in the request, above the one that replaces it. */
function lines(items, draw) {
  const line = (item) => (item.text === null ? gone(item) : draw(item));
  const earlier = items.filter((item) => item.superseded);
  return (
    items.length > 0 && [
      bullets(items.filter((item) => !item.superseded).map(line)),
      aside(
        `${counted(earlier.length, "earlier value")}, overruled later in the request`,
        earlier.map((item) => h("div", line(item))),
      ),
    ]
  );
}

const source = (item, text) => (item.thread && item.message_id ? messageLink(item, text) : text);
const origin = (...children) => children.some(Boolean) && [" ", h("span.small.quiet.origin", dotted(...children))];

const preference = (item) => [
  stored(item.text, "span"),
  origin(
    { turn: "this turn only", thread: "this thread only", project: "this project", shared: "shared" }[item.source],
    item.thread && item.message_id && messageLink(item, "source"),
  ),
];

const fact = (item) => [
  item.kind === "replaced" && [label("No longer true", ".warning"), " "],
  stored(item.text, "span"),
  origin(item.source === "shared" && "shared", item.time && source(item, day(item.time))),
];

/** As the model read them: a heading, any totals, and a line for each fact. */
function pages(items) {
  const page = (item) => (item.text === null ? gone(item) : h("blockquote", stored(item.text)));
  const carried = items.filter((item) => item.carried);
  return [
    items.filter((item) => !item.carried).map(page),
    aside(`Pages from earlier turns, still in the request (${number(carried.length)})`, carried.map(page)),
  ];
}

const passage = (item) => [
  item.kind === "unfinished" && h("div", label("Unfinished, from another thread")),
  stored(item.text),
  item.clipped && label("Only part of it fitted", ".warning"),
];

function excerpt(item) {
  if (item.text === null) return gone(item);
  const place = item.thread ? messageLink(item, item.thread) : item.shared && stored(`Shared: ${item.shared}`, "span");
  return h(
    "blockquote",
    stored(item.text),
    h("div.small.quiet", dotted(speaker(item), day(item.time), place)),
    item.outdated && label("Outdated: changed since", ".warning"),
    item.kind === "unread" && label("The learner had not read it yet"),
    item.kind === "left_off" && label("Where the last thread left off"),
  );
}

/** The tool's result has a heading, and then a "[label]" line above each passage's quoted lines. */
function searched(result) {
  const asked = result.query && stored(`“${result.query}”`, "span");
  const [heading, ...pieces] = result.text.split(/^\[(\d{4}-.*)\]\n(?=>)/m);
  const quotation = (text, index) =>
    index % 2 === 1 &&
    h("blockquote", stored(text.trimEnd().replace(/^> ?/gm, "")), stored(pieces[index - 1], "div.small.quiet"));
  return [
    h("p.small.quiet", dotted(messageLink(result, "Through the recall tool"), asked, "counted under Window")),
    pieces.length > 0 ? pieces.map(quotation) : h("blockquote", stored(heading)),
  ];
}

async function showSent(turn) {
  const [{ thread_id, position }, { request }] = [turn.asked, turn.saw];
  const { exact, system, messages } = await call("inspector/sent", { thread_id, position, request });
  const message = (each) =>
    h(
      "li",
      h("div.small", speaker(each)),
      each.text === null ? gone({ kind: "system" }) : stored(each.text, "div.code"),
      each.blocks?.length > 0 && h("p.quiet.small", `Also holds: ${each.blocks.join(", ")}`),
    );
  const all = [...system.map((text) => ({ role: "system", text })), ...messages];
  dialog(exact ? "Exact messages" : "Messages, as they are now", (close) => [
    exact ? note("These match the checksum of what was sent. ", NOT_STORED) : notExact(turn),
    h("ol.sent", { tabindex: 0, "aria-label": "Messages of the request" }, all.map(message)),
    h("div.row.buttons", button("Close", close)),
  ]).classList.add("wide");
}
