// Preferences, each with its source, its earlier values, and the threads and projects that override it.

import { call, newestOnly } from "../api.js";
import { confirming } from "../dialogs.js";
import { button, counted, h, messageLink, note, stored, sync } from "../dom.js";
import { origin } from "./fact.js";
import { projectMark } from "./formats.js";

const textOf = ({ key, value }) => `${key}: ${value}`;
const pathOf = (key) => `preferences/${encodeURIComponent(key)}`;
const isSame = (a, b) => a.key === b.key && a.project === b.project && a.only_in === b.only_in;

/** Whether a thread's or project's preference beats this saved one. */
const beats = (narrow, saved) =>
  narrow.key === saved.key && !isSame(narrow, saved) && (!saved.project || narrow.project === saved.project);

const action = (label, item, onclick, where = "") =>
  button(label, onclick, { class: "link", "aria-label": `${label} ${textOf(item)}${where}` });

export function preferences(memory) {
  const load = newestOnly();
  const [current, local, past] = [h("ul.cards"), h("ul.cards"), h("ul.cards")];
  const hint = h("p.hint.quiet", "None yet. Saying “I prefer tables” in a chat saves one.");
  const localSection = h("section", h("h2", "For one thread or project"), local);
  const pastSection = h("section", h("h2", "No longer set"), past);
  let overrides = [];

  function edit(item) {
    const key = h("input", { required: true, placeholder: "format" });
    const value = h("input", { required: true, placeholder: "table", value: item && String(item.value) });
    async function save() {
      const project = item ? (item.project ?? "") : undefined;
      await call(pathOf(item?.key ?? key.value), { method: "PUT", project, body: { value: value.value } });
      const count = overrides.filter((each) => item && beats(each, item)).length;
      return count
        ? `Saved. It is still overridden in ${counted(count, "thread or project", "threads or projects")}.`
        : "Saved.";
    }
    const fields = [!item && h("label", "Key", key), h("label", "Value", value)];
    confirming(
      item ? `Edit ${item.key}` : "Add a preference",
      fields,
      h("button.primary", "Save"),
      save,
      memory.changed,
    );
  }

  function remove(item) {
    const { key, only_in, project } = item;
    const [path, options] = only_in
      ? ["inspector/remove_override", { thread_id: only_in, key }]
      : [pathOf(key), { project: project ?? "" }];
    const save = () => call(path, { method: "DELETE", ...options }).then(() => "Removed.");
    const fallback = only_in || project ? "The saved value, or else the default, applies there" : "The default applies";
    const fields = [h("blockquote", stored(textOf(item))), note(`${fallback} again. The old value stays on record.`)];
    confirming("Remove this preference?", fields, h("button.danger", "Remove"), save, memory.changed);
  }

  function override(item) {
    const place = item.only_in
      ? ["the thread ", messageLink({ thread_id: item.only_in, message_id: item.message_id }, item.thread)]
      : ["the project ", h("bdi", item.project)];
    return h(
      "div.row.spread.override",
      h("div", stored(textOf(item), "b"), " holds in ", place),
      action("Remove", item, () => remove(item), ` from ${item.only_in ? item.thread : item.project}`),
    );
  }

  function card({ values: [latest, ...earlier], beaten = [] }) {
    const history = earlier.map((each) => h("li", stored(textOf(each)), origin(each)));
    return h(
      "li",
      { tabindex: -1, "data-id": `${latest.key} ${latest.project}` },
      h(
        "div.row.spread.top-aligned",
        h("div", stored(textOf(latest), "span.value"), " ", projectMark(latest.project)),
        h(
          "div.row.actions.small",
          !latest.until && [action("Edit", latest, () => edit(latest)), action("Remove", latest, () => remove(latest))],
          action("Forget", latest, () => memory.forget([latest.quote ?? String(latest.value)])),
        ),
      ),
      origin(latest),
      beaten.length > 0 && h("div.caution", h("p.small", "Overridden:"), beaten.map(override)),
      earlier.length > 0 &&
        h("details", h("summary.small", counted(earlier.length, "earlier value")), h("ol.history", history)),
    );
  }

  async function draw() {
    const known = await load("inspector/preferences");
    ({ overrides } = known);
    const { set = [], ended = [] } = Object.groupBy(known.saved, ([latest]) => (latest.until ? "ended" : "set"));
    const alone = overrides.filter((each) => !set.some(([latest]) => beats(each, latest) || isSame(each, latest)));
    sync(
      current,
      set.map((values) => ({ values, beaten: overrides.filter((each) => beats(each, values[0])) })),
      card,
    );
    sync(local, alone, (each) => h("li", { tabindex: -1 }, override(each)));
    sync(
      past,
      ended.map((values) => ({ values })),
      card,
    );
    [hint.hidden, localSection.hidden, pastSection.hidden] = [set.length > 0, !alone.length, !ended.length];
  }

  const add = button("Add", () => edit(null), { class: "primary", "aria-label": "Add a preference" });
  const header = h("header.row.spread", h("h1", { tabindex: -1 }, "Preferences"), add);
  return { element: h("div.sheet", header, current, hint, localSection, pastSection), draw };
}
