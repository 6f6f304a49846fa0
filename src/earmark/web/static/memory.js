// Preferences and facts, each with its source and history, and the ways to change them.

import { call, download } from "./api.js";
import { button, counted, day, dialog, dotted, fill, form, h, messageLink, notify, number, stored } from "./dom.js";
import { forget } from "./forget.js";

const SOURCES = {
  user: "Said by the user",
  model: "Saved by the model",
  tool: "Saved by a tool",
  client: "Saved by an MCP client",
  api: "Set directly",
};
const SHOWN = 50;

export async function showMemory(root) {
  const lists = h("div", { tabindex: -1 });
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter preferences and facts",
    oninput: () => draw(),
  });
  let known;

  async function reload() {
    known = await call("knowledge");
    draw();
  }

  /** After a change, the button that opened its dialog is gone, so the keyboard's focus needs a new home. */
  async function changed(message) {
    await reload();
    lists.focus({ preventScroll: true });
    notify(message);
  }

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const matches = (values) =>
      values.some((each) => `${textOf(each)} ${each.quote ?? ""}`.toLowerCase().includes(wanted));
    const [preferences, facts] = [known.preferences, known.facts].map((items) => items.filter(matches));
    const current = (items) => items.filter(([latest]) => !latest.until);
    const ended = [...preferences, ...facts].filter(([latest]) => latest.until);
    const none = (hint) => h("p.hint.quiet", wanted ? "None match the filter." : hint);
    fill(
      lists,
      h(
        "div.row.spread",
        h("h2", "Preferences"),
        button("Add a preference", () => editPreference(null, changed)),
      ),
      cards(current(preferences), changed) || none("None yet. Saying “I prefer tables” in a chat saves one."),
      h(
        "div.row.spread",
        h("h2", "Facts"),
        button("Add a fact", () => editFact(null, changed)),
      ),
      cards(current(facts), changed) || none("None yet. Saying “I live in Lisbon” in a chat saves one."),
      ended.length > 0 &&
        h("details.ended", h("summary", `No longer current (${number(ended.length)})`), cards(ended, changed)),
    );
  }

  await reload();
  fill(
    root,
    h(
      "div.sheet",
      h("h1", "Memory"),
      h("p.quiet", "What the agent knows in every conversation, and where it learned it."),
      h(
        "div.row",
        filter,
        button("Forget…", () => forget("", reload)),
        button("Export all", () => download()),
      ),
      lists,
    ),
  );
}

const textOf = ({ kind, key, value }) => (kind === "facts" ? String(value) : `${key}: ${value}`);

function cards(items, changed) {
  const list = h("ul.cards");
  const more = button("Show more", () => extend().focus());
  function extend() {
    const added = items.slice(list.children.length, list.children.length + SHOWN).map((each) => card(each, changed));
    list.append(...added);
    more.hidden = list.children.length === items.length;
    return added[0];
  }
  return extend() && [list, more];
}

function origin(revision) {
  const { source, quote, time, until, thread } = revision;
  const dates = time && (until ? `${day(time)} to ${day(until)}` : day(time));
  return [
    quote && quote !== revision.value && h("blockquote", stored(`“${quote}”`)),
    h("p.quiet.small", dotted(SOURCES[source] ?? source, dates, thread && messageLink(revision, thread))),
  ];
}

function card([latest, ...earlier], changed) {
  const isFact = latest.kind === "facts";
  const action = (label, onclick) =>
    button(label, onclick, { class: "link", "aria-label": `${label} ${textOf(latest)}` });
  const history = earlier.map((each) => h("li", stored(textOf(each)), origin(each)));
  return h(
    "li",
    { tabindex: -1 },
    h(
      "div.row.spread.top-aligned",
      stored(textOf(latest), "div.value"),
      h(
        "div.row.actions.small",
        !latest.until && action("Edit", () => (isFact ? editFact : editPreference)(latest, changed)),
        (isFact || !latest.until) && action("Remove", () => remove(latest, changed)),
        action("Forget", () => forget(latest.quote ?? String(latest.value), () => changed("Forgotten."))),
      ),
    ),
    origin(latest),
    earlier.length > 0 &&
      h("details", h("summary.small", counted(earlier.length, "earlier value")), h("ol.history", history)),
  );
}

/** A dialog that saves on submit. `save` returns what to tell the user. */
function confirming(title, fields, submit, save, changed) {
  dialog(title, (close, trying) =>
    form(
      trying(async () => {
        const message = await save();
        close();
        await changed(message);
      }),
      fields,
      h("div.row.buttons", button("Cancel", close), submit),
    ),
  );
}

function editFact(fact, changed) {
  const text = h("textarea", { rows: 3, required: true, maxlength: 2000, dir: "auto" }, fact && String(fact.value));
  async function save() {
    const saved = await call("save_fact", { text: text.value, replaces: fact?.key });
    return saved === text.value.trim() ? "Saved." : "That says the same as a saved fact, so nothing changed.";
  }
  const fields = [h("label", "Fact", text), fact && h("p.quiet.small", "The old wording stays on record.")];
  confirming(fact ? "Edit fact" : "Add a fact", fields, h("button.primary", "Save"), save, changed);
}

function editPreference(preference, changed) {
  const key = h("input", { required: true, placeholder: "format" });
  const value = h("input", { required: true, placeholder: "table", value: preference && String(preference.value) });
  async function save() {
    await call("set_preference", { key: preference?.key ?? key.value, value: value.value });
    return "Saved.";
  }
  const fields = [!preference && h("label", "Key", key), h("label", "Value", value)];
  confirming(
    preference ? `Edit ${preference.key}` : "Add a preference",
    fields,
    h("button.primary", "Save"),
    save,
    changed,
  );
}

function remove(item, changed) {
  const isFact = item.kind === "facts";
  async function save() {
    await (isFact ? call("remove_fact", { id: item.key }) : call("remove_preference", { key: item.key }));
    return "Removed.";
  }
  const effect = isFact
    ? "This deletes the fact and its history. Messages that state it stay, and can be recalled: Forget reaches those."
    : "The default applies again. The old value stays on record.";
  const fields = [h("blockquote", stored(textOf(item))), h("p.quiet", effect)];
  confirming(
    isFact ? "Remove this fact?" : "Remove this preference?",
    fields,
    h("button.danger", "Remove"),
    save,
    changed,
  );
}
