// One picture, or two sizes of it side by side: fitted to the screen, or at true pixels and moving together.

import { get, unlessAborted } from "./api.js";
import { clamp, debounced, el, fill, latestOnly } from "./dom.js";
import { query } from "./place.js";
import { thumbnailSide } from "./tiles.js";
import * as words from "./words.js";

const MARGIN = 96; // pixels around the screen, that come with it at true pixels
const LONGEST = 8192; // side that the viewer draws at once
const KEPT = 8;
const fitted = new Map(); // the latest pictures at the screen's size

// With `layers`, it is exactly that size of the file, and 0 is all that is stored. Without, it is a quick preview.
function fetchFitted({ id, edition, frame }, layers, side) {
  const fields = { id, frame, layers, side, edition };
  const key = query(fields);
  let entry = fitted.get(key);
  if (!entry) {
    const controller = new AbortController();
    entry = { id, controller, source: get(layers === undefined ? "preview" : "exact", fields, controller.signal) };
    entry.source.then(() => (entry.done = true), () => fitted.get(key) === entry && fitted.delete(key));
  }
  fitted.delete(key);
  fitted.set(key, entry);
  if (fitted.size > KEPT) fitted.delete(fitted.keys().next().value);
  return entry;
}

function callOff(wanted) {
  for (const [key, entry] of fitted) {
    if (entry.done || wanted.includes(entry)) continue;
    entry.controller.abort();
    fitted.delete(key);
  }
}

class Pane {
  base = el("img.base", { alt: "", draggable: false });
  detail = el("img.detail", { alt: "", draggable: false, hidden: true });
  sheet = el(".sheet", {}, this.base, this.detail);
  scroller = el(".scroller", {}, this.sheet);
  caption = el("figcaption");
  element = el("figure.pane", {}, this.scroller, this.caption);
  latest = latestOnly();

  // `state` is "loading", "ready" or "failed".
  say(state, text) {
    this.element.dataset.state = state;
    this.element.ariaBusy = state === "loading";
    fill(this.caption, text);
  }
}

export class Stage {
  element = el(".stage");
  #panes = [];
  #centre = [0.5, 0.5]; // of what is in sight at true pixels, as shares of the width and the height
  #view;

  // `onclick` gets the shares of the width and height at which a picture was clicked, and `onfailure` an error.
  constructor({ onclick, onfailure } = {}) {
    Object.assign(this, { onclick, onfailure });
    new ResizeObserver(debounced(100, () => this.#view && this.show(this.#view))).observe(this.element);
  }

  // `view` has id, edition, name, frame, sides ([width, height]), zoom, and panes: each with a label and its layers.
  show(view) {
    const same = this.#view?.id === view.id;
    this.#view = view;
    if (!same) this.#centre = [0.5, 0.5];
    if (view.centre && !same) this.#centre = view.centre;
    for (const pane of this.#panes.splice(same ? view.panes.length : 0)) pane.latest();
    while (this.#panes.length < view.panes.length) this.#panes.push(this.#pane(view));
    if (!same || this.element.childElementCount !== this.#panes.length) fill(this.element, this.#panes.map((pane) => pane.element));
    this.element.classList.toggle("zoomed", view.zoom);
    this.#panes.forEach((pane, at) => this.#size(Object.assign(pane, view.panes[at])));
    callOff(this.#panes.map((pane) => this.#draw(pane)));
    return Promise.all(this.#panes.map((pane) => pane.drawn));
  }

  clear() {
    this.#view = undefined;
    for (const pane of this.#panes.splice(0)) pane.latest();
    fill(this.element);
  }

  centreOn(centre) {
    this.#centre = centre;
  }

  focus() {
    this.#panes[0]?.scroller.focus();
  }

  // Decodes a picture that may be shown next, alone.
  prepare(view) {
    return fetchFitted(view, undefined, this.#fit(view.sides, this.element).side).source;
  }

  #fit([width, height], { clientWidth, clientHeight }) {
    const scale = Math.min(clientWidth / width, clientHeight / height, 1);
    const side = Math.max(width, height) * Math.min(scale * devicePixelRatio, 1);
    return { scale, side: clamp(Math.ceil(side), 1, LONGEST) };
  }

  #pane({ id, name, frame }) {
    const pane = new Pane();
    const { scroller } = pane;
    pane.base.alt = name;
    scroller.ariaLabel = "The picture. At true pixels, the arrow keys move it";
    const stand = ({ image }) => image && !pane.base.src && (pane.base.src = image);
    if (!frame) get("thumbnail", { id, side: thumbnailSide() }).then(stand, () => {});
    const settled = debounced(80, () => this.#view?.zoom && this.#panes.forEach((each) => this.#draw(each)));
    scroller.onscroll = () => {
      if (!this.#view?.zoom || String([scroller.scrollLeft, scroller.scrollTop]) === pane.putAt) return;
      this.#centre = [
        (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth,
        (scroller.scrollTop + scroller.clientHeight / 2) / scroller.scrollHeight,
      ];
      pane.putAt = "";
      for (const other of this.#panes) if (other !== pane) this.#scroll(other);
      settled();
    };
    let dragged = 0;
    scroller.onpointerdown = () => (dragged = 0);
    scroller.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
      if (buttons !== 1 || pointerType !== "mouse") return;
      dragged += Math.abs(movementX) + Math.abs(movementY);
      scroller.scrollBy(-movementX, -movementY);
    };
    pane.sheet.onclick = ({ clientX, clientY }) => {
      const { left, top, width, height } = pane.sheet.getBoundingClientRect();
      if (dragged < 5) this.onclick?.([(clientX - left) / width, (clientY - top) / height]);
    };
    return pane;
  }

  #size(pane) {
    const { sides, zoom } = this.#view;
    const scale = zoom ? 1 / devicePixelRatio : this.#fit(sides, pane.element).scale;
    Object.assign(pane.sheet.style, { width: `${sides[0] * scale}px`, height: `${sides[1] * scale}px` });
    pane.scroller.tabIndex = zoom ? 0 : -1;
    if (zoom) this.#scroll(pane);
  }

  #scroll(pane) {
    const { scroller } = pane;
    const [x, y] = this.#centre;
    scroller.scrollTo(x * scroller.scrollWidth - scroller.clientWidth / 2, y * scroller.scrollHeight - scroller.clientHeight / 2);
    pane.putAt = String([scroller.scrollLeft, scroller.scrollTop]); // so that its own event moves nothing back
  }

  // Gives the fitted picture that it waits for, if any.
  #draw(pane) {
    const view = this.#view;
    const content = query({ edition: view.edition, frame: view.frame, layers: pane.layers ?? 0 });
    const entry = view.zoom ? undefined : fetchFitted(view, pane.layers, this.#fit(view.sides, pane.element).side);
    const box = view.zoom ? this.#boxOf(pane) : undefined;
    const wanted = entry ?? `${content} ${query(box)}`;
    if (wanted === pane.wanted) return entry;
    pane.wanted = wanted;
    const signal = pane.latest();
    pane.detail.hidden ||= !view.zoom || content !== pane.content;
    pane.content = content;
    pane.say("loading", "Decoding…");
    const source = entry?.source ?? get("region", { id: view.id, frame: view.frame, layers: pane.layers, ...box }, signal);
    pane.drawn = source
      .then((address) => this.#put(pane, address, box, signal))
      .then(() => pane.say("ready", pane.label))
      .catch(unlessAborted((error) => {
        if (signal.aborted) return;
        pane.say("failed", `This is only a rough preview. ${words.problem(error)}`);
        this.onfailure?.(error);
      }));
    return entry;
  }

  async #put(pane, src, box, signal) {
    const old = box ? pane.detail : pane.base;
    const image = el(`img.${old.className}`, { src, alt: old.alt, draggable: false });
    await image.decode();
    signal.throwIfAborted();
    const css = (pixels) => `${pixels / devicePixelRatio}px`;
    if (box) Object.assign(image.style, { left: css(box.x), top: css(box.y), width: css(box.w), height: css(box.h) });
    old.replaceWith((pane[box ? "detail" : "base"] = image));
  }

  #boxOf({ scroller }) {
    const [[x, w], [y, h]] = [
      [scroller.scrollLeft, scroller.clientWidth, this.#view.sides[0]],
      [scroller.scrollTop, scroller.clientHeight, this.#view.sides[1]],
    ].map(([offset, length, whole]) => {
      const start = clamp(Math.floor(offset * devicePixelRatio) - MARGIN, 0, whole - 1);
      return [start, Math.min(Math.ceil(length * devicePixelRatio) + 2 * MARGIN, whole - start, LONGEST)];
    });
    return { x, y, w, h };
  }
}
