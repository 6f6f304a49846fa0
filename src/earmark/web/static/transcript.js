// A thread's messages, a page at a time, each marked with where it is now.

import { call, newestOnly } from "./api.js";
import { button, fill, h, moment, number, stored } from "./dom.js";

const PLACES = {
  window: ["In the window", "The model reads this on every turn."],
  summarized: ["Summarized", "It has left the window. The summary covers it, and recall can bring it back."],
  dropped: ["Out of the window", "No summary covers it, but recall can bring it back."],
  unseen: ["Not yet seen", "No turn has run since it was added. Recall can find it."],
  system: ["Instructions", "System messages are kept apart from the window."],
};
const CLIPPED = "It was too long for a request, so the model saw only its start and end.";

export const speaker = ({ role, name }) =>
  h("b.speaker", role.charAt(0).toUpperCase() + role.slice(1), name && [" ", h("bdi.quiet", name)]);

/** `turnAt` gives the index of the turn that a position is in, or -1. */
export function transcript(thread, turnAt, onexplain) {
  const load = newestOnly();
  const list = h("ol.messages", { tabindex: 0, "aria-label": "Messages" });
  const range = h("span.quiet.small", { role: "status" });
  const turner = (label, name, position) =>
    button(label, (event) => event.currentTarget.ariaDisabled === "true" || open({ position: position() }), {
      "aria-label": name,
      title: name,
    });
  const back = [turner("«", "First page", () => 0), turner("‹", "Earlier messages", () => page.start - 1)];
  const on = [turner("›", "Later messages", () => page.start + page.size), turner("»", "Last page", () => page.total)];
  const at = (position) => list.children[position - page.start];
  let page;
  let lit = [0, -1];

  function item(message) {
    const [place, meaning] = PLACES[message.place];
    const text = stored(message.text, message.calls || message.role === "tool" ? "div.code" : "div");
    const rest =
      message.more > 0 &&
      button(
        `Show ${number(message.more)} more characters`,
        async () => {
          fill(text, await call("whole_text", { thread_id: thread.id, message_id: message.message_id }));
          rest.closest("li").focus({ preventScroll: true });
          rest.remove();
        },
        { class: "link" },
      );
    const turn = message.role === "assistant" && message.place !== "unseen" ? turnAt(message.position) : -1;
    return h(
      `li.message.${message.place}`,
      { tabindex: -1 },
      h(
        "div.row.small",
        speaker(message),
        h("span.quiet", moment(message.time)),
        turn >= 0 && button("Why?", () => onexplain(turn), { class: "link", "aria-label": `Why? Turn ${turn + 1}` }),
        h(
          "span.marks",
          message.clipped && h("span.mark.warning", { title: CLIPPED }, "Clipped"),
          h(`span.mark.${message.place}`, { title: meaning }, place),
        ),
      ),
      text,
      message.blocks.length > 0 && h("p.quiet.small", `Also holds: ${message.blocks.join(", ")}`),
      rest,
    );
  }

  function highlight(first, last) {
    lit = [first, last];
    page.messages.forEach(({ position }) =>
      at(position).classList.toggle("lit", position >= first && position <= last),
    );
  }

  /** Scroll to a position, a message or the end, and return its position. */
  async function open(where) {
    page = await load("page", { thread_id: thread.id, ...where });
    const stop = page.start + page.messages.length;
    fill(list, page.messages.map(item));
    fill(range, page.total ? `${number(page.start + 1)}–${number(stop)} of ${number(page.total)}` : "No messages");
    // Not `disabled`, which would drop the keyboard's focus on reaching either end.
    for (const each of back) each.ariaDisabled = page.start === 0;
    for (const each of on) each.ariaDisabled = stop >= page.total;
    for (const each of [...back, ...on]) each.hidden = page.total <= page.size;
    highlight(...lit);
    list.scrollTop = (at(page.position)?.offsetTop ?? 0) - list.clientHeight / 4;
    return page.position;
  }

  function reveal(position) {
    at(position).classList.add("linked");
    return at(position);
  }

  const pager = h("div.row.pager", range, back, on);
  return {
    element: h("section.transcript", h("div.row.spread", h("h2", "Transcript"), pager), list),
    open,
    highlight,
    reveal,
  };
}
