// Shows the section that the address names, and keeps it up to date.

import { call, key } from "./api.js";
import { empty, fill, h, notify, sync } from "./dom.js";
import { showLearning } from "./learning.js";
import { showMemory } from "./memory/section.js";
import { address, parameters, project, section, session } from "./place.js";
import { showRecall } from "./recall.js";
import { signIn, signOut } from "./signing.js";
import { showThreads } from "./threads/section.js";

// Each draws into the element that it is given, and returns a function that brings it up to date.
const SECTIONS = new Map([
  ["#memory", showMemory],
  ["#learning", showLearning],
  ["#threads", showThreads],
  ["#recall", showRecall],
]);
const PAUSE = 1500; // Milliseconds between looks at the database.
const [main, picker, stopped, leave] = ["main", "project", "stopped", "leave"].map((id) => document.getElementById(id));
const current = () => (SECTIONS.has(section()) ? section() : "#memory");
let shown, nextLook;

async function route() {
  for (const link of document.querySelectorAll(".top nav a")) {
    link.href = address(link.dataset.section);
    link.ariaCurrent = link.dataset.section === current() ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Earmark`;
  }
  showProjects();
  // Each section draws into a root of its own, so that a late answer for an earlier one lands nowhere.
  const place = address(current());
  const visit = (shown = { place, root: shown?.place === place ? shown.root : h("div") });
  if (!visit.root.isConnected) fill(main, visit.root);
  try {
    visit.refresh = await SECTIONS.get(current())(visit.root, parameters());
  } catch (error) {
    if (error.name === "AbortError") return;
    fill(visit.root, empty("This could not be loaded", h("p", error.message))).className = "";
    Object.assign(visit, { place: undefined, refresh: error.status ? undefined : route });
  }
}

async function loadSession() {
  Object.assign(session, await call("inspector/session", { project: "" }));
}

function showProjects() {
  const options = [...new Set(["", ...session.projects, project()])];
  sync(picker, options, (name) => h("option", { value: name }, name || "No project"));
  if (picker.value !== project()) picker.value = project();
  picker.hidden = options.length === 1;
}

/** A chat may go on elsewhere. The pause grows with the work, so that a large memory is not read all the time. */
async function follow(lastProblem) {
  const began = performance.now();
  let problem;
  try {
    if (!document.hidden && !document.querySelector("dialog")) {
      await loadSession();
      showProjects();
      fill(stopped);
      await shown.refresh?.();
    }
  } catch (error) {
    if (error.status === 401) return signOut(); // The key was revoked.
    problem = error.name === "AbortError" ? undefined : error.message;
    if (error.unreachable)
      stopped.hasChildNodes() || fill(stopped, h("p", problem, " What you see may be out of date."));
    else if (problem && problem !== lastProblem) notify(problem, true);
  }
  clearTimeout(nextLook);
  nextLook = setTimeout(follow, Math.max(PAUSE, Math.min(30000, 5 * (performance.now() - began))), problem);
}

function onclick(event) {
  const link = event.target.closest("a");
  if (link?.matches(".skip")) {
    event.preventDefault();
    ([...main.querySelectorAll("h1")].find((each) => each.checkVisibility()) ?? main).focus();
  } else if (link && main.contains(link) && link.hash === location.hash) {
    route(); // A link to the open address fires no hashchange, though the reader may have scrolled away since.
  }
}

async function start() {
  try {
    await loadSession();
  } catch (error) {
    if (error.status !== 401) return fill(main, empty("This could not be loaded", h("p", error.message)));
    await signIn(main, loadSession);
  }
  document.querySelector(".top nav").hidden = false;
  fill(document.getElementById("user"), h("bdi", session.user));
  Object.assign(leave, { hidden: !key.get(), onclick: signOut });
  picker.onchange = () => (location.hash = address(current(), { project: picker.value }));
  addEventListener("hashchange", route);
  addEventListener("click", onclick);
  route();
  document.addEventListener("visibilitychange", () => follow());
  nextLook = setTimeout(follow, PAUSE);
}

start();
