// What waits for the learner and why, and what it has learned and refused.

import { call, newestOnly, withTitles } from "./api.js";
import { button, counted, dotted, fill, h, messageLink, moment, notify, number, stored, sync, write } from "./dom.js";

const LISTED = 100; // The most that the API gives of each.
const FIRST = 8; // Of each, until the reader asks for all.
const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}`.replace(/\.?$/, ".");
const where = (each) => dotted(each.time && moment(each.time), each.thread && messageLink(each, each.thread));

const unread = (each) => h("li", stored(each.text), h("p.quiet.small", where(each)));

const learned = (fact) =>
  h(
    "li",
    h(
      "div.row.spread.top-aligned",
      stored(fact.text, "div.value"),
      fact.ended && h("span.mark", `Since ${fact.ended}`),
    ),
    fact.quote && fact.quote !== fact.text && h("blockquote.quiet", stored(`“${fact.quote}”`)),
    h("p.quiet.small", dotted(stored(`On ${fact.about.join(", ")}`, "span"), where(fact))),
  );

const refused = (each) =>
  h("li", stored(each.text), stored(`Not saved: ${each.reason}`, "p.small.reason"), h("p.quiet.small", where(each)));

function group(title, draw, whenEmpty, ...lead) {
  const [heading, list, hint] = [h("h2"), h("ul.cards"), h("p.hint.quiet", whenEmpty)];
  const more = button(
    "Show all",
    () => (more.remove(), show(...shown), list.children[FIRST]?.querySelector("a")?.focus()),
    { class: "link" },
  );
  const element = h("section", heading, lead, list, more, hint);
  let shown;
  function show(items, total) {
    shown = [items, total];
    more.hidden = items.length <= FIRST;
    const count =
      total === undefined && items.length === LISTED ? `the latest ${LISTED}` : number(total ?? items.length);
    write(heading, items.length ? `${title} (${count})` : title);
    sync(list, more.parentNode ? items.slice(0, FIRST) : items, draw);
    hint.hidden = items.length > 0;
  }
  return { element, show };
}

export async function showLearning(root) {
  const load = newestOnly();
  const [why, cost] = [stored("", "p"), h("p.quiet.small")];
  const readNow = button("Read them now", async () => {
    write(readNow, "Reading…");
    await call("pages", { wait: true, limit: 1 }).finally(() => write(readNow, "Read them now"));
    const { waiting } = await draw();
    notify(waiting ? `${counted(waiting, "message")} could not be read.` : "All read.", waiting > 0);
    if (!waiting) heading.focus();
  });
  const reason = h("div.caution.row.spread", why, readNow);
  const waits = group("Waiting", unread, "Nothing waits. Every message has been read.", reason);
  const refusals = group("Refused", refused, "Nothing was refused.");
  const facts = group("Learned", learned, "Nothing has been learned from a conversation yet.");
  const heading = h("h1", { tabindex: -1 }, "Learning");

  async function draw() {
    const status = await load("learning", {}, withTitles);
    reason.hidden = !status.why;
    write(why, `${sentence(status.why ?? "")} Until then, other threads are shown these words as they are.`);
    waits.show(status.unread, status.waiting);
    refusals.show(status.refused);
    facts.show(status.learned);
    const spent = `${counted(status.calls, "call")}, ${number(status.input_tokens)} tokens in and ${number(status.output_tokens)} out`;
    write(
      cost,
      [status.learner !== "local" && `Learner: ${status.learner}`, status.calls > 0 && `So far: ${spent}`]
        .filter(Boolean)
        .join(" · "),
    );
    return status;
  }

  await draw();
  const lead =
    "A model reads what you say, a batch at a time, and proposes facts. Any that your words do not bear out is refused.";
  fill(root, h("div.sheet", heading, h("p.quiet", lead), cost, waits.element, refusals.element, facts.element));
  return () => load.busy || draw();
}
