// A thread's messages, a page at a time, each marked with where it is now.

import { call, newestOnly } from "./api.js";
import { button, fill, h, marked, moment, number, stored, sync } from "./dom.js";

const PLACES = {
  window: ["In the window", "The model reads this on every turn."],
  summarized: ["Summarized", "It has left the window. The summary covers it, and recall can bring it back."],
  dropped: ["Out of the window", "No summary covers it, but recall can bring it back."],
  unseen: ["Not yet seen", "The model has not replied since it was added. Recall can find it."],
  system: ["Instructions", "System messages are kept apart from the window."],
};
const FLAGS = {
  clipped: ["Clipped", "A request showed only part of it: it was too long, or an old tool result."],
  added: ["Added", "No turn produced it, so it has no receipt."],
  "no reply": ["No reply", "The model call failed, was stopped or is still running, or the message was only stored."],
  "cut short": ["Cut short", "The model reached its limit on output before it had finished."],
  filtered: ["Filtered", "The provider’s content filter stopped this reply."],
  refused: ["Refused", "The model declined to answer."],
  "stopped at the limit": ["Stopped", "The turn used all the rounds of tool calls that it was allowed."],
  "stopped in a loop": ["Stopped", "The same tool calls kept giving the same results."],
};
export const meaningOf = (flag) => FLAGS[flag]?.[1];

export const speaker = ({ role, name }) =>
  h("b.speaker", role.charAt(0).toUpperCase() + role.slice(1), name && [" ", h("bdi.quiet", name)]);

const mark = (selector, [label, title]) => h(`span.mark${selector}`, { title }, label);

/** `turnAt` gives the index of the turn that begins at a position, or -1. */
export function transcript(thread_id, { turnAt, onexplain, onpage }) {
  const load = newestOnly();
  const list = h("ol.messages", { tabindex: 0, "aria-label": "Messages" });
  const range = h("span.quiet.small", { role: "status" });
  const turner = (label, name, position) =>
    button(
      label,
      async ({ currentTarget }) =>
        currentTarget.ariaDisabled === "true" || onpage((await open({ position: position() })).position),
      { "aria-label": name, title: name },
    );
  const back = [turner("«", "First page", () => 0), turner("‹", "Earlier messages", () => page.start - 1)];
  const on = [turner("›", "Later messages", () => page.start + page.size), turner("»", "Last page", () => page.total)];
  const at = (position) => list.children[position - page.start];
  const body = (message) => (message.calls || message.role === "tool" ? "div.body.code" : "div.body");
  let page;
  let lit = [0, -1];

  /** Show a message whole, with the spans highlighted. */
  async function expand(message, spans = []) {
    const element = at(message.position);
    const text = message.more ? await call("whole_text", { thread_id, message_id: message.message_id }) : message.text;
    element.querySelector(".body").replaceWith(marked(text, spans, body(message)));
    element.focus({ preventScroll: true });
    element.querySelector(".rest")?.remove();
  }

  function item(message) {
    const { index, flag } = message;
    return h(
      `li.message.${message.place}`,
      { tabindex: -1 },
      h(
        "div.row.small",
        speaker(message),
        h("span.quiet", moment(message.time)),
        message.role === "assistant" &&
          index >= 0 &&
          button("Why?", () => onexplain(index, message.request), {
            class: "link",
            "aria-label": `Why? Turn ${index + 1}`,
          }),
        h(
          "span.marks",
          FLAGS[flag] && mark(flag === "added" ? "" : ".warning", FLAGS[flag]),
          message.clipped && mark(".warning", FLAGS.clipped),
          mark(`.${message.place}`, PLACES[message.place]),
        ),
      ),
      stored(message.text, body(message)),
      message.blocks.length > 0 && h("p.quiet.small", `Also holds: ${message.blocks.join(", ")}`),
      message.more > 0 &&
        button(`Show ${number(message.more)} more characters`, () => expand(message), { class: "link rest" }),
    );
  }

  function highlight(first, last) {
    lit = [first, last];
    for (const { position } of page.messages)
      at(position).classList.toggle("lit", position >= first && position <= last);
  }

  async function draw(where) {
    page = await load("page", { thread_id, ...where });
    const stop = page.start + page.messages.length;
    sync(
      list,
      page.messages.map((each) => ({ ...each, index: turnAt(each.turn) })),
      item,
    );
    const said = page.total ? `${number(page.start + 1)}–${number(stop)} of ${number(page.total)}` : "No messages";
    if (range.textContent !== said) fill(range, said);
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    for (const each of back) each.ariaDisabled = page.start === 0;
    for (const each of on) each.ariaDisabled = stop >= page.total;
    for (const each of [...back, ...on]) each.hidden = page.total <= page.size;
    highlight(...lit);
  }

  const scroll = () => (list.scrollTop = (at(page.position)?.offsetTop ?? 0) - list.clientHeight / 4);

  /** Scroll to a position, a message or the end, and return the message there. */
  async function open(where) {
    await draw(where);
    scroll();
    return page.messages[page.position - page.start];
  }

  /** A reader who can see the last message goes on to the new ones. Any other stays where they are. */
  async function refresh() {
    if (load.busy) return;
    const { start, total } = page;
    const atEnd = !total || at(total - 1)?.offsetTop < list.scrollTop + list.clientHeight;
    await draw(atEnd ? {} : { position: start });
    if (atEnd && page.total !== total) scroll();
  }

  /** Bring a message of the open page into view, or the part of it that the spans cover. */
  async function reveal(message, spans = []) {
    if (spans.length) await expand(message, spans);
    const element = at(message.position);
    if (!element) return;
    for (const each of list.querySelectorAll(".linked")) each.classList.remove("linked");
    element.classList.add("linked");
    element.focus({ preventScroll: true });
    const target = element.querySelector("mark") ?? element;
    const fits = target.getBoundingClientRect().height < list.clientHeight;
    target.scrollIntoView({ block: fits ? "center" : "start" });
  }

  const pager = h("div.row.pager", range, back, on);
  const element = h("section.transcript", h("div.row.spread", h("h2", "Transcript"), pager), list);
  return { element, open, refresh, highlight, reveal };
}
