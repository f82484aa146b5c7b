// Any number of tiles, in months. Only those near the screen exist, so memory doesn't grow with scrolling.

import { clamp, el } from "./dom.js";
import { cancelTile, loadTile } from "./tiles.js";
import * as words from "./words.js";

const CELL = 180; // about, in CSS pixels
const HEADING = 48;
const MARGIN = 200; // above and below the screen, in which tiles are made ready

export class Grid {
  element = el(".grid", { role: "group", "aria-label": "Files. Arrow keys move between them, and Enter opens one" });
  months = [];
  cursor = 0; // the tile that Tab stops at
  #tiles = new Map();
  #headings = new Map();
  #width = 0;

  // `covered` gives how much of the screen's top the page's bars hide. `onscroll` gets the first position in sight.
  constructor(listing, { link, open, covered, onscroll }, signal) {
    Object.assign(this, { listing, link, open, covered, onscroll });
    this.element.onkeydown = (event) => this.#onKey(event);
    addEventListener("scroll", () => this.#scrolled(), { signal });
    addEventListener("resize", () => this.#resized(), { signal });
  }

  // Call it once the element is in the page.
  start(position, within = 0) {
    this.#layOut();
    this.cursor = position ?? 0;
    this.scrollTo(this.cursor, within);
  }

  scrollTo(position, within = 0) {
    scrollTo(0, this.#offsetOf(position) + within);
    this.#scrolled();
  }

  get within() {
    return scrollY - this.#offsetOf(this.first);
  }

  // How far the page is scrolled when this position's row comes first.
  #offsetOf(position) {
    const month = this.#monthOf(position);
    const top = position - month.first < this.columns ? month.top : this.#corner(position).top;
    return position ? this.#origin() + top - this.covered() : 0;
  }

  focus(position) {
    this.cursor = clamp(position, 0, this.listing.total - 1);
    this.#paint();
    const tile = this.#tiles.get(this.cursor);
    tile.style.scrollMarginTop = `${this.covered() + 8}px`;
    tile.scrollIntoView({ block: "nearest" });
    tile.focus({ preventScroll: true });
  }

  // A file may have been shrunk or checked meanwhile.
  refresh() {
    for (const tile of this.#tiles.values()) if (tile.item) loadTile(tile, tile.item);
  }

  #origin = () => this.element.getBoundingClientRect().top + scrollY;
  #monthOf = (position) => this.months.findLast((month) => month.first <= position);

  #layOut() {
    const gap = (this.#width = this.element.clientWidth) < 600 ? 2 : 4;
    this.columns = Math.max(Math.round(this.#width / CELL), 3);
    this.step = (this.#width + gap) / this.columns;
    let [top, first] = [0, 0];
    this.months = this.listing.months.map(([year, number, count]) => {
      const month = { year, number, count, top, first };
      top += HEADING + Math.ceil(count / this.columns) * this.step;
      first += count;
      return month;
    });
    this.height = top;
    this.element.style.height = `${top}px`;
    this.element.style.setProperty("--cell", `${this.step - gap}px`);
    for (const [position, tile] of this.#tiles) this.#put(tile, this.#corner(position));
    for (const heading of this.#headings.values()) heading.remove();
    this.#headings.clear();
  }

  #corner(position) {
    const month = this.#monthOf(position);
    const at = position - month.first;
    return { top: month.top + HEADING + Math.floor(at / this.columns) * this.step, left: (at % this.columns) * this.step };
  }

  // The first position of the row at this height.
  #rowAt(y) {
    const month = this.months.findLast(({ top }) => top <= y) ?? this.months[0];
    const rows = Math.ceil(month.count / this.columns);
    return month.first + this.columns * clamp(Math.floor((y - month.top - HEADING) / this.step), 0, rows - 1);
  }

  #put(element, { top, left = 0 }) {
    Object.assign(element.style, { top: `${Math.round(top)}px`, left: `${left}px` });
    return element;
  }

  #resized() {
    if (this.element.clientWidth === this.#width) return this.#paint();
    const first = this.first;
    this.#layOut();
    this.scrollTo(first);
  }

  #scrolled() {
    this.first = this.#rowAt(scrollY - this.#origin() + this.covered() + this.step / 4);
    const seen = this.cursor >= this.first && this.cursor < this.#rowAt(scrollY - this.#origin() + innerHeight) + this.columns;
    if (!seen && !this.element.contains(document.activeElement)) this.cursor = this.first;
    this.#paint();
    this.onscroll(this.first, this.#monthOf(this.first));
  }

  #paint() {
    const top = scrollY - this.#origin();
    const from = this.#rowAt(top - MARGIN);
    const last = this.#rowAt(top + innerHeight + MARGIN);
    const month = this.#monthOf(last);
    const until = Math.min(last + this.columns, month.first + month.count);
    const positions = new Set([...Array.from({ length: until - from }, (_, n) => from + n), this.cursor]);
    const months = this.months.filter(({ first }) => first >= from && first < until);
    keepOnly(this.#headings, new Set(months), (each) => this.#heading(each), this.element);
    keepOnly(this.#tiles, positions, (position) => this.#tile(position), this.element);
    for (const [position, tile] of this.#tiles) tile.tabIndex = position === this.cursor ? 0 : -1;
  }

  #heading(month) {
    const count = el("small", {}, month.count.toLocaleString("en"));
    return this.#put(el("h2", {}, words.month(month.year, month.number), count), month);
  }

  #tile(position) {
    const tile = this.#put(el("a.tile"), this.#corner(position));
    tile.onfocus = () => (this.cursor = position);
    tile.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey || !tile.item) return;
      event.preventDefault();
      this.open(tile.item);
    };
    this.listing.item(position).then(
      (item) => item && loadTile(Object.assign(tile, { item, href: this.link(item), ariaLabel: item.name }), item),
      () => {}, // The page's banner says that the viewer has gone.
    );
    return tile;
  }

  #onKey(event) {
    const rows = Math.max(Math.floor((innerHeight - this.covered()) / this.step), 1);
    const moves = {
      ArrowLeft: () => this.cursor - 1,
      ArrowRight: () => this.cursor + 1,
      ArrowUp: () => this.#rowsAway(-1),
      ArrowDown: () => this.#rowsAway(1),
      PageUp: () => this.#rowsAway(-rows),
      PageDown: () => this.#rowsAway(rows),
      Home: () => 0,
      End: () => this.listing.total,
    };
    if (!(event.key in moves) || event.altKey) return;
    event.preventDefault();
    this.focus(moves[event.key]());
  }

  // In the cursor's column, or as near to it as that row reaches.
  #rowsAway(rows) {
    const column = (this.cursor - this.#monthOf(this.cursor).first) % this.columns;
    let start = this.cursor - column;
    for (let step = 0; step < Math.abs(rows); step += 1) {
      const { top } = this.#corner(start);
      start = this.#rowAt(rows > 0 ? top + this.step + 1 : top - HEADING - 1);
    }
    const month = this.#monthOf(start);
    return Math.min(start + column, month.first + month.count - 1);
  }
}

function keepOnly(elements, wanted, make, parent) {
  for (const [key, element] of elements) {
    if (wanted.has(key)) continue;
    cancelTile(element);
    element.remove();
    elements.delete(key);
  }
  for (const key of wanted) if (!elements.has(key)) elements.set(key, parent.appendChild(make(key)));
}
