// The list of keys.

import { el } from "./dom.js";
import { guest } from "./transport.js";

const KEYS = [
  ["/", "Search"],
  ["Arrows, Home, End", "Move between tiles"],
  ["Enter, Escape", "Open a file, and close it"],
  ["← →, or K J", "The previous and the next file"],
  [", .", "The previous and the next frame"],
  ["Z", "True pixels"],
  ["+ −", "Enlarge, and reduce"],
  !guest && ["C", "Compare it with smaller sizes"],
  !guest && ["P", "Protect it from shrinking"],
  ["S", "Save"],
  ["E", "Save a small copy"],
  ["I", "Its facts"],
  ["?", "This list"],
];

export function keysDialog() {
  const rows = KEYS.filter(Boolean).map(([keys, does]) => [el("dt", {}, keys), el("dd", {}, does)]);
  const done = el("button", { onclick: () => dialog.close() }, "Done");
  const dialog = el("dialog.keys", { "aria-label": "Keys" }, el("h3", {}, "Keys"), el("dl", {}, rows), done);
  return dialog;
}
