// Forgetting a text everywhere. It can be confirmed only after a preview of that very text.

import { call, newestOnly } from "./api.js";
import { button, counted, dialog, fill, form, h, marked, number, stored } from "./dom.js";
import { kept } from "./place.js";

const placeName = (place) => place.replaceAll("_", " ");
const tally = (counts) =>
  h(
    "ul.row.tally",
    Object.entries(counts).map(([place, count]) => h("li.mark", `${placeName(place)}: ${number(count)}`)),
  );

/** `onforgotten` is given what to tell the user. */
export function forget(initial, onforgotten) {
  const load = newestOnly();
  dialog("Forget a text", (close, trying) => {
    const outcome = h("div.outcome", { role: "status" });
    const cancel = button("Cancel", close);
    const attributes = {
      required: true,
      rows: 2,
      autocomplete: "off",
      dir: "auto",
      "aria-label": "Text to forget",
      oninput: reset,
      onkeydown,
    };
    const text = h("textarea", attributes, initial); // An input would drop a fact's line breaks.
    const confirm = button("Forget for good", trying(apply), { class: "danger", disabled: true });
    const ask = form(trying(preview), text, h("button", "Preview"));

    function onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      ask.requestSubmit();
    }

    function reset() {
      load.cancel();
      confirm.disabled = true;
      fill(outcome);
    }

    /** The parts of the text that stay, each of which can be chosen in its place. */
    function leftovers(left, heading, label) {
      const choose = (part) => () => {
        text.value = part.text;
        ask.hidden = confirm.hidden = false;
        fill(cancel, "Cancel");
        text.focus();
        ask.requestSubmit();
      };
      const item = (part) =>
        h(
          "li.row.spread",
          h(
            "div",
            stored(part.text, "b"),
            ` in ${counted(part.count, "place")}`,
            marked(part.example.text, part.example.marks, "div.small.match"),
          ),
          button(label, choose(part), { "aria-label": `${label}: ${part.text}` }),
        );
      return left.length > 0 && h("div.caution.left", h("p", h("b", heading)), h("ul", left.map(item)));
    }

    async function preview() {
      reset();
      fill(outcome, h("p.quiet", "Looking…"));
      const asking = load("forget", { text: text.value, dry_run: true });
      const { counts, matches, remaining, left } = await asking.finally(() => load.busy || fill(outcome));
      confirm.disabled = Object.keys(counts).length === 0;
      const examples = matches.map(([place, match]) => [h("dt", placeName(place)), h("dd", stored(match))]);
      fill(
        outcome,
        confirm.disabled && !remaining && h("p", "Nothing holds this text."),
        remaining && h("p.problem", `Not all of it would go: ${remaining}`),
        leftovers(left, "Parts of it would remain", "Use this text"),
        !confirm.disabled && [
          h("h3", "It would be removed from"),
          tally(counts),
          h("dl.matches", { tabindex: 0, "aria-label": "The first matches" }, examples),
        ],
      );
    }

    async function apply() {
      let result;
      confirm.disabled = true;
      fill(outcome, h("p.working", "Forgetting… This cannot be stopped. It waits for any turn that is running."));
      const work = async () => (result = await call("forget", { text: text.value, dry_run: false }));
      await trying(work, { locked: true })();
      kept.clear(); // The search boxes may hold the text.
      if (!result) return fill(outcome, h("p", "It did not finish. Preview it again to see what is left."));
      const { counts, remaining, left } = result;
      text.value = "";
      ask.hidden = confirm.hidden = true;
      fill(
        outcome,
        h("h3", "Removed from"),
        tally(counts),
        remaining && h("p.problem", `Not all of it is gone: ${remaining}`),
        leftovers(left, "Parts of it remain", "Preview"),
      );
      fill(cancel, "Done").focus();
      const rest = left.length > 0 ? "parts of it remain" : remaining && "not from everywhere";
      await onforgotten(rest ? `The text was removed, but ${rest}.` : "Forgotten.");
    }

    if (initial) trying(preview)();
    return [
      h(
        "p.quiet",
        "The text is removed, in any letter case, from every message, fact, preference, summary and checkpoint," +
          " in every project. This cannot be undone, and does not reach exported files or the text in other words.",
      ),
      ask,
      outcome,
      h("div.row.buttons", cancel, confirm),
    ];
  });
}
