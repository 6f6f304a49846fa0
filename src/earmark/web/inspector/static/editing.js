// The dialogs that add, edit and remove a fact or a preference.

import { call } from "./api.js";
import { button, dialog, form, h, stored } from "./dom.js";
import { project } from "./place.js";

export const textOf = ({ kind, key, value }) => (kind === "facts" ? String(value) : `${key}: ${value}`);

/** An item is changed where it is stored. A new one goes in the project that is open. */
const home = (item) => (item ? (item.project ?? "") : project());

/** A dialog that saves on submit. `save` returns the arguments for `changed`. */
function confirming(title, fields, submit, save, changed) {
  dialog(title, (close, trying) =>
    form(
      trying(
        async () => {
          const outcome = await save();
          close();
          await changed(...outcome);
        },
        { locked: true },
      ),
      fields,
      h("div.row.buttons", button("Cancel", close), submit),
    ),
  );
}

export function editFact(fact, changed) {
  const text = h("textarea", { rows: 3, required: true, maxlength: 2000, dir: "auto" }, fact && String(fact.value));
  async function save() {
    const saved = await call("save_fact", { text: text.value, replaces: fact?.key, project: home(fact) });
    const message = saved === text.value.trim() ? "Saved." : "That says the same as a saved fact, so nothing changed.";
    return [message, { added: !fact }];
  }
  const fields = [h("label", "Fact", text), fact && h("p.quiet.small", "The old wording stays on record.")];
  confirming(fact ? "Edit fact" : "Add a fact", fields, h("button.primary", "Save"), save, changed);
}

export function editPreference(preference, changed) {
  const key = h("input", { required: true, placeholder: "format" });
  const value = h("input", { required: true, placeholder: "table", value: preference && String(preference.value) });
  async function save() {
    await call("set_preference", { key: preference?.key ?? key.value, value: value.value, project: home(preference) });
    return ["Saved.", { saved: preference }];
  }
  const fields = [!preference && h("label", "Key", key), h("label", "Value", value)];
  const title = preference ? `Edit ${preference.key}` : "Add a preference";
  confirming(title, fields, h("button.primary", "Save"), save, changed);
}

export function remove(item, changed) {
  const isFact = item.kind === "facts";
  async function save() {
    if (isFact) await call("remove_fact", { id: item.key, project: home(item) });
    else await call("remove_preference", { key: item.key, project: home(item), thread_id: item.only_in });
    return ["Removed."];
  }
  const fallback =
    item.only_in || item.project ? "The saved value, or else the default, applies there" : "The default applies";
  const effect = isFact
    ? "This deletes the fact and its history. Messages that state it stay, and can be recalled: Forget reaches those."
    : `${fallback} again. The old value stays on record.`;
  const fields = [h("blockquote", stored(textOf(item))), h("p.quiet", effect)];
  const title = isFact ? "Remove this fact?" : "Remove this preference?";
  confirming(title, fields, h("button.danger", "Remove"), save, changed);
}
