// Unfinished tasks, preferences and facts, each with its source and history.

import { call, download } from "./api.js";
import { button, counted, day, dotted, fill, h, messageLink, notify, number, stored, sync } from "./dom.js";
import { editFact, editPreference, remove, textOf } from "./editing.js";
import { forget } from "./forget.js";
import { keepScroll, kept, project } from "./place.js";

const SOURCES = {
  user: "Said by the user",
  model: "Saved by the model",
  tool: "Saved by a tool",
  client: "Saved by an MCP client",
  api: "Set directly",
};
const SHOWN = 50;
const ANSWER = /^(.*) \(asked: "(.*)"\)$/s; // A short answer is stored with its question.

const folded = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();

export async function showMemory(root) {
  const filter = h("input", {
    type: "search",
    autocomplete: "off",
    placeholder: "Filter",
    "aria-label": "Filter preferences and facts",
    value: kept.get("memory.filter", ""),
    oninput: () => (kept.set("memory.filter", filter.value), draw()),
  });
  const lists = {
    tasks: cards("tasks", taskCard, { first: 3 }),
    preferences: cards("preferences", card, { whenEmpty: "None yet. Saying “I prefer tables” in a chat saves one." }),
    local: cards("local", (each) => h("li", { tabindex: -1 }, override(each))),
    facts: cards("facts", card, { whenEmpty: "None yet. Saying “I live in Lisbon” in a chat saves one." }),
    ended: cards("ended", card),
  };
  const group = (title, list, action) => h("section", h("div.row.spread", h("h2", title), action), list.element);
  const tasks = group("Unfinished tasks", lists.tasks);
  const local = group("Preferences for one thread or project", lists.local);
  const endedTitle = h("summary");
  const ended = h(
    "details.ended",
    { open: kept.get("memory.ended", false), ontoggle: () => kept.set("memory.ended", ended.open) },
    endedTitle,
    lists.ended.element,
  );
  let [known, loads] = [undefined, 0];

  async function reload() {
    const [mine, where] = [++loads, { project: project() }];
    const [knowledge, unfinished] = await Promise.all([
      call("knowledge", { ...where, catch_up: !known }),
      call("tasks", where),
    ]);
    if (mine !== loads) return;
    known = { ...knowledge, tasks: unfinished };
    draw();
  }

  /** Tells the user of a change, and of what it did besides. */
  async function changed(message, item = {}) {
    const holding = () => known.facts.map(([latest]) => latest).filter((each) => !each.until);
    const before = holding();
    await reload();
    const now = new Set(holding().map(textOf));
    const replaced = item.added ? before.map(textOf).filter((text) => !now.has(text)) : [];
    const overriding = item.saved ? known.overrides.filter((each) => overrides(each, item.saved)).length : 0;
    const besides = [
      replaced.length > 0 && `It replaces “${replaced.join("” and “")}”.`,
      overriding > 0 && `It is still overridden in ${counted(overriding, "thread or project", "threads or projects")}.`,
    ];
    notify([message, ...besides].filter(Boolean).join(" "));
  }

  function forgetting(text) {
    forget(text, async (message) => {
      filter.value = "";
      await changed(message);
    });
  }

  function draw() {
    const wanted = folded(filter.value.trim());
    const holds = (...texts) => folded(texts.join(" ")).includes(wanted);
    const matches = (values) => values.some((each) => holds(textOf(each), each.quote));
    const [preferences, facts] = [known.preferences, known.facts].map((items) => items.filter(matches));
    const current = (items) => items.filter(([latest]) => !latest.until);
    const saved = current(known.preferences).map(([latest]) => latest);
    const past = [...preferences, ...facts].filter(([latest]) => latest.until).map((values) => ({ values }));
    const withOverrides = (values) => ({
      values,
      beaten: known.overrides.filter((each) => overrides(each, values[0])),
    });
    const alone = known.overrides.filter((each) => !saved.some((one) => overrides(each, one) || isSame(each, one)));
    const taskWords = (task) => [task.goal, task.next_step, task.notes, ...task.steps.map((step) => step.text)];

    lists.preferences.show(current(preferences).map(withOverrides), wanted);
    lists.facts.show(
      current(facts).map((values) => ({ values })),
      wanted,
    );
    tasks.hidden = !lists.tasks.show(known.tasks.filter((task) => holds(...taskWords(task))));
    local.hidden = !lists.local.show(alone.filter((each) => matches([each])));
    ended.hidden = !lists.ended.show(past);
    fill(endedTitle, `No longer current (${number(past.length)})`);
  }

  const action = (label, item, onclick, where = "") =>
    button(label, onclick, { class: "link", "aria-label": `${label} ${textOf(item)}${where}` });

  function override(item) {
    const place = item.only_in
      ? ["the thread ", messageLink({ thread_id: item.only_in, message_id: item.message_id }, item.thread)]
      : ["the project ", h("bdi", item.project)];
    return h(
      "div.row.spread.override",
      h("div", stored(textOf(item), "b"), " holds in ", place),
      action("Remove", item, () => remove(item, changed), ` from ${item.only_in ? item.thread : item.project}`),
    );
  }

  function card({ values: [latest, ...earlier], beaten = [] }) {
    const isFact = latest.kind === "facts";
    const history = earlier.map((each) => h("li", stored(textOf(each)), origin(each)));
    const [, answer, question] = (isFact && ANSWER.exec(latest.value)) || [];
    return h(
      "li",
      { tabindex: -1 },
      question && stored(question, "div.quiet.question"),
      h(
        "div.row.spread.top-aligned",
        stored(answer ?? textOf(latest), "div.value"),
        h(
          "div.row.actions.small",
          !latest.until && action("Edit", latest, () => (isFact ? editFact : editPreference)(latest, changed)),
          (isFact || !latest.until) && action("Remove", latest, () => remove(latest, changed)),
          action("Forget", latest, () => forgetting(latest.quote ?? answer ?? String(latest.value))),
        ),
      ),
      origin(latest, answer),
      beaten.length > 0 && h("div.caution", h("p.small", "Overridden:"), beaten.map(override)),
      earlier.length > 0 &&
        h("details", h("summary.small", counted(earlier.length, "earlier value")), h("ol.history", history)),
    );
  }

  await reload();
  fill(
    root,
    h(
      "div.sheet",
      h("h1", { tabindex: -1 }, "Memory"),
      h("p.quiet", "What the agent knows in every conversation, and where it learned it."),
      h(
        "div.row",
        filter,
        button("Forget…", () => forgetting("")),
        button("Export all", () => download({ project: project() }, "earmark-memory.json")),
      ),
      tasks,
      group(
        "Preferences",
        lists.preferences,
        button("Add a preference", () => editPreference(null, changed)),
      ),
      local,
      group(
        "Facts",
        lists.facts,
        button("Add a fact", () => editFact(null, changed)),
      ),
      ended,
    ),
  );
  if (root.isConnected) keepScroll("memory.scroll", root.parentElement, root);
  return reload;
}

const isSame = (a, b) => a.key === b.key && a.project === b.project && a.only_in === b.only_in;

/** Whether a thread's or project's preference beats this saved one. */
const overrides = (narrow, saved) =>
  narrow.key === saved.key && !isSame(narrow, saved) && (!saved.project || narrow.project === saved.project);

/** A list that grows on request, and keeps its length through changes, Back and reload. */
function cards(name, draw, { whenEmpty, first = SHOWN } = {}) {
  const list = h("ul.cards");
  const hint = h("p.hint.quiet", { tabindex: -1 });
  const more = button("Show more", () => {
    const before = list.children.length;
    kept.set(`memory.${name}.length`, (length = before + SHOWN));
    show(all);
    list.children[before].focus();
  });
  let [all, length] = [[], kept.get(`memory.${name}.length`, first)];

  function show(items, filtered) {
    all = items;
    sync(list, items.slice(0, length), draw);
    more.hidden = items.length <= length;
    hint.hidden = items.length > 0 || !whenEmpty;
    fill(hint, !hint.hidden && (filtered ? "None match the filter." : whenEmpty));
    return items.length;
  }
  return { element: [list, more, hint], show };
}

function origin({ source, quote, value, time, until, thread, thread_id, message_id, project }, answer) {
  const dates = time && (until ? `${day(time)} to ${day(until)}` : day(time));
  const link = thread && messageLink({ thread_id, message_id }, thread);
  return [
    quote && quote !== (answer ?? value) && h("blockquote", stored(`“${quote}”`)),
    h("p.quiet.small", dotted(SOURCES[source] ?? source, dates, link, projectMark(project))),
  ];
}

const projectMark = (name) => name && h("span.mark.window", "Project: ", h("bdi", name));

function taskCard(task) {
  const step = ({ status, text }) =>
    h(
      "li",
      h(["blocked", "failed"].includes(status) ? "span.mark.warning" : "span.mark", status),
      stored(text, "span"),
    );
  return h(
    "li",
    { tabindex: -1 },
    stored(task.goal || "A task with no goal", "div.value"),
    task.steps.length > 0 && h("ol.task-steps", task.steps.map(step)),
    task.next_step && stored(`Next: ${task.next_step}`, "p"),
    task.notes && h("blockquote", stored(task.notes)),
    h(
      "p.quiet.small",
      dotted(`Changed ${day(task.updated)}`, messageLink(task, task.thread), projectMark(task.project)),
    ),
  );
}
