// Shows the section that the address names (#threads, #memory or #recall), and keeps it up to date.

import { call } from "./api.js";
import { empty, fill, h, notify, reporting, sync } from "./dom.js";
import { showMemory } from "./memory.js";
import { address, parameters, project, section } from "./place.js";
import { showRecall } from "./recall.js";
import { showThreads } from "./threads.js";

// Each draws into the element that it is given, and returns a function that brings it up to date.
const SECTIONS = new Map([
  ["#threads", showThreads],
  ["#memory", showMemory],
  ["#recall", showRecall],
]);
const PAUSE = 1500; // Milliseconds between looks at the database.
const main = document.getElementById("main");
const picker = document.getElementById("project");
const current = () => (SECTIONS.has(section()) ? section() : "#threads");
let shown;

async function route() {
  for (const link of document.querySelectorAll(".top nav a")) {
    link.href = address(link.dataset.section);
    link.ariaCurrent = link.dataset.section === current() ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Earmark`;
  }
  // Each section draws into a root of its own, so that a late answer for an earlier one lands nowhere.
  const key = address(current());
  const visit = (shown = { key, root: shown?.key === key ? shown.root : h("div") });
  if (!visit.root.isConnected) fill(main, visit.root);
  try {
    [visit.refresh] = await Promise.all([SECTIONS.get(current())(visit.root, parameters()), showProjects()]);
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(visit.root, empty("This could not be loaded", h("p", error.message)));
    visit.key = undefined;
  }
}

async function showProjects() {
  const { names, opening } = await call("projects");
  const chosen = project() ?? opening ?? "";
  const options = [...new Set(["", ...names, chosen])];
  sync(picker, options, (name) => h("option", { value: name }, name || "No project"));
  if (picker.value !== chosen) picker.value = chosen;
  picker.hidden = options.length === 1;
}

/** A chat may go on elsewhere. The pause grows with the work, so that a large memory is not read all the time. */
async function follow(failing = false) {
  const began = performance.now();
  try {
    if (!document.hidden && !document.querySelector("dialog")) {
      await Promise.all([shown.refresh?.(), showProjects()]);
      failing = false;
    }
  } catch (error) {
    if (error.name !== "AbortError") {
      if (!failing) notify(error.message, true);
      failing = true;
    }
  }
  setTimeout(follow, Math.max(PAUSE, Math.min(30000, 5 * (performance.now() - began))), failing);
}

picker.onchange = () => (location.hash = address(current(), { project: picker.value }));
addEventListener("hashchange", route);
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link?.matches(".skip")) {
    event.preventDefault();
    ([...main.querySelectorAll("h1")].find((each) => each.checkVisibility()) ?? main).focus();
  } else if (link && main.contains(link) && link.hash === location.hash) {
    route(); // A link to the open address fires no hashchange, though the reader may have scrolled away since.
  }
});
route();
setTimeout(follow, PAUSE);
reporting(async () => fill(document.getElementById("user"), h("bdi", await call("user_id"))))();
