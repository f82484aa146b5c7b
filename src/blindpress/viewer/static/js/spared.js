// The plan for freeing space, as far as the owner has got. It outlasts a look at another page, and a reload.

import { kept, query } from "./place.js";

const FIELDS = ["album", "after", "before", "stars", "young", "budget", "spare", "choice", "show"];

export const keptPlan = () => Object.fromEntries(new URLSearchParams(kept.plan ?? ""));
export const keepPlan = (place) => (kept.plan = query(Object.fromEntries(FIELDS.map((name) => [name, place[name]]))));

// The second half of an id is its stored file's, and so stays the same when it is renamed.
const sameFile = (id) => (other) => other.slice(-16) === id.slice(-16);
const idsIn = (text) => (text ?? "").split(",").filter(Boolean);

export const isSpared = (id) => idsIn(keptPlan().spare).some(sameFile(id));

// Gives the new list of ids.
export function toggleSpared(id) {
  const ids = idsIn(keptPlan().spare);
  const spare = (isSpared(id) ? ids.filter((other) => !sameFile(id)(other)) : [...ids, id]).join();
  keepPlan({ ...keptPlan(), spare });
  return spare;
}
