// Modal dialogs.

import { button, fill, form, h } from "./dom.js";

/**
 * A modal dialog. `build` gets a function that closes it, and one that makes an action show its failure inside it.
 * While a `locked` action runs, the dialog cannot be used or closed, since closing it would not stop the action.
 */
export function dialog(title, build) {
  const problem = h("p.problem", { role: "alert" });
  const controls = h("fieldset");
  const element = h(
    "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h("h2", title),
    controls,
    problem,
  );
  const holdOpen = (event) => event.key === "Escape" && event.preventDefault();

  function lock(on) {
    controls.disabled = on;
    element.ariaBusy = on;
    (on ? addEventListener : removeEventListener)("keydown", holdOpen);
  }

  const trying =
    (action, { locked = false } = {}) =>
    async () => {
      const focused = document.activeElement;
      fill(problem);
      if (locked) lock(true);
      try {
        await action();
      } catch (error) {
        if (!element.open) throw error;
        if (error.name !== "AbortError") fill(problem, error.message);
      } finally {
        if (locked) lock(false);
        if (locked && element.open) focused.focus();
      }
    };
  fill(
    controls,
    build(() => element.close(), trying),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

/** A dialog that runs `save` on submit, and then closes and passes what it returned to `changed`. */
export function confirming(title, fields, submit, save, changed) {
  return dialog(title, (close, trying) => {
    async function onsubmit() {
      const outcome = await save();
      close();
      await changed(outcome);
    }
    return form(trying(onsubmit, { locked: true }), fields, h("div.row.buttons", button("Cancel", close), submit));
  });
}

/** A group of radio buttons, with a label for each value. `value` is the chosen one. */
export function choice(legend, labels, chosen = Object.keys(labels)[0]) {
  const option = ([value, label]) =>
    h("label.option", h("input", { type: "radio", name: legend, value, checked: value === chosen }), label);
  const element = h("fieldset.choice", h("legend", legend), Object.entries(labels).map(option));
  return { element, value: () => element.querySelector(":checked").value };
}
