// One file, over the page that it was opened from.

import { get, unlessAborted } from "./api.js";
import { clamp, el, fill, icon, latestOnly, refill } from "./dom.js";
import { factsOf } from "./facts.js";
import { watchFingers } from "./gestures.js";
import { change, here, kept } from "./place.js";
import { Sizes, stepOf } from "./sizes.js";
import { isSpared, toggleSpared } from "./spared.js";
import { Stage } from "./stage.js";
import { pauseThumbnails } from "./tiles.js";
import { fileFor, guest } from "./transport.js";
import * as words from "./words.js";

const PLAIN = { frame: "", zoom: "", size: "" };
const USUAL_SIZE = "usual";
const SWIPE = 60; // pixels sideways, that go on to another file
const PULL = 120; // pixels down, that close this one
const TAPPED = 2.5; // the least that a double tap magnifies by

const zoomText = (zoom) => (zoom ? +zoom.toPrecision(4) : "");

function button(symbol, label, key, onclick) {
  const named = { onclick, title: `${label} (${key})`, "aria-label": label, "aria-keyshortcuts": key };
  return el(`button.${symbol}`, named, icon(symbol), el("span.wide", {}, label));
}

export class Photo {
  #buttons = {
    Escape: button("back", "Close", "Escape", () => this.#leave()),
    ArrowLeft: button("previous", "Previous", "ArrowLeft", () => this.#step(-1)),
    ArrowRight: button("next", "Next", "ArrowRight", () => this.#step(1)),
    z: button("zoom", "True pixels", "Z", () => change({ zoom: +here().zoom === 1 ? "" : 1 })),
    "+": button("enlarge", "Enlarge", "+", () => this.#magnify(2)),
    c: button("shrink", "Compare", "C", () => change({ size: here().size ? "" : USUAL_SIZE })),
    p: button("protect", "Protect", "P", () => this.#protect()),
    e: button("send", "Small copy", "E", () => this.#save("small")),
    s: button("save", "Save", "S", () => this.#save("file")),
    i: button("facts", "Facts", "I", () => this.#showFacts(this.#aside.hidden)),
  };
  #title = el("h2", { id: "photo-title" });
  #notice = el("p.notice", { role: "status" });
  #other = el(".other");
  #aside = el("aside", { "aria-label": "Facts", tabIndex: 0 });
  #frame = el("input", { type: "range", min: 0, "aria-label": "Frame", autocomplete: "off" });
  #frameNumber = el("output");
  #frames = el(".frames", { hidden: true }, this.#frameNumber, this.#frame);
  #sizes = new Sizes((size) => change({ size }));
  #stage = new Stage({ onclick: (point) => this.#zoomAt(point, false), onfailure: () => this.poll() });
  #latest = latestOnly();
  #ahead = new Map(); // the facts of the neighbours, by id
  #direction = 1;
  #place;

  // `onclose` gets the id that was shown last.
  constructor(onclose) {
    const { Escape: close, ArrowLeft: previous, ArrowRight: next, ...actions } = this.#buttons;
    const middle = el(".middle", { tabIndex: -1, autofocus: true }, this.#stage.element, this.#other, previous, next, this.#notice);
    this.element = el("dialog.photo", { "aria-labelledby": "photo-title" },
      el("header", {}, close, this.#title, el(".actions", {}, Object.values(actions))),
      el(".shown", {}, middle, this.#frames, this.#sizes.element), this.#aside);
    Object.assign(this, { onclose, middle });
    this.element.onkeydown = (event) => this.#onKey(event);
    this.element.oncancel = (event) => (event.preventDefault(), this.#leave());
    this.#frame.oninput = () => change({ frame: +this.#frame.value || "" });
    watchFingers(middle, {
      down: () => this.#stage.glide(),
      pinch: (factor, point) => this.#stage.pinch(factor, point),
      drag: (step, total, alone) => (this.#stage.isMagnified ? this.#stage.move(step) : alone && this.#pull(total)),
      up: (total, speed, alone) => this.#letGo(total, speed, alone),
      doubleTap: (point) => this.#zoomAt(point, true),
    });
    this.#showFacts(innerWidth >= 900 && !guest && kept.facts !== "hidden");
  }

  // `listing` is a promise of the files around it, if it has any.
  show(place, listing) {
    const id = place.open;
    if (!this.element.open) this.element.showModal();
    pauseThumbnails(true);
    if (id !== this.#place?.open) {
      this.facts = this.steps = this.drawn = undefined;
      this.#stage.clear();
      for (const part of [this.#title, this.#other, this.#aside, this.#notice]) fill(part);
    }
    [this.#place, this.listing] = [place, listing];
    this.refresh(this.facts ?? this.#ahead.get(id));
  }

  close() {
    if (!this.element.open) return;
    const { open } = this.#place;
    this.#latest();
    this.#stage.clear();
    fill(this.#other);
    this.#place = this.facts = undefined;
    this.element.close();
    pauseThumbnails(false);
    this.onclose(open);
  }

  // Draws what is `known` at once, and then asks again: the file may have been shrunk or damaged since.
  async refresh(known) {
    if (!this.#place) return;
    const signal = this.#latest();
    try {
      if (known) await this.#draw(known, signal);
      await this.#draw(await get("facts", { id: this.#place.open }, signal), signal);
      await this.#lookAround(signal);
    } catch (error) {
      unlessAborted(() => this.#say(words.problem(error), "bad"))(error);
    }
  }

  async poll() {
    const { facts } = this;
    const now = facts && (await get("facts", { id: facts.id }).catch(() => facts));
    if (facts === this.facts && JSON.stringify(now) !== JSON.stringify(facts)) this.refresh();
  }

  async #draw(facts, signal) {
    const { stored, condition, edition } = facts;
    const place = this.#place;
    if (edition !== this.facts?.edition) this.steps = undefined;
    if (JSON.stringify(facts) !== JSON.stringify(this.facts)) {
      const under = facts.ended ? `An earlier version, ${facts.fate} on ${words.moment(facts.ended)}` : facts.date && words.clock(facts.date);
      fill(this.#title, el("bdi", {}, facts.name), el(facts.ended ? "small.ended" : "small", {}, under));
      this.#listFacts(facts);
      const verdict = words.verdict(condition.verdict);
      if (verdict.fault || this.facts) this.#say(verdict.fault && stored && `${verdict.words}. ${words.sentence(condition.reason)}`, verdict.tone);
      if (edition !== this.facts?.edition || !stored) fill(this.#other, !stored?.picture && standIn(facts));
    }
    this.facts = facts;
    const { z, "+": enlarge, c, p, e, s } = this.#buttons;
    const zoom = clamp(+place.zoom || 0, 0, 1000);
    z.hidden = enlarge.hidden = e.hidden = !stored?.picture;
    c.hidden = guest || !stored?.picture || stored.verbatim;
    p.hidden = c.hidden || stored.floor === "whole" || Boolean(facts.ended);
    p.ariaPressed = isSpared(facts.id);
    s.hidden = !stored;
    [z.ariaPressed, c.ariaPressed] = [zoom === 1, Boolean(place.size)];
    this.#frames.hidden = !(stored?.frames > 1);
    this.#sizes.element.hidden ||= !place.size || c.hidden;
    if (!this.element.contains(document.activeElement) || !document.activeElement.checkVisibility()) this.middle.focus();
    if (!stored?.picture) return this.#stage.clear();

    const frame = clamp(Math.trunc(place.frame) || 0, 0, stored.frames - 1);
    Object.assign(this.#frame, { max: stored.frames - 1, value: frame });
    fill(this.#frameNumber, `Frame ${frame + 1} of ${stored.frames}`);
    const now = stored.whole ? "The original" : `Shrunk: ${words.quality(stored.quality).toLowerCase()}`;
    const magnified = `${now}, at ${zoom === 1 ? "true pixels" : words.percent(zoom)}`;
    let panes = [{ label: guest ? "" : zoom ? magnified : stored.whole ? "" : now, layers: undefined }];
    if (place.size && !c.hidden) {
      this.steps ??= await get("sizes", { id: facts.id }, signal);
      const step = stepOf(this.steps, +place.size);
      this.#sizes.show(facts, this.steps, step);
      if (step) panes = [{ label: now, layers: 0 }, { label: `At ${step.text}`, layers: step.layers }];
    }
    this.drawn = this.#stage.show({ ...viewOf(facts, frame), zoom, panes });
    if (zoom && !this.zoomed && !place.size) this.#stage.focus();
    this.zoomed = zoom;
  }

  #listFacts(facts) {
    const checked = () => get("facts", { id: facts.id }).then((found) => {
      if (found.id === this.#place?.open) this.#listFacts(found);
      this.refresh();
    });
    refill(this.#aside, factsOf(facts, checked));
  }

  // Decodes the neighbours ahead of time, one after another, once this picture is on the screen.
  async #lookAround(signal) {
    const listing = await this.listing;
    const position = await listing?.positionOf(this.#place?.open);
    signal.throwIfAborted();
    this.#buttons.ArrowLeft.hidden = !(position > 0);
    this.#buttons.ArrowRight.hidden = !(position < listing?.total - 1);
    if (!this.element.contains(document.activeElement) || document.activeElement.hidden) this.middle.focus();
    await this.drawn;
    if (position === undefined || this.#place?.zoom || this.#place?.size) return;
    const ahead = new Map();
    for (const away of [1, 2, -1]) {
      const item = await listing.item(position + away * this.#direction);
      if (!item) continue;
      const facts = this.#ahead.get(item.id) ?? (await get("facts", { id: item.id }, signal));
      signal.throwIfAborted();
      for (const each of [ahead, this.#ahead]) each.set(item.id, facts);
      if (facts.stored?.picture) await this.#stage.prepare(viewOf(facts, 0)).catch(() => {}); // It is said when shown.
    }
    signal.throwIfAborted();
    this.#ahead = ahead;
  }

  // Presses that come faster than the pages of the listing are taken in turn.
  #step(direction) {
    this.stepping = Promise.resolve(this.stepping).then(async () => {
      const listing = await this.listing;
      const position = this.#place && (await listing?.positionOf(this.#place.open));
      const item = position >= 0 && (await listing.item(position + direction));
      this.#direction = direction;
      if (item && this.#place) change({ ...PLAIN, open: item.id });
    }).catch((error) => this.#say(words.problem(error), "bad"));
  }

  #leave() {
    if (history.state?.opened) history.back();
    else change({ ...PLAIN, open: "" });
  }

  // A click goes to true pixels, or fills the screen with a picture that has those already.
  #zoomAt(point, byFinger) {
    if (!this.facts?.stored?.picture) return;
    if (this.#place.zoom) return change({ zoom: "" });
    const { fitted, filling } = this.#stage;
    this.#stage.centreOn(this.#stage.sharesAt(point));
    if (byFinger) change({ zoom: zoomText(Math.max(Math.min(TAPPED * filling, 1), TAPPED * fitted, filling)) });
    else change({ zoom: fitted < 1 ? 1 : zoomText(Math.max(filling, 2 * fitted)) });
  }

  #protect() {
    const { id } = this.facts;
    const spare = toggleSpared(id);
    change(here().page === "plan" ? { spare, show: "" } : {});
    this.#say(isSpared(id) && "It will be protected once you run the commands under Free space.");
  }

  #magnify(factor) {
    if (this.facts?.stored?.picture) change({ zoom: zoomText(this.#stage.zoomBy(factor)) });
  }

  // A fitted picture follows the finger sideways, or down.
  #pull({ x, y }) {
    const sideways = Math.abs(x) > Math.abs(y);
    for (const part of [this.#stage.element, this.#other]) part.style.translate = sideways ? `${x}px` : `0 ${Math.max(y, 0)}px`;
  }

  #letGo({ x, y }, speed, alone) {
    this.#pull({ x: 0, y: 0 });
    const pinched = this.#stage.release();
    if (!this.#place) return;
    if (pinched !== undefined) change({ zoom: zoomText(pinched) });
    else if (this.#place.zoom) this.#stage.glide(speed);
    else if (alone && Math.abs(x) > Math.max(SWIPE, Math.abs(y))) this.#step(x < 0 ? 1 : -1);
    else if (alone && y > PULL) this.#leave();
  }

  #showFacts(shown) {
    if (this.element.open) kept.facts = shown ? "shown" : "hidden";
    this.#aside.hidden = !shown;
    this.#buttons.i.ariaPressed = shown;
  }

  #say(text, tone = "plain") {
    fill(this.#notice, text).className = `notice ${tone}`;
  }

  async #save(form) {
    const { id, stored } = this.facts;
    this.#say("Decrypting…");
    try {
      const { url, name, bytes } = await fileFor({ id, form, frame: form === "small" && !this.#frames.hidden ? +this.#frame.value : 0 });
      el("a", { href: url, download: name }).click();
      const what = form === "small" ? "It has no place, date or camera in it." : stored.whole || guest ? "" : "It is the shrunk picture.";
      if (id === this.#place?.open) this.#say(`Saving ${name}, ${words.size(bytes)}. ${what}`);
    } catch (error) {
      if (id !== this.#place?.open) return;
      await this.#draw(await get("facts", { id }).catch(() => this.facts), this.#latest());
      this.#say(`It can't be saved. ${words.problem(error)}`, "bad");
    }
  }

  #onKey(event) {
    const { key, target } = event;
    const isTaken = key.startsWith("Arrow") && (target.matches("input, video, audio") || this.#place.zoom);
    if (isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    const turn = (by) => () => this.#frames.hidden || change({ frame: clamp(+this.#frame.value + by, 0, +this.#frame.max) || "" });
    const [before, after] = [-1, 1].map((direction) => () => this.#step(direction));
    const others = { ArrowLeft: before, k: before, ArrowRight: after, j: after, ",": turn(-1), ".": turn(1), "=": () => this.#magnify(2), "-": () => this.#magnify(1 / 2) };
    const pressed = this.#buttons[key] ?? this.#buttons[key.toLowerCase()];
    const act = others[key] ?? (pressed && !pressed.hidden && (() => pressed.click()));
    if (!act) return;
    event.preventDefault();
    act();
  }
}

const viewOf = ({ id, edition, name, stored }, frame) => ({ id, edition, name, frame, sides: stored.sides[frame] });

// What is shown of a file that is no picture to blindpress, or that can't be read.
function standIn({ id, name, media, stored, failure }) {
  const card = (symbol, title, text) => el(".card", {}, icon(symbol), el("strong", {}, title), el("p", {}, text));
  if (!stored) {
    const verdict = words.verdict(failure.verdict);
    return card(verdict.icon, verdict.fault ? verdict.words : "Can't be read", words.problem(failure));
  }
  const unknown = () => card("file", el("bdi", {}, name), "This can't be shown here. Save it, and open it in another program.");
  const [kind] = media.split("/");
  if (!kind) return stored.text ? el("pre", { tabIndex: 0 }, stored.text.start, !stored.text.complete && "\n…\nSave it to read the rest.") : unknown();
  const player = kind === "image" ? el("img", { alt: name }) : el(kind, { controls: true, preload: "none", "aria-label": name });
  player.onerror = () => player.replaceWith(unknown());
  fileFor({ id, form: "played", frame: 0 }).then(({ url }) => (player.src = url), player.onerror);
  return player;
}
