// Asking the handlers.

import { given } from "./place.js";
import { ask } from "./transport.js";

export const get = (path, fields = {}, signal = undefined) => ask("GET", path, given(fields), signal);
export const post = (path, fields = {}, signal = undefined) => ask("POST", path, given(fields), signal);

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
