// Where the reader is, so that Back and reload return there.
//
// The address has ids and numbers. Typed words and pages' names stay out of it, since forgetting cannot reach the browser's history.

export const section = () => location.hash.split("?")[0];
export const parameters = () => new URLSearchParams(location.hash.split("?")[1]);

/** The `user`, their `projects`, and under `earmark ui` the `launch`: its `project` and `flags`. */
export const session = {};

/** A name, or "" for the general memory. */
export const project = () => parameters().get("project") ?? session.launch?.project ?? "";

export function address(name, values = {}) {
  const given = Object.entries({ project: parameters().get("project"), ...values }).filter(
    ([, value]) => value != null,
  );
  return given.length ? `${name}?${new URLSearchParams(given)}` : name;
}

export const pageAddress = (page) => address("#memory", { page });

/** A thread, or one of its messages with the `spans` of it to highlight. */
export const threadAddress = ({ thread_id, message_id, spans }) =>
  address("#threads", { thread: thread_id, message: message_id, marks: spans?.length ? spans.flat().join("-") : null });

export function spansOf(marks) {
  return [...(marks ?? "").matchAll(/(\d+)-(\d+)/g)].map(([, start, stop]) => [Number(start), Number(stop)]);
}

/** Change the address without adding a step for Back. Safari refuses more than 100 changes in a few seconds. */
export function amend(values) {
  try {
    history.replaceState(null, "", address("#threads", values));
  } catch (error) {
    if (error.name !== "SecurityError") throw error;
  }
}

/** Typed words, lengths of lists and scroll positions. They last as long as the tab, or until a text is forgotten. */
export const kept = {
  get: (name, otherwise) => JSON.parse(sessionStorage.getItem(name)) ?? otherwise,
  set: (name, value) => sessionStorage.setItem(name, JSON.stringify(value)),
  clear: () => Object.keys(sessionStorage).forEach((name) => name === "key" || sessionStorage.removeItem(name)),
};

/** Scroll an element to where it was left, and note where it goes. */
export function keepScroll(name, element) {
  const key = address(name); // Each project has its own.
  element.scrollTop = kept.get(key, 0);
  element.onscroll = () => element.isConnected && kept.set(key, element.scrollTop);
}
