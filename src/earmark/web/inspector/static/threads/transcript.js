// A thread's messages, a page at a time, each marked with where it is now.

import { call, newestOnly } from "../api.js";
import { button, h, marked, moment, number, stored, sync, write } from "../dom.js";

const PLACES = {
  window: ["In the window", "The model reads this on every turn."],
  summarized: ["Summarized", "It has left the window. The summary covers it, and recall can bring it back."],
  dropped: ["Out of the window", "No summary covers it, but recall can bring it back."],
  unseen: ["Not yet seen", "The model has not replied since it was added. Recall can find it."],
  system: ["Instructions", "System messages are kept apart from the window."],
};
const FLAGS = {
  clipped: ["Clipped", "A request showed only part of it: it was too long, or an old tool result."],
  partial: ["Sent in part", "A request left out an image or file of it, or some of its text."],
  imported: ["Imported", "It came from a file, with no receipt."],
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
export function transcript(thread_id, { turnAt, imported, onexplain, onpage }) {
  const load = newestOnly();
  const list = h("ol.messages", { tabindex: 0, "aria-label": "Messages", onkeydown, onfocusin });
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
  let current; // The position of the message that had the focus last.
  const expanded = new Map(); // By message id: the checksum, whole text and spans of those that are shown whole.

  /** Only the buttons of the message that has the focus are Tab stops, so that Tab leaves a long list at once. */
  function onfocusin({ target }) {
    const holder = target.closest(".message");
    if (holder) current = page.start + [...list.children].indexOf(holder);
    for (const each of list.querySelectorAll("button")) each.tabIndex = holder?.contains(each) ? 0 : -1;
  }

  /** The arrows go from message to message, and scroll through a long one. Enter asks why. */
  function onkeydown(event) {
    const holder = event.target.closest(".message");
    if (event.key === "Enter" && event.target === holder) return holder.querySelector(".why")?.click();
    if (!["ArrowUp", "ArrowDown"].includes(event.key)) return;
    const [isDown, view] = [event.key === "ArrowDown", list.getBoundingClientRect()];
    const beyond = (each) =>
      isDown ? each.getBoundingClientRect().bottom - view.bottom : view.top - each.getBoundingClientRect().top;
    if (holder && beyond(holder) > 1) return;
    const inView = [...list.children].filter(
      (each) => each.getBoundingClientRect().bottom > view.top && each.getBoundingClientRect().top < view.bottom,
    );
    const next = holder ? (isDown ? holder.nextSibling : holder.previousSibling) : inView.at(isDown ? 0 : -1);
    event.preventDefault();
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }

  /** Show a message whole, with the spans highlighted. */
  async function expand(message, spans = []) {
    const element = at(message.position);
    const text = message.more
      ? await call("inspector/whole_text", { thread_id, message_id: message.message_id })
      : message.text;
    expanded.set(message.message_id, { checksum: message.checksum, text, spans });
    element.querySelector(".body").replaceWith(marked(text, spans, body(message)));
    element.focus({ preventScroll: true });
    element.querySelector(".rest")?.remove();
  }

  function item(message) {
    const { index } = message;
    const flag = imported && message.flag === "added" ? "imported" : message.flag;
    const whole = expanded.get(message.message_id)?.checksum === message.checksum && expanded.get(message.message_id);
    return h(
      `li.message.${message.place}`,
      { tabindex: -1, "data-id": message.message_id },
      h(
        "div.row.small",
        speaker(message),
        h("span.quiet", moment(message.time)),
        message.role === "assistant" &&
          index >= 0 &&
          button("Why?", () => onexplain(index, message.request), {
            class: "link why",
            tabindex: -1,
            "aria-label": `Why? Turn ${index + 1}`,
          }),
        h(
          "span.marks",
          FLAGS[flag] && mark(message.flag === "added" ? "" : ".warning", FLAGS[flag]),
          message.clipped && mark(".warning", message.blocks.length ? FLAGS.partial : FLAGS.clipped),
          mark(`.${message.place}`, PLACES[message.place]),
        ),
      ),
      whole ? marked(whole.text, whole.spans, body(message)) : stored(message.text, body(message)),
      message.blocks.length > 0 && h("p.quiet.small", `Also holds: ${message.blocks.join(", ")}`),
      message.more > 0 &&
        !whole &&
        button(`Show ${number(message.more)} more characters`, () => expand(message), {
          class: "link rest",
          tabindex: -1,
        }),
    );
  }

  function highlight(first, last) {
    lit = [first, last];
    for (const { position } of page.messages)
      at(position).classList.toggle("lit", position >= first && position <= last);
  }

  async function draw(where) {
    page = await load("inspector/page", { thread_id, ...where });
    const stop = page.start + page.messages.length;
    sync(
      list,
      page.messages.map((each) => ({ ...each, index: turnAt(each.turn) })),
      item,
    );
    const said = page.total ? `${number(page.start + 1)}–${number(stop)} of ${number(page.total)}` : "No messages";
    write(range, said);
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    for (const each of back) each.ariaDisabled = page.start === 0;
    for (const each of on) each.ariaDisabled = stop >= page.total;
    pager.hidden = page.total <= page.size;
    highlight(...lit);
  }

  const scroll = () => (list.scrollTop = (at(page.position)?.offsetTop ?? 0) - list.clientHeight / 4);

  /** Scroll to a position, a message or the end, and return the message there. */
  async function open(where) {
    await draw(where);
    scroll();
    return page.messages[page.position - page.start];
  }

  /** A reader who can see the last message goes on to the new ones, unless on a message. Any other stays where they are. */
  async function refresh() {
    if (load.busy) return;
    const { start, total } = page;
    const isReading = document.activeElement.closest(".message");
    const atEnd = !total || (!isReading && at(total - 1)?.offsetTop < list.scrollTop + list.clientHeight);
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
  const focus = () => (at(current) ?? list).focus();
  return { element: list, pager, open, refresh, highlight, reveal, focus };
}
