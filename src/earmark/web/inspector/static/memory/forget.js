// Forgetting a text everywhere, with any parts of it that stand alone. Only what was previewed can be confirmed.

import { call, newestOnly } from "../api.js";
import { dialog } from "../dialogs.js";
import { button, counted, fill, form, h, marked, note, number, stored } from "../dom.js";
import { kept } from "../place.js";

const FIRST = 20; // Matches that are shown unasked.
const placeName = (place) => place.replaceAll("_", " ");
const isFound = ({ counts }) => Object.keys(counts).length > 0;

function matchList(matches) {
  const rows = (some) => some.flatMap(([place, match]) => [h("dt", placeName(place)), h("dd", stored(match))]);
  const list = h("dl.matches", { tabindex: 0, "aria-label": "Matches" }, rows(matches.slice(0, FIRST)));
  function showAll({ target }) {
    fill(list, rows(matches)).focus();
    target.remove();
  }
  return [
    list,
    matches.length > FIRST && button(`Show all ${number(matches.length)} matches`, showAll, { class: "link" }),
  ];
}

function places({ text, counts, matches }, isOneOfSeveral) {
  const tally = Object.entries(counts).map(([place, count]) => h("li.mark", `${placeName(place)}: ${number(count)}`));
  return h(
    "div.found",
    isOneOfSeveral && stored(`“${text}”`, "b"),
    h("ul.row.tally", tally),
    matches.length > 0 && matchList(matches),
  );
}

/**
 * Returns the dialog. `whole` is a further text whose parts should be looked for.
 * `onforgotten` is given what to tell the user.
 */
export function forget([initial = "", ...others], whole, onforgotten) {
  const load = newestOnly();
  const also = new Set(others);
  const looked = new Set([initial, whole]); // Whatever is chosen later, the user is told what stays of these.

  return dialog("Forget a text", (close, trying) => {
    const [outcome, chosen] = [h("div.outcome", { role: "status" }), h("ul.also")];
    const cancel = button("Cancel", close);
    const attributes = { required: true, rows: 2, autocomplete: "off", dir: "auto", "aria-label": "Text to forget" };
    const text = h("textarea", { ...attributes, oninput: reset, onkeydown }, initial); // An input would drop line breaks.
    const confirm = button("Forget for good", trying(apply), { class: "danger", disabled: true });
    const ask = form(trying(preview), text, h("button", "Preview"));
    const texts = () => [...new Set([text.value, ...also])].filter(Boolean);
    const request = (dry_run) => ({ body: { texts: texts(), whole: [...looked].join("\n"), dry_run } });

    function onkeydown(event) {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      ask.requestSubmit();
    }

    function reset() {
      load.cancel();
      confirm.disabled = true;
      fill(outcome);
      const drop = (each) =>
        button("Keep", () => choose(() => also.delete(each)), { class: "link", "aria-label": `Keep ${each}` });
      fill(
        chosen,
        [...also].map((each) => h("li.row.spread", h("span", "And also: ", stored(each, "b")), drop(each))),
      );
    }

    async function choose(change) {
      change();
      confirm.hidden = false;
      await trying(preview)();
      (confirm.disabled ? cancel : (outcome.querySelector(".left button, .matches") ?? cancel)).focus();
    }

    /** The parts that stay, each of which can be forgotten too. */
    function leftovers(left, heading) {
      const item = (part) =>
        h(
          "li.row.spread",
          h(
            "div",
            stored(part.text, "b"),
            ` in ${counted(part.count, "place")}`,
            marked(part.example.text, part.example.marks, "div.small.match"),
          ),
          button("Forget this too", () => choose(() => also.add(part.text)), {
            "aria-label": `Forget this too: ${part.text}`,
          }),
        );
      return left.length > 0 && h("div.caution.left", h("p", h("b", heading)), h("ul", left.map(item)));
    }

    function report({ results, left }, [stays, partsStay, removed]) {
      const reasons = [...new Set(results.map((each) => each.remaining).filter(Boolean))];
      const found = results.filter(isFound);
      fill(
        outcome,
        reasons.map((reason) => stored(`${stays}: ${reason}.`, "p.problem")),
        leftovers(left, partsStay),
        found.length > 0
          ? [h("h3", removed), found.map((each) => places(each, results.length > 1))]
          : !reasons.length && h("p", "Nothing holds this text."),
      );
      return left.length > 0 ? "parts of it remain" : reasons.length > 0 && "not from everywhere";
    }

    async function preview() {
      reset();
      if (!texts().length) return;
      fill(outcome, note("Looking…"));
      const answer = await load("inspector/forget", request(true)).finally(() => load.busy || fill(outcome));
      confirm.disabled = !answer.results.some(isFound);
      report(answer, ["Not all of it would go", "Parts of it would remain", "It would be removed from"]);
    }

    async function apply() {
      let answer;
      confirm.disabled = true;
      fill(outcome, h("p.working", "Forgetting… This cannot be stopped. It waits for any turn that is running."));
      await trying(async () => (answer = await call("inspector/forget", request(false))), { locked: true })();
      kept.clear(); // The search boxes may hold the text.
      if (!answer) return fill(outcome, h("p", "It did not finish. Preview it again to see what is left."));
      for (const each of texts()) looked.add(each);
      also.clear();
      text.value = "";
      reset();
      ask.hidden = confirm.hidden = true;
      const rest = report(answer, ["Not all of it is gone", "Parts of it remain", "Removed from"]);
      fill(cancel, "Done").focus();
      await onforgotten(rest ? `The text was removed, but ${rest}.` : "Forgotten.");
    }

    if (initial) trying(preview)();
    const effect =
      "The text is removed, in any letter case, from every message, fact, preference, summary and checkpoint," +
      " in every project. This cannot be undone, and does not reach exported files or the text in other words.";
    return [note(effect), ask, chosen, outcome, h("div.row.buttons", cancel, confirm)];
  });
}
