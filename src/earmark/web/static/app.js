// Shows the section that the address names: #threads?thread=…&message=…, #memory or #recall.

import { call } from "./api.js";
import { empty, fill, h, reporting } from "./dom.js";
import { showMemory } from "./memory.js";
import { showRecall } from "./recall.js";
import { showThreads } from "./threads.js";

const SECTIONS = new Map([
  ["#threads", showThreads],
  ["#memory", showMemory],
  ["#recall", showRecall],
]);
const main = document.getElementById("main");
let shown;

async function route() {
  const [name, query] = location.hash.split("?");
  const section = SECTIONS.has(name) ? name : "#threads";
  for (const link of document.querySelectorAll(".top a")) {
    link.ariaCurrent = link.hash === section ? "page" : null;
    if (link.hash === section) document.title = `${link.textContent} · Earmark`;
  }
  // Each visit draws into a root of its own, so that a late answer for an earlier one lands nowhere.
  if (shown?.section !== section) shown = { section, root: main.appendChild(h("div")) };
  const { root } = shown;
  if (main.children.length > 1) fill(main, root);
  try {
    await SECTIONS.get(section)(root, new URLSearchParams(query));
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(root, empty("This could not be loaded", h("p", error.message)));
    shown = undefined;
  }
}

addEventListener("hashchange", route);
// A link to the address that is already open fires no hashchange, though the reader may have paged away since.
addEventListener("click", ({ target }) => target.closest("main a")?.hash === location.hash && route());
route();
reporting(async () => fill(document.getElementById("user"), h("bdi", await call("user_id"))))();
