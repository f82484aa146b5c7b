// Asking the viewer.

import { query } from "./place.js";

const STOPPED = "The viewer has stopped. Run blindpress view again, and open the address that it prints";
const LOCKED = "Open the address that blindpress view has just printed";
const CARRY_ON = "This page will then carry on from where it is";

async function ask(method, path, fields = {}, signal = undefined) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}` };
  const answer = await fetch(`/api/${path}?${query(fields)}`, { method, headers, signal }).catch((error) => {
    throw signal?.aborted ? error : cutOff(STOPPED);
  });
  if (answer.status === 401) throw cutOff(LOCKED);
  const body = await answer.json().catch(() => ({ error: "the viewer failed", hint: "its terminal says why" }));
  signal?.throwIfAborted();
  if (!answer.ok) throw Object.assign(new Error(body.error), { hint: body.hint });
  return body;
}

const cutOff = (message) => Object.assign(new Error(message), { hint: CARRY_ON, cutOff: true });

export const get = (path, fields, signal) => ask("GET", path, fields, signal);
export const post = (path, fields, signal) => ask("POST", path, fields, signal);

// A handler for a failure, which passes over work that was only called off.
export const unlessAborted = (handle) => (error) => error.name === "AbortError" || handle(error);

export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

const PAGE = 200; // items, as the viewer sends them
const PAGES_KEPT = 8;

// The files that a query finds. Only the pages near the screen are held.
export class Listing {
  #pages = new Map();

  static async load(fields, locate, signal) {
    return new Listing(fields, await get("listing", { ...fields, locate: locate.filter(Boolean).join() }, signal));
  }

  constructor(fields, { first, ...found }) {
    Object.assign(this, found, { fields, total: found.months.reduce((sum, [, , count]) => sum + count, 0) });
    this.#pages.set(0, Promise.resolve(first));
  }

  async item(position) {
    if (position < 0 || position >= this.total) return undefined;
    const start = position - (position % PAGE);
    const page = this.#pages.get(start) ?? get("items", { ...this.fields, start });
    this.#pages.delete(start);
    this.#pages.set(start, page);
    if (this.#pages.size > PAGES_KEPT) this.#pages.delete(this.#pages.keys().next().value);
    page.catch(() => this.#pages.delete(start));
    return (await page)[position - start];
  }

  async positionOf(id) {
    for (const [start, page] of [...this.#pages].reverse()) {
      const at = (await page).findIndex((item) => item.id === id);
      if (at >= 0) return start + at;
    }
    return (await get("listing", { ...this.fields, locate: id })).positions[id];
  }
}
