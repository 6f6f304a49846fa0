// Calls to the REST API. Addresses are relative, so under `earmark ui` they carry the page's token.

import { project, session } from "./place.js";

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
};

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  const message = session.launch
    ? "The inspector has stopped: run earmark ui again, and open its new address."
    : "The server does not answer.";
  throw Object.assign(new Error(message), { unreachable: true });
}

/** What is left of `options` goes in the query. It is made in the open project, unless it names another or "". */
async function send(path, { body, method = body ? "POST" : "GET", signal, ...options } = {}) {
  const given = { ...options, project: (options.project ?? project()) || null };
  const query = new URLSearchParams(Object.entries(given).filter(([, value]) => value != null));
  const headers = { "Content-Type": "application/json", ...(key.get() && { Authorization: `Bearer ${key.get()}` }) };
  const request = { method, headers, body: JSON.stringify(body), signal };
  const response = await fetch(`v1/${path}?${query}`, request).catch(unreachable);
  if (response.ok) return response;
  if (response.status === 403) unreachable(response); // Another launch has this port now.
  const text = await response.text();
  const reason = text.startsWith("{") ? JSON.parse(text).error.message : text;
  throw Object.assign(new Error(reason.charAt(0).toUpperCase() + reason.slice(1)), { status: response.status });
}

export async function call(path, options) {
  const response = await send(path, options);
  return response.status === 204 ? null : response.json();
}

/** Like `call`, but each call cancels the one before, so that a slow answer cannot overwrite a newer one. */
export function newestOnly() {
  let controller;
  async function load(path, options, finish = (answer) => answer) {
    controller?.abort();
    const own = (controller = new AbortController());
    load.busy = true;
    try {
      const answer = await finish(await call(path, { ...options, signal: own.signal }));
      own.signal.throwIfAborted();
      return answer;
    } finally {
      if (own === controller) load.busy = false;
    }
  }
  load.cancel = () => controller?.abort();
  return load;
}

/** Give each part of an answer that has a `thread_id` that thread's title, as `thread`, if it still exists. */
export async function withTitles(answer) {
  const parts = (value) => (value && typeof value === "object" ? [value, ...Object.values(value).flatMap(parts)] : []);
  const placed = parts(answer).filter((each) => each.thread_id);
  const ids = [...new Set(placed.map((each) => each.thread_id))].slice(0, 1000);
  const titles = new Map(ids.length ? Object.entries(await call("inspector/titles", { body: { ids } })) : []);
  for (const each of placed) each.thread = titles.get(each.thread_id);
  return answer;
}

export async function download(options, fileName) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send("export", options)).blob());
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}
