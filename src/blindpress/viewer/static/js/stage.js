// One picture, or two sizes of it side by side: fitted to the screen, or magnified and moving together.
//
// A zoom is the screen's pixels for one of the picture's: 1 is true pixels, and 0 stands for fitted.

import { get, unlessAborted } from "./api.js";
import { clamp, debounced, el, fill, latestOnly } from "./dom.js";
import { query } from "./place.js";
import { thumbnailSide } from "./tiles.js";
import * as words from "./words.js";

const MARGIN = 96; // pixels around the screen, that come with it at true pixels
const LONGEST = 8192; // side that the viewer draws at once
const REGIONS_FROM = 0.5; // the zoom from which the part in sight is decoded at true pixels, and not all of it reduced
const MOST_ZOOM = 8;
const GLIDE = 250; // milliseconds, in which a flung picture loses about two thirds of its speed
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

// In steps of a half, so that a small pinch needs no new picture.
const reducedSide = ({ sides, zoom }) => Math.min(Math.ceil(Math.max(...sides) * 2 ** Math.ceil(Math.log2(zoom))), LONGEST);

// `source` is a data URL or, in the reader, an ImageBitmap. Chromium keeps the pixels of every <img> that it has shown,
// up to hundreds of megabytes, which a phone can't spare. A canvas gives them up when it leaves the page.
async function elementFor(source, className, label) {
  if (!(source instanceof ImageBitmap)) {
    const image = el(`img.${className}`, { src: source, alt: label, draggable: false });
    await image.decode();
    return image;
  }
  const { width, height } = source;
  const canvas = el(`canvas.${className}`, { width, height, role: label ? "img" : "none", ariaLabel: label });
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(await createImageBitmap(source)); // It takes a copy.
  return canvas;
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
  #centre = [0.5, 0.5]; // of what is in sight when it is magnified, as shares of the width and the height
  #view;
  #pinched; // the zoom, while fingers change it
  #gliding = latestOnly();

  // `onclick` gets the point of the screen at which a picture was clicked, and `onfailure` an error.
  constructor({ onclick, onfailure } = {}) {
    Object.assign(this, { onclick, onfailure });
    new ResizeObserver(debounced(100, () => this.#view && this.show(this.#view))).observe(this.element);
  }

  // `view` has id, edition, name, frame, sides ([width, height]), zoom, and panes: each with a label and its layers.
  show(view) {
    const same = this.#view?.id === view.id;
    this.#view = view;
    if (!same) this.#centre = [0.5, 0.5];
    if (!same) this.#pinched = undefined;
    if (view.centre && !same) this.#centre = view.centre;
    for (const pane of this.#panes.splice(same ? view.panes.length : 0)) pane.latest();
    while (this.#panes.length < view.panes.length) this.#panes.push(this.#pane(view));
    if (!same || this.element.childElementCount !== this.#panes.length) fill(this.element, this.#panes.map((pane) => pane.element));
    this.#panes.forEach((pane, at) => Object.assign(pane, view.panes[at]));
    this.#size();
    callOff(this.#panes.map((pane) => this.#draw(pane)));
    return Promise.all(this.#panes.map((pane) => pane.drawn));
  }

  clear() {
    this.#view = this.#pinched = undefined;
    this.#gliding();
    for (const pane of this.#panes.splice(0)) pane.latest();
    fill(this.element);
  }

  centreOn(centre) {
    this.#centre = centre;
  }

  // The zoom at which the picture is fitted; and that at which it fills the screen, however small it is.
  get fitted() {
    return this.#fit(this.#view.sides, this.#panes[0].element).scale * devicePixelRatio;
  }

  get filling() {
    const { clientWidth, clientHeight } = this.#panes[0].element;
    return Math.min(clientWidth / this.#view.sides[0], clientHeight / this.#view.sides[1]) * devicePixelRatio;
  }

  get isMagnified() {
    return Boolean(this.#pinched ?? this.#view?.zoom);
  }

  // The zoom that lies this factor away, within the limits.
  zoomBy(factor) {
    const zoom = Math.min(((this.#pinched ?? this.#view.zoom) || this.fitted) * factor, Math.max(MOST_ZOOM, 2 * this.filling));
    return zoom > this.fitted * 1.001 ? zoom : 0;
  }

  // The shares of the picture's width and height at a point of the screen.
  sharesAt({ x, y }) {
    const { left, top, width, height } = this.#paneAt({ x, y }).sheet.getBoundingClientRect();
    return [clamp((x - left) / width, 0, 1), clamp((y - top) / height, 0, 1)];
  }

  // Magnifies what is drawn already, and keeps the point between the fingers still. `release` gives the zoom.
  pinch(factor, point) {
    if (!this.#view) return;
    const shares = this.sharesAt(point);
    this.#pinched = this.zoomBy(factor);
    const scale = (this.#pinched || this.fitted) / devicePixelRatio;
    const { left, top, width, height } = this.#paneAt(point).element.getBoundingClientRect();
    const away = [left + width / 2 - point.x, top + height / 2 - point.y];
    this.#centre = shares.map((share, axis) => share + away[axis] / (this.#view.sides[axis] * scale));
    this.#size();
  }

  release() {
    const zoom = this.#pinched;
    this.#pinched = undefined;
    return zoom;
  }

  move({ x, y }) {
    if (!this.#view) return;
    const [{ scroller }] = this.#panes;
    const sides = [[x, scroller.clientWidth, scroller.scrollWidth], [y, scroller.clientHeight, scroller.scrollHeight]];
    this.#centre = sides.map(([step, seen, all], axis) => {
      const least = seen / all / 2;
      return clamp(clamp(this.#centre[axis], least, 1 - least) - step / all, least, 1 - least);
    });
    for (const pane of this.#panes) this.#scroll(pane);
    this.#settled();
  }

  // Goes on at this speed, in pixels a millisecond, and slows down. No speed stops it.
  glide(speed = { x: 0, y: 0 }) {
    const signal = this.#gliding();
    const began = performance.now();
    let done = 0;
    const step = () => {
      if (signal.aborted) return;
      const travel = GLIDE * (1 - Math.exp((began - performance.now()) / GLIDE));
      this.move({ x: speed.x * (travel - done), y: speed.y * (travel - done) });
      done = travel;
      if (Math.hypot(speed.x, speed.y) * (GLIDE - travel) > 2) requestAnimationFrame(step);
    };
    if (speed.x || speed.y) requestAnimationFrame(step);
  }

  #settled = debounced(80, () => this.#view?.zoom && this.#pinched === undefined && this.#panes.forEach((pane) => this.#draw(pane)));

  #paneAt({ x, y }) {
    const holds = ({ left, right, top, bottom }) => left <= x && x <= right && top <= y && y <= bottom;
    return this.#panes.find((pane) => holds(pane.element.getBoundingClientRect())) ?? this.#panes[0];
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
    scroller.ariaLabel = "The picture. When it is magnified, the arrow keys move it";
    const standIn = pane.base; // until the picture takes its place
    const stand = ({ image }) => image && (standIn.src = image);
    if (!frame) get("thumbnail", { id, side: thumbnailSide() }).then(stand, () => {});
    scroller.onscroll = () => {
      if (!this.#view?.zoom || this.#pinched !== undefined || String([scroller.scrollLeft, scroller.scrollTop]) === pane.putAt) return;
      this.#centre = [
        (scroller.scrollLeft + scroller.clientWidth / 2) / scroller.scrollWidth,
        (scroller.scrollTop + scroller.clientHeight / 2) / scroller.scrollHeight,
      ];
      pane.putAt = "";
      for (const other of this.#panes) if (other !== pane) this.#scroll(other);
      this.#settled();
    };
    let dragged = 0;
    let byFinger = false;
    scroller.onpointerdown = ({ pointerType }) => {
      dragged = 0;
      byFinger = pointerType === "touch";
    };
    scroller.onpointermove = ({ buttons, pointerType, movementX, movementY }) => {
      if (buttons !== 1 || pointerType !== "mouse") return;
      dragged += Math.abs(movementX) + Math.abs(movementY);
      scroller.scrollBy(-movementX, -movementY);
    };
    pane.sheet.onclick = ({ clientX, clientY }) => dragged < 5 && !byFinger && this.onclick?.({ x: clientX, y: clientY });
    return pane;
  }

  #size() {
    const { sides } = this.#view;
    const zoom = this.#pinched ?? this.#view.zoom;
    this.element.classList.toggle("zoomed", Boolean(zoom));
    for (const pane of this.#panes) {
      const scale = zoom ? zoom / devicePixelRatio : this.#fit(sides, pane.element).scale;
      Object.assign(pane.sheet.style, { width: `${sides[0] * scale}px`, height: `${sides[1] * scale}px` });
      pane.scroller.tabIndex = zoom ? 0 : -1;
      if (zoom) this.#scroll(pane);
    }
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
    const box = view.zoom >= REGIONS_FROM ? this.#boxOf(pane) : undefined;
    const side = view.zoom ? reducedSide(view) : this.#fit(view.sides, pane.element).side;
    const entry = box ? undefined : fetchFitted(view, pane.layers, side);
    const wanted = entry ?? `${content} ${query(box)}`;
    if (wanted === pane.wanted) {
      if (pane.element.dataset.state === "ready") pane.say("ready", pane.label);
      return entry;
    }
    pane.wanted = wanted;
    const signal = pane.latest();
    pane.detail.hidden ||= !box || content !== pane.content;
    pane.content = content;
    pane.say("loading", "Decoding…");
    const source = entry?.source ?? get("region", { id: view.id, frame: view.frame, layers: pane.layers, ...box }, signal);
    pane.drawn = source
      .then((picture) => this.#put(pane, picture, box, signal))
      .then(() => pane.say("ready", pane.label))
      .catch(unlessAborted((error) => {
        if (signal.aborted) return;
        pane.say("failed", `This is only a rough preview. ${words.problem(error)}`);
        this.onfailure?.(error);
      }));
    return entry;
  }

  async #put(pane, picture, box, signal) {
    signal.throwIfAborted();
    const part = box ? "detail" : "base";
    const image = await elementFor(picture, part, box ? "" : this.#view.name);
    signal.throwIfAborted();
    const [across, down] = this.#view.sides.map((side) => (pixels) => `${(100 * pixels) / side}%`);
    if (box) Object.assign(image.style, { left: across(box.x), top: down(box.y), width: across(box.w), height: down(box.h) });
    pane[part].replaceWith(image);
    pane[part] = image;
  }

  #boxOf({ scroller }) {
    const pixels = devicePixelRatio / this.#view.zoom; // of the picture, for one of the page's
    const [[x, w], [y, h]] = [
      [scroller.scrollLeft, scroller.clientWidth, this.#view.sides[0]],
      [scroller.scrollTop, scroller.clientHeight, this.#view.sides[1]],
    ].map(([offset, length, whole]) => {
      const start = clamp(Math.floor(offset * pixels) - MARGIN, 0, whole - 1);
      return [start, Math.min(Math.ceil(length * pixels) + 2 * MARGIN, whole - start, LONGEST)];
    });
    return { x, y, w, h };
  }
}
