// The parts of a request. Each has a colour in threads.css.

import { h } from "./dom.js";

export const PART_NAMES = {
  instructions: "Instructions",
  tools: "Tools",
  preferences: "Preferences",
  facts: "Facts",
  pins: "Pins",
  task: "Task",
  summary: "Summary",
  window: "Window",
  recall: "Recalled",
};

export const swatch = (part) => h(`i.swatch.part-${part}`);

/** One block for each part, whose `side` ("width" or "height") is its share of `scale`. */
export function blocks(parts, tokens, scale, side) {
  return parts.map((part, index) => {
    const block = h(`i.part-${part}`);
    block.style[side] = `${(100 * tokens[index]) / scale}%`;
    return block;
  });
}
