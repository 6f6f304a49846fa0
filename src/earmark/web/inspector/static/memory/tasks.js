// Unfinished tasks, which other threads may take up until they are done or closed.

import { call, newestOnly, withTitles } from "../api.js";
import { confirming } from "../dialogs.js";
import { button, day, dotted, h, messageLink, note, stored, sync } from "../dom.js";

const goalOf = (task) => task.goal || "A task with no goal";
const step = ({ status, text }) =>
  h("li", h(["blocked", "failed"].includes(status) ? "span.mark.warning" : "span.mark", status), stored(text, "span"));

export function tasks(memory) {
  const load = newestOnly();
  const [list, hint] = [h("ul.cards"), h("p.hint.quiet", "No task is unfinished.")];

  function close(task) {
    const save = () => call(`tasks/${encodeURIComponent(task.thread_id)}`, { method: "DELETE" }).then(() => "Closed.");
    const effect = "No thread will offer to take it up, and a run that is paused in it is dropped. Its messages stay.";
    confirming(
      "Close this task?",
      [h("blockquote", stored(goalOf(task))), note(effect)],
      h("button.danger", "Close it"),
      save,
      memory.changed,
    );
  }

  const card = (task) =>
    h(
      "li",
      { tabindex: -1 },
      h(
        "div.row.spread.top-aligned",
        stored(goalOf(task), "div.value"),
        button("Close", () => close(task), { class: "link small", "aria-label": `Close ${goalOf(task)}` }),
      ),
      task.steps.length > 0 && h("ol.task-steps", task.steps.map(step)),
      task.next_step && stored(`Next: ${task.next_step}`, "p"),
      task.notes && h("blockquote", stored(task.notes)),
      h("p.quiet.small", dotted(`Changed ${day(task.updated)}`, task.thread && messageLink(task, task.thread))),
    );

  async function draw() {
    const { data } = await load("tasks", { limit: 1000 }, withTitles);
    sync(list, data, card);
    hint.hidden = data.length > 0;
  }

  return { element: h("div.sheet", h("header", h("h1", { tabindex: -1 }, "Unfinished tasks")), list, hint), draw };
}
