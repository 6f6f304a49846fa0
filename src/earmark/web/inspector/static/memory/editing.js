// The dialogs that add, correct, end, move and remove facts, and that rename a page.

import { call } from "../api.js";
import { choice, confirming } from "../dialogs.js";
import { counted, h, note, number, stored } from "../dom.js";
import { pageAddress } from "../place.js";
import { KINDS } from "./formats.js";

const DETAILS = ["kind", "date", "expires", "amount", "unit", "period", "core"];
const AT_ONCE = 1000; // The most ids that the API takes.
const QUOTED = 5;

const these = (facts) => (facts.length === 1 ? "this fact" : counted(facts.length, "fact"));
const detailsOf = (fact) => Object.fromEntries(DETAILS.map((name) => [name, fact[name]]));
const textBox = (text, attributes) =>
  h("textarea", { rows: 2, required: true, maxlength: 2000, dir: "auto", ...attributes }, text);
const amountBox = (attributes) =>
  h("input", {
    inputmode: "decimal",
    pattern: String.raw`-?\d+(\.\d+)?`,
    title: "A number, such as 12.50",
    ...attributes,
  });

const quoted = (facts) =>
  h(
    "blockquote",
    facts.slice(0, QUOTED).map((each) => stored(each.text)),
    facts.length > QUOTED && note(`and ${number(facts.length - QUOTED)} more`),
  );

/** A fact is changed where it is stored: in its project, or in the general memory. */
async function changeAll(action, facts, body) {
  for (const [project, group] of Map.groupBy(facts, (each) => each.project ?? "")) {
    for (let start = 0; start < group.length; start += AT_ONCE) {
      const ids = group.slice(start, start + AT_ONCE).map((each) => each.id);
      await call(`facts/${action}`, { project, body: { ids, ...body } });
    }
  }
}

function rewrite(fact, text, details, reason) {
  // Rules chose the page of a fact that is not filed, so they choose again for its new words.
  const byRules = !fact.filed && DETAILS.every((name) => details[name] === fact[name]);
  const body = { text, replaces: fact.id, reason, ...(!byRules && { ...details, about: fact.about }) };
  return call("facts", { project: fact.project ?? "", body });
}

/** End an item as done, or make a fact that has ended hold again. */
export async function tick(memory, fact) {
  if (fact.ended) await rewrite(fact, fact.text, detailsOf(fact), "changed");
  else await changeAll("end", [fact], { reason: "done" });
  await memory.changed();
}

function pageBox(memory, label, attributes) {
  const input = h("input", { list: "page-names", maxlength: 120, autocomplete: "off", dir: "auto", ...attributes });
  const names = h(
    "datalist",
    { id: "page-names" },
    memory.pageNames().map((value) => h("option", { value })),
  );
  return { element: [h("label", label, input), names], input };
}

/** The fields beside a fact's text. Each kind shows those that it needs. */
function detailFields(fact) {
  const menu = (labels, chosen) =>
    h(
      "select",
      Object.entries(labels).map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
    );
  const inputs = {
    kind: menu(KINDS, fact.kind),
    date: h("input", { type: "date", value: fact.date }),
    expires: h("input", { type: "date", value: fact.expires }),
    amount: amountBox({ value: fact.amount }),
    unit: h("input", { maxlength: 120, placeholder: "EUR, km", value: fact.unit }),
    period: menu({ "": "In all", day: "A day", week: "A week", month: "A month", year: "A year" }, fact.period),
  };
  const labels = {
    kind: "Kind",
    date: "Date",
    expires: "Holds until",
    amount: "Amount",
    unit: "Unit",
    period: "Period",
  };
  const needed = {
    fact: ["expires", "amount", "unit", "period"],
    item: ["date"],
    event: ["date", "expires"],
    amount: ["date", "amount", "unit"],
  };
  const core = h("input", { type: "checkbox", checked: fact.core });
  const fields = Object.keys(inputs).map((name) => [name, h("label", h("span", labels[name]), inputs[name])]);
  const isShown = (name) =>
    name === "kind" ||
    needed[inputs.kind.value].includes(name) ||
    (inputs.kind.value === fact.kind && fact[name] != null);

  function arrange() {
    for (const [name, field] of fields) field.hidden = inputs[name].disabled = !isShown(name);
    inputs.expires.min = isShown("date") ? inputs.date.value : "";
    inputs.amount.required = inputs.kind.value === "amount";
    inputs.amount.previousSibling.textContent = inputs.kind.value === "fact" ? "Goal or budget" : "Amount";
  }

  inputs.kind.onchange = inputs.date.onchange = arrange;
  arrange();
  return {
    element: [
      h(
        "div.fields",
        fields.map(([, field]) => field),
      ),
      h("label.option", core, "Core: every request holds it"),
    ],
    value: () => ({
      ...Object.fromEntries(fields.map(([name]) => [name, (isShown(name) && inputs[name].value) || null])),
      core: core.checked,
    }),
  };
}

export function addFact(memory, page) {
  const text = textBox("");
  const on = pageBox(memory, "Page", { value: page?.name, placeholder: "A page’s name, new or not" });
  const details = detailFields({ kind: page?.kind ?? "fact", unit: page?.series[0]?.unit });
  async function save() {
    const { replaced } = await call("facts", {
      body: { text: text.value, about: on.input.value.trim() || [], ...details.value() },
    });
    return replaced.length ? `Saved. It replaces “${replaced.join("” and “")}”.` : "Saved.";
  }
  confirming(
    "Add a fact",
    [h("label", "Text", text), on.element, details.element],
    h("button.primary", "Save"),
    save,
    memory.changed,
  );
}

export function correctFacts(memory, facts) {
  const isOne = facts.length === 1;
  const texts = facts.map((fact, index) => textBox(fact.text, { "aria-label": isOne ? null : `Text ${index + 1}` }));
  const amounts = facts.map(
    (fact, index) =>
      !isOne &&
      fact.amount !== null &&
      amountBox({ class: "figure", required: true, value: fact.amount, "aria-label": `Amount ${index + 1}` }),
  );
  const details = isOne && detailFields(facts[0]);
  const why = choice("The old value", { wrong: "was a mistake", changed: "was true until now" });
  const saved = new Set(); // If one is refused, a second try does not save the others again.

  async function save() {
    for (const [index, fact] of facts.entries()) {
      const given = {
        text: texts[index].value.trim(),
        ...(isOne ? details.value() : detailsOf(fact)),
        ...(amounts[index] && { amount: amounts[index].value }),
      };
      const { text, ...rest } = given;
      const differs = (...names) => names.some((name) => given[name] !== fact[name]);
      if (saved.has(fact) || !differs("text", ...DETAILS)) continue;
      await rewrite(fact, text, rest, differs("text", "amount", "unit", "date") ? why.value() : "changed");
      saved.add(fact);
    }
    return saved.size ? `${counted(saved.size, "fact")} corrected.` : "Nothing was changed.";
  }
  const fields = isOne
    ? [h("label", "Text", texts), details.element]
    : h(
        "div.several",
        texts.map((text, index) => h("div.row", text, amounts[index])),
      );
  confirming(`Correct ${these(facts)}`, [fields, why.element], h("button.primary", "Save"), save, memory.changed);
}

export function endFacts(memory, facts) {
  const reasons = { changed: "No longer true", done: "Done", cancelled: "Cancelled or refunded", wrong: "Never true" };
  const why = choice("Why", reasons, { item: "done", event: "cancelled", amount: "cancelled" }[facts[0].kind]);
  const save = () => changeAll("end", facts, { reason: why.value() }).then(() => "Ended.");
  const fields = [quoted(facts), why.element, note("What has ended stays on record, and counts in no total.")];
  confirming(`End ${these(facts)}`, fields, h("button.primary", "End"), save, memory.changed);
}

export function moveFacts(memory, facts, page) {
  const to = pageBox(memory, "To the page", { required: true, placeholder: "A page’s name, new or not" });
  const save = () => changeAll("move", facts, { to: to.input.value, source: page?.name }).then(() => "Moved.");
  const effect =
    facts.some((each) => each.about.length > 1) &&
    note(page ? "A fact that is on other pages too stays on those." : "Each will be on that page alone.");
  confirming(
    `Move ${these(facts)}`,
    [quoted(facts), to.element, effect],
    h("button.primary", "Move"),
    save,
    memory.changed,
  );
}

export function removeFacts(memory, facts) {
  const save = () => changeAll("remove", facts).then(() => "Removed.");
  const effect = "Earlier values go too. The messages stay, and can be recalled: Forget reaches those.";
  confirming(
    `Remove ${these(facts)}?`,
    [quoted(facts), note(effect)],
    h("button.danger", "Remove"),
    save,
    memory.changed,
  );
}

export function renamePage(memory, page) {
  const plain = (name) => name.trim().replace(/\s+/g, " ").toLowerCase();
  const to = pageBox(memory, "New name", { required: true, value: page.name, oninput });
  const [submit, effect] = [h("button.primary"), h("p.quiet", { role: "status" })];

  function oninput() {
    const other = memory.pageNames().find((name) => plain(name) === plain(to.input.value) && name !== page.name);
    submit.textContent = other ? "Merge" : "Rename";
    effect.textContent = other
      ? `Its facts will join those of “${other}”, and count in that page’s totals.`
      : "Give another page’s name to merge the two.";
  }

  async function save() {
    const merged = submit.textContent === "Merge";
    for (const project of page.homes)
      await call("pages/rename", { project, body: { name: page.name, to: to.input.value } });
    const { cards } = await call("inspector/pages", { body: { query: plain(to.input.value) }, limit: 1000 });
    location.replace(pageAddress(cards.find((each) => plain(each.name) === plain(to.input.value))?.id));
    return merged ? "Merged." : "Renamed.";
  }
  oninput();
  confirming("Rename or merge this page", [to.element, effect], submit, save, memory.changed);
  to.input.select();
}
