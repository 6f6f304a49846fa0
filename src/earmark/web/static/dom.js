// Building the page. Strings only ever become text nodes, so stored text cannot become markup.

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

/** Stored text. Its direction stays inside it, and an override that would make it read backwards shows as a mark. */
export const stored = (text, selector = "div") =>
  h(`${selector}.stored`, { dir: "auto" }, String(text).replace(/[\u202d\u202e]/g, "\ufffd"));

export const button = (label, onclick, attributes = {}) =>
  h("button", { type: "button", onclick, ...attributes }, label);

export function form(onsubmit, ...children) {
  const submit = (event) => (event.preventDefault(), onsubmit());
  return h("form.row", { onsubmit: submit }, children);
}

export const empty = (title, ...children) => h("div.empty", h("h2", title), children);

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
export const day = (time) => DAY.format(new Date(time));
export const moment = (time) => h("time", { datetime: time }, MOMENT.format(new Date(time)));

/** The children with a dot between each two. */
export const dotted = (...children) => children.filter(Boolean).flatMap((each, index) => [index > 0 && " · ", each]);

export function threadAddress({ thread_id, message_id }) {
  return `#threads?${new URLSearchParams({ thread: thread_id, ...(message_id && { message: message_id }) })}`;
}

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

/** A modal dialog. `build` gets a function that closes it, and one that makes an action show its failure inside it. */
export function dialog(title, build) {
  const problem = h("p.problem", { role: "alert" });
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() });
  const trying = (action) => async () => {
    fill(problem);
    await action().catch((error) => error.name !== "AbortError" && fill(problem, error.message));
  };
  fill(
    element,
    h("h2", title),
    build(() => element.close(), trying),
    problem,
  );
  document.body.append(element);
  element.showModal();
}
