// Building the page. Strings only ever become text nodes, so stored text cannot become markup.

import { kept, threadAddress } from "./place.js";

/** An element: h("p.quiet", {title: "…", onclick() {}}, "text", child, [more]). Empty children are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), reporting(value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Set an element's text, unless it has it already: a screen reader would say it again. */
export function write(element, text) {
  if (element.textContent !== readable(text)) element.textContent = readable(text);
  return element;
}

const controls = (root) => [root, ...root.querySelectorAll("a, button, input, select, summary, [tabindex]")];
const focusAt = (root, index) => (controls(root)[index] ?? root).focus({ preventScroll: true });

/** Like `fill`, but the control in the same place keeps the focus, and details stay open or shut. */
export function refill(element, ...children) {
  const focused = controls(element).indexOf(document.activeElement);
  const open = [...element.querySelectorAll("details")].map((each) => each.open);
  const details = fill(element, children).querySelectorAll("details");
  if (details.length === open.length) details.forEach((each, index) => (each.open = open[index]));
  if (focused > 0) focusAt(element, focused);
}

const drawnFrom = new WeakMap();

/**
 * Give a list one child for each item. Children whose item is unchanged stay as they are.
 * If the one with the focus goes, the focus passes to one with the same `data-id`, or else to the one in its place.
 */
export function sync(list, items, draw) {
  const place = [...list.children].findIndex((child) => child.contains(document.activeElement));
  const holder = list.children[place];
  const control = holder && controls(holder).indexOf(document.activeElement);
  const old = Map.groupBy(list.children, (child) => drawnFrom.get(child));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const child = old.get(key)?.shift() ?? draw(item);
    drawnFrom.set(child, key);
    return child;
  });
  for (const child of [...old.values()].flat()) child.remove();
  wanted.forEach((child, index) => list.children[index] === child || list.insertBefore(child, list.children[index]));
  if (!holder || list.contains(document.activeElement)) return;
  const twin = holder.dataset.id && wanted.find((child) => child.dataset.id === holder.dataset.id);
  if (twin) focusAt(twin, control);
  if (list.contains(document.activeElement)) return;
  const heir = twin || wanted[place] || wanted.at(-1);
  (heir?.matches("[tabindex]") ? heir : heir?.querySelector("summary, a"))?.focus({ preventScroll: true });
}

const readable = (text) => String(text).replace(/[\u202d\u202e]/g, "\ufffd");

/** Stored text. Its direction stays inside it, and an override that would make it read backwards shows as a mark. */
export const stored = (text, selector = "div") => h(`${selector}.stored`, { dir: "auto" }, readable(text));

/** Stored text with the spans highlighted. They count characters as Python does, so an emoji is one. */
export function marked(text, spans, selector) {
  const characters = [...readable(text)];
  const edges = [0, ...spans.flat(), characters.length];
  const pieces = edges.slice(1).map((stop, index) => characters.slice(edges[index], stop).join(""));
  return fill(
    stored("", selector),
    pieces.map((piece, index) => (index % 2 ? h("mark", piece) : piece)),
  );
}

export const note = (...children) => h("p.quiet", children);

export const bullets = (items) =>
  items.length > 0 &&
  h(
    "ul.bullets",
    items.map((each) => h("li", each)),
  );

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export function form(onsubmit, ...children) {
  const submit = (event) => (event.preventDefault(), onsubmit());
  return h("form.row", { onsubmit: submit }, children);
}

/** The tab keeps what is typed in it under `name`. */
export function searchBox(name, label, onchange) {
  const attributes = { type: "search", autocomplete: "off", maxlength: 200, placeholder: label, "aria-label": label };
  const box = h("input", {
    ...attributes,
    value: kept.get(name, ""),
    oninput: () => (kept.set(name, box.value), onchange()),
  });
  return box;
}

export const empty = (title, ...children) => h("div.empty", h("h2", title), children);

export const number = (value) => value.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const day = (time) => DAY.format(new Date(time));
export const moment = (time) => h("time", { datetime: time }, MOMENT.format(new Date(time)));

/** The children with a dot between each two. */
export const dotted = (...children) => children.filter(Boolean).flatMap((each, index) => [index > 0 && " · ", each]);

export const messageLink = (source, label) => h("a", { href: threadAddress(source) }, h("bdi", label));

let noticeTimer;
export function notify(text, failed = false) {
  fill(document.getElementById("notice"), h(failed ? "p.failed" : "p", text));
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(document.getElementById("notice")), failed ? 12000 : 4000);
}

/** The function, with its failure shown to the user. */
export const reporting =
  (action) =>
  async (...args) => {
    try {
      await action(...args);
    } catch (error) {
      if (error.name !== "AbortError") notify(error.message, true);
    }
  };
