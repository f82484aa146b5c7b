// The timeline: of everything, an album, a search, or the versions that have been replaced or removed.

import { Listing, unlessAborted } from "./api.js";
import { choose, debounced, el, fill, icon, latestOnly, refill } from "./dom.js";
import { Grid } from "./grid.js";
import { change, given, go, here, href, note, query, without } from "./place.js";
import { keptPlan } from "./spared.js";
import { guest, saveAll } from "./transport.js";
import * as words from "./words.js";

const STARS = [["", "Any stars"], ...[1, 2, 3, 4, 5].map((n) => [n, "★".repeat(n) + (n < 5 ? " or more" : "")])];
const FATES = [["", "Deleted or replaced"], ["deleted", "Deleted"], ["replaced", "Replaced"], ["renamed", "Renamed"]];
const EARLIER = "Versions that a later backup ended. They stay in the store until they are pruned. A renamed file is still among your pictures.";

export class Gallery {
  #bar = el(".bar");
  #body = el(".timeline");
  element = el("section", {}, this.#bar, this.#body);
  #loading = latestOnly();
  #showing = latestOnly();
  #asked;
  #noted;

  constructor(onSearch) {
    this.onSearch = onSearch;
  }

  // Gives the listing, for an open picture to find its neighbours in.
  update(place, { again = false } = {}) {
    const fields = { album: place.album, q: place.q, stars: place.stars, earlier: place.page === "earlier", fate: place.fate };
    const moved = (place.at ?? "") !== (this.#noted ?? "") && !place.open;
    if (!again && !moved && query(fields) === this.#asked) return this.listing;
    [this.#asked, this.#noted] = [query(fields), place.at];
    const failed = unlessAborted((error) => {
      this.close();
      fill(this.#bar);
      fill(this.#body, el("p.empty", {}, words.problem(error)));
    });
    return (this.listing = Listing.load(fields, [place.at], this.#loading()).then(
      (listing) => this.#show(listing, place, again ? this.grid?.within : 0),
      (error) => void failed(error),
    ));
  }

  refresh() {
    this.grid?.refresh();
  }

  close() {
    this.#loading();
    this.#showing();
    this.grid = undefined;
  }

  // After a picture is closed, or from the search box.
  async focus(id) {
    const listing = await this.listing;
    const position = id ? await listing?.positionOf(id) : undefined;
    this.grid?.focus(position ?? this.grid.cursor);
  }

  // `within` is how far the screen was scrolled into its first row.
  #show(listing, place, within) {
    if (listing.movedTo) return void change({ album: listing.movedTo });
    const signal = this.#showing();
    const hadFocus = this.#body.contains(document.activeElement);
    this.onSearch(listing.search, listing.trail.at(-1)?.name);
    const jump = choose("Go to a month", [], "", (first) => this.grid.scrollTo(+first));
    refill(this.#bar, this.#title(listing, place), this.#tools(listing, place, jump));
    const albums = listing.albums.map(({ id, name, count }) =>
      el("a.chip", { href: href({ album: id }) }, icon("albums"), el("bdi", {}, name), el("small", {}, String(count))),
    );
    const above = [listing.fields.earlier && el("p.aside", {}, EARLIER), albums.length && el("nav.chips", {}, albums), elsewhere(listing, place)];
    if (!listing.total) {
      this.grid = undefined;
      fill(this.#body, above, el("p.empty", {}, nothing(listing)));
      return listing;
    }
    const remember = debounced(150, async () => {
      const item = grid.first ? await listing.item(grid.first) : undefined;
      if (!signal.aborted) note({ at: (this.#noted = item?.id) });
    });
    const grid = (this.grid = new Grid(listing, {
      link: (item) => href({ ...without(place, "at", "frame", "zoom", "size"), open: item.id }),
      open: (item) => go({ ...here(), open: item.id }, { opened: true }),
      covered: () => parseFloat(getComputedStyle(this.#bar).top) + this.#bar.offsetHeight,
      onscroll: (_, month) => {
        if (document.activeElement !== jump) jump.value = month.first;
        remember();
      },
    }, signal));
    const rail = el(".rail", { "aria-hidden": "true" });
    fill(this.#body, above, grid.element, rail);
    grid.start(listing.positions[place.at], within);
    jump.append(...grid.months.map(({ year, number, first }) => new Option(words.month(year, number), first)));
    jump.value = grid.months.findLast(({ first }) => first <= grid.first).first;
    drawYears(rail, grid);
    addEventListener("resize", () => drawYears(rail, grid), { signal });
    if (hadFocus) grid.focus(grid.cursor);
    return listing;
  }

  #title({ trail, search, total, fields }, { page }) {
    const name = trail.at(-1)?.name ?? (fields.earlier ? "Earlier versions" : "Pictures");
    const above = [{ name: "Albums", link: { page: "albums" } }, ...trail.map(({ id, name }) => ({ name, link: { page, album: id } }))];
    const crumbs = above.slice(0, -1).map(({ name, link }) => el("a", { href: href(link) }, el("bdi", {}, name)));
    const found = `${words.count(total, "file")}${search ? ` with “${search}”` : ""}`;
    return el(".title", {}, el("nav.trail", { "aria-label": "Albums above this one" }, crumbs),
      el("h1", {}, el("bdi", {}, name)), el("span.found", { role: "status" }, found));
  }

  #tools(listing, place, jump) {
    const plan = !guest && listing.trail.length && !listing.fields.earlier && { href: href({ page: "plan", ...keptPlan(), album: place.album, show: "" }) };
    return el(".tools", {}, listing.months.length > 1 && jump,
      listing.fields.earlier && choose("What became of them", FATES, place.fate, (fate) => change({ fate, at: "" })),
      !guest && choose("Stars", STARS, place.stars, (stars) => change({ stars, at: "" })),
      saveAll && listing.total && saveAllButton(listing),
      plan && el("a.button", plan, icon("shrink"), el("span.wide", {}, "Free space here")));
  }
}

function saveAllButton({ fields }) {
  const label = el("span", { "aria-live": "polite" }, "Save all");
  const button = el("button", {}, icon("save"), label);
  button.onclick = async () => {
    button.disabled = true;
    try {
      await saveAll(given(fields), (done, total) => fill(label, `Saving ${done} of ${total}`));
      fill(label, "Save all");
    } catch (error) {
      fill(label, "Save all");
      button.closest(".bar").after(el("p.aside.refused", { role: "alert" }, `Not all were saved. ${words.problem(error)}`));
    }
    button.disabled = false;
  };
  return button;
}

// Where else a search finds something.
function elsewhere({ elsewhere: { outside, earlier, current } }, { page, q, album, stars }) {
  const link = (count, where, place) => count && el("a.chip", { href: href({ q, stars, ...place }) }, `${words.count(count, "file")} ${where}`);
  const links = [
    link(outside, "outside this album", { page }),
    link(earlier, "in Earlier", { page: "earlier", album }),
    link(current, "in Pictures", { album }),
  ];
  return links.some(Boolean) && el("nav.chips", { "aria-label": "Also found" }, links);
}

function nothing({ search, fields }) {
  if (search) return "Nothing has those words. A search looks at names, albums and dates, such as “beach 14 july 2022”.";
  if (fields.stars) return "Nothing here has that many stars.";
  return fields.earlier ? "No file has gone in this way." : "Nothing is stored here.";
}

// Each year stands where the scroll bar would be for it. The keyboard has the list of months instead.
function drawYears(rail, grid) {
  const starts = grid.months.filter(({ year }, at) => year && year !== grid.months[at - 1]?.year);
  let taken = -Infinity;
  const marks = starts.map((month) => {
    const top = (month.top / grid.height) * rail.clientHeight;
    if (top < taken + 22) return null;
    const mark = el("button", { tabIndex: -1, onclick: () => grid.scrollTo(month.first) }, String(month.year));
    mark.style.top = `${(taken = top)}px`;
    return mark;
  });
  fill(rail, starts.length > 1 && grid.height > 5 * innerHeight && marks);
}
