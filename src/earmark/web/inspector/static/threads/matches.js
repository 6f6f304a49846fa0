// Stepping through the messages of the open thread that match the search box.

import { newestOnly } from "../api.js";
import { button, h, number, write } from "../dom.js";

export function matches(thread_id, query, messages) {
  const load = newestOnly();
  const status = h("span.small", { role: "status" });
  let [asked, match] = ["", null];

  async function find(index = 0) {
    asked = query();
    match = asked.trim() ? await load("inspector/match", { thread_id, index, body: { query: asked } }) : null;
    element.hidden = !match;
    if (match) write(status, `Match ${number(match.index + 1)} of ${number(match.of)}`);
  }

  const stepper = (label, step) =>
    button(label, async ({ currentTarget }) => {
      await find(match.index + step);
      if (match) await messages.reveal(await messages.open({ position: match.position }), match.spans);
      currentTarget.focus({ preventScroll: true });
    });

  const element = h(
    "div.row.finder",
    { hidden: true },
    status,
    stepper("Previous match", -1),
    stepper("Next match", 1),
  );
  return { element, find, refresh: () => asked === query() || find() };
}
