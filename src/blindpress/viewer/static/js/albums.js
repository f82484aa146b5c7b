// Every folder that holds files, the newest first.

import { get, unlessAborted } from "./api.js";
import { debounced, el, fill, latestOnly } from "./dom.js";
import { here, href, note } from "./place.js";
import { cancelTile, loadTile } from "./tiles.js";
import * as words from "./words.js";

const NONE = "There are no albums. Each folder inside the one that you encrypt becomes one.";

export class Albums {
  element = el("section");
  #loading = latestOnly();
  #loaded = false;
  // A cover is held only while it is near the screen.
  #nearby = new IntersectionObserver((entries) => {
    for (const { target: cover, isIntersecting } of entries) {
      if (isIntersecting) loadTile(cover, cover.item);
      else cancelTile(fill(cover));
    }
  }, { rootMargin: "200px" });

  #watching = latestOnly();

  update(_, { again = false } = {}) {
    if (this.#loaded && !again) return;
    this.#loaded = true;
    get("albums", {}, this.#loading()).then(
      (albums) => this.#show(albums),
      unlessAborted((error) => fill(this.element, el("p.empty", {}, words.problem(error)))),
    );
  }

  close() {
    this.#loading();
    this.#watching();
    this.#nearby.disconnect();
  }

  #show(albums) {
    this.#nearby.disconnect();
    const cards = albums.map(({ id, name, above, count, cover }) => {
      const tile = el("span.tile", { item: { ...cover, stars: 0 }, "aria-hidden": "true" });
      this.#nearby.observe(tile);
      const under = el("small", {}, above && [el("bdi", {}, above), " · "], words.count(count, "file"));
      return el("a.album", { href: href({ album: id }), onclick: () => note({ at: firstInSight(), from: id }) }, tile, el("bdi", {}, name), under);
    });
    const title = el(".title", {}, el("h1", {}, "Albums"), el("span.found", {}, words.count(albums.length, "album")));
    fill(this.element, el(".bar", {}, title), albums.length ? el(".albums", {}, cards) : el("p.empty", {}, NONE));
    const cardOf = (wanted) => cards[albums.findIndex(({ id }) => id === wanted)];
    const covered = () => this.element.firstChild.getBoundingClientRect().bottom;
    const firstInSight = () => scrollY > 0 && albums[cards.findIndex((card) => card.getBoundingClientRect().bottom > covered() + 40)]?.id;
    const first = cardOf(here().at);
    if (first) scrollBy(0, first.getBoundingClientRect().top - covered());
    cardOf(here().from)?.focus({ preventScroll: true });
    const signal = this.#watching();
    addEventListener("scroll", debounced(150, () => signal.aborted || note({ at: firstInSight() })), { signal });
  }
}
