// Building the page. Strings only ever become text nodes, so stored text cannot become markup.

import { threadAddress } from "./place.js";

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

const drawnFrom = new WeakMap();

/** Give a list one child for each item. Children whose item is unchanged stay, with their focus and open details. */
export function sync(list, items, draw) {
  const focused = [...list.children].findIndex((child) => child.contains(document.activeElement));
  const old = Map.groupBy(list.children, (child) => drawnFrom.get(child));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const child = old.get(key)?.shift() ?? draw(item);
    drawnFrom.set(child, key);
    return child;
  });
  for (const child of [...old.values()].flat()) child.remove();
  wanted.forEach((child, index) => list.children[index] === child || list.insertBefore(child, list.children[index]));
  if (focused >= 0 && !list.contains(document.activeElement)) {
    const heir = wanted[focused] ?? wanted.at(-1);
    (heir?.matches("[tabindex]") ? heir : heir?.querySelector("a"))?.focus({ preventScroll: true });
  }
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
