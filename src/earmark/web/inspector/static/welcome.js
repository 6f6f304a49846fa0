// What to do when there is nothing to show yet.

import { h } from "./dom.js";
import { session } from "./place.js";

export function welcome(title, lead) {
  const step = (command, what) =>
    h("li", h("span.quiet", what), h("code", `earmark ${command} ${session.launch.flags}`.trim()));
  const code = (text) => h("code", text);
  return h(
    "div.empty",
    h("h2", title),
    h("p", lead),
    session.launch && [
      h("ul.steps", step("chat", "Start a conversation"), step("import FILE", "Bring in an old one")),
      h(
        "p.quiet",
        "Expected something here? Start ",
        code("earmark ui"),
        " with the same ",
        code("--db"),
        " and ",
        code("--user"),
        " as your agent.",
      ),
    ],
  );
}
