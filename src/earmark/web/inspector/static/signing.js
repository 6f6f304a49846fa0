// Under `earmark serve`, a user's key opens that user's memory.

import { key } from "./api.js";
import { empty, fill, form, h } from "./dom.js";

/** Resolves once `attempt` succeeds with the key that was typed. */
export function signIn(root, attempt) {
  const typed = h("input", { type: "password", required: true, autocomplete: "off", "aria-label": "Your key" });
  const problem = h("p.problem", { role: "alert" });
  const reasons = { 400: "That is a front end’s key. Use a user’s own.", 401: "That key is wrong, or was revoked." };
  return new Promise((resolve) => {
    async function submit() {
      key.set(encodeURIComponent(typed.value.trim())); // A header cannot hold every character that can be pasted.
      try {
        resolve(await attempt());
      } catch (error) {
        key.set("");
        fill(problem, reasons[error.status] ?? error.message);
      }
    }
    const where = ["Whoever runs this server makes one with ", h("code", "earmark keys add --user ID"), "."];
    const open = form(submit, typed, h("button.primary", "Open"));
    fill(
      root,
      empty(
        "Open your memory",
        h("p", "Enter your key. This tab keeps it until you close it or sign out."),
        open,
        problem,
        h("p.quiet", where),
      ),
    );
    typed.focus();
  });
}

export function signOut() {
  sessionStorage.clear();
  location.replace(location.pathname);
}
