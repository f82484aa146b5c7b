// Freeing space: which pictures, how far, how the worst of them would look, and the command.

import { get, pause, post, unlessAborted } from "./api.js";
import { choose, commandBox, el, fill, latestOnly, refill } from "./dom.js";
import { change, go, here, href, query } from "./place.js";
import { Stage } from "./stage.js";
import { loadTile } from "./tiles.js";
import * as words from "./words.js";

const USUAL = "70";
const CHOICES = {
  lossless: "Only drops what can be spared with no loss.",
  90: "Even side by side, at true pixels.",
  80: "Hard to tell from the original, even close up.",
  70: "Good on any screen. Fine grain is smoothed.",
  50: "Good on a phone. Flaws show when you zoom in.",
};
const STARS = [
  ["", "All, whatever their stars"],
  ...[4, 3, 2, 1].map((most) => [most, `Spare ${"★".repeat(most + 1)}${most < 4 ? " and more" : ""}`]),
  [0, "Spare all with a star"],
  [-1, "Only the rejected"],
];

const step = (number, title, ...children) => el(".panel", {}, el("h2", {}, el("span.number", {}, number), title), ...children);

export class Plan {
  #form = el(".form");
  #spared = el(".chips");
  #status = el("p", { role: "status" });
  #choices = el(".choices", { role: "radiogroup", "aria-label": "Quality" });
  #worst = el(".worst");
  #stage = new Stage();
  #compared = el(".compared");
  #run = el("div");
  #looking = step("3", "Look at those that would suffer most", this.#worst, this.#stage.element, this.#compared);
  #running = step("4", "Run this, when you are sure", this.#run);
  element = el("section.task", {}, el(".bar", {}, el(".title", {}, el("h1", {}, "Free space"), el("span.found", {}, "This page changes nothing"))),
    step("1", "Choose the pictures", this.#form, this.#spared), step("2", "Choose how far to shrink them", this.#status, this.#choices),
    this.#looking, this.#running);
  #planning = latestOnly();
  #comparing = latestOnly();
  #albums = get("albums").catch(() => []);
  #started = Promise.resolve();
  #asked;

  update(place, { again = false } = {}) {
    const { album, after, before, most, spare } = (this.place = place);
    const scope = { album, after, before, most, spare };
    if (query(scope) === this.#asked && !again) return this.#draw();
    if (query(scope) !== this.#asked) this.plan = undefined;
    this.#asked = query(scope);
    this.#draw();
    this.#work(scope, this.#planning()).catch(unlessAborted((error) => {
      this.plan = undefined;
      this.#draw();
      fill(this.#status, words.problem(error));
    }));
  }

  // The owner may have run the command meanwhile.
  refresh() {
    this.update(here(), { again: true });
  }

  close() {
    this.#planning();
    this.#comparing();
    this.#stage.clear();
  }

  async #work(scope, signal) {
    // The viewer keeps only the plan that was asked for last, so no request may overtake another.
    const start = () => post("plan", scope);
    const { job, trail, spared } = await (this.#started = this.#started.then(start, start));
    signal.throwIfAborted();
    this.#drawForm(await this.#albums, trail, spared);
    for (let wait = 30; ; wait = Math.min(2 * wait, 500)) {
      await pause(wait, signal);
      const state = await get("plan", { job }, signal);
      if (state?.plan) return this.#draw((this.plan = state.plan));
      if (!state?.running) throw state?.failure ?? { error: "no plan was made: another page may have asked for one", hint: "reload this one" };
      fill(this.#status, `Reading the sizes of ${words.count(state.total, "file")}… `, el("progress", { max: state.total || 1, value: state.done }));
    }
  }

  #drawForm(albums, trail, spared) {
    const paths = new Map(albums.map(({ id, name, above }) => [id, above ? `${above}/${name}` : name]));
    trail.forEach(({ id }, at) => paths.set(id, trail.slice(0, at + 1).map(({ name }) => name).join("/")));
    const options = [["", "The whole store"], ...[...paths].sort(([, one], [, other]) => one.localeCompare(other))];
    const field = (label, input) => el("label", {}, el("small", {}, label), input);
    const date = (name) => el("input", { type: "date", name, autocomplete: "off", onchange: ({ target }) => change({ [name]: target.value, show: "" }) });
    if (!this.#form.childElementCount) {
      fill(this.#form, field("Album", choose("Album", options, "", (album) => change({ album, show: "" }))),
        field("Taken from", date("after")), field("Taken before", date("before")),
        field("Favourites", choose("Favourites", STARS, "", (most) => change({ most, show: "" }))));
    }
    // The field in use is left alone, or a half-typed date would be lost.
    const { album, after, before, most } = this.place;
    this.#form.querySelectorAll("select, input").forEach((input, at) => {
      if (input !== document.activeElement) input.value = [album, after, before, most][at] ?? "";
    });
    const forget = (id) => change({ spare: spared.map((each) => each.id).filter((each) => each !== id).join() });
    refill(this.#spared, spared.map(({ id, name }) =>
      el("button.chip", { onclick: () => forget(id), "aria-label": `Stop sparing ${name}`, "data-key": id }, "Spared: ", el("bdi", {}, name), " ×")));
  }

  #draw() {
    const { plan, place } = this;
    const chosen = plan?.choices.find(({ name }) => name === (place.choice ?? USUAL));
    this.#running.hidden = !chosen || !plan.files;
    this.#looking.hidden = !chosen?.losing;
    if (!plan) return [fill(this.#status, "Reading the sizes…"), fill(this.#choices), this.#compare()];
    const more = [
      plan.fixed && `${words.count(plan.fixed, "file")} can't be shrunk: no video or document can.`,
      plan.shared && `${words.count(plan.shared, "file")} left out, for having a duplicate that you didn't choose.`,
      plan.unreadable && `${words.count(plan.unreadable, "file")} left out, for being missing or unreadable.`,
    ];
    fill(this.#status, el("strong", {}, `${words.count(plan.files, "file")}, ${words.size(plan.bytes)} in the store. `), more.filter(Boolean).join(" "));
    refill(this.#choices, plan.files && plan.choices.map((choice) => this.#choice(choice, choice === chosen)));
    if (!chosen) return;
    refill(this.#run, this.#consequences(chosen));
    if (chosen.worst !== this.worst) {
      refill(this.#worst, (this.worst = chosen.worst).map((item) => {
        const tile = el("button.tile", { onclick: () => change({ show: item.id }), "aria-label": item.name, "data-key": item.id });
        loadTile(tile, item);
        return tile;
      }));
    }
    const shown = chosen.worst.find(({ id }) => id === place.show) ?? chosen.worst[0];
    for (const tile of this.#worst.children) tile.ariaPressed = tile.dataset.key === shown.id;
    this.#compare(shown);
  }

  #choice({ name, freed, losing }, checked) {
    const { bytes } = this.plan;
    const left = el("span");
    left.style.width = `${(100 * (bytes - freed)) / bytes}%`;
    const input = el("input", { type: "radio", name: "choice", value: name, checked, "data-key": name, onchange: () => change({ choice: name, show: "" }) });
    return el("label.choice", {}, input,
      el("span", {}, el("strong", {}, name === "lossless" ? "Lose nothing" : words.quality(+name)), el("small.line", {}, CHOICES[name])),
      el("span", {}, el("span.meter", {}, left), el("small.line", {}, `${words.size(bytes - freed)} would remain`, losing && `; ${words.count(losing, "picture")} shrunk`)),
      el("strong.freed", { title: `${freed.toLocaleString("en")} bytes` }, freed ? `Frees ${words.size(freed)}` : "Frees nothing"));
  }

  #consequences({ freed, losing, madeVerbatim, missed, retained, command }) {
    const { unchecked, unreadable } = this.plan;
    const points = [
      losing && el("strong", {}, `${words.count(losing, "picture")} will lose detail for good. Shrinking can't be undone.`),
      losing && "A quality is an estimate, and can be too high for an unusual picture.",
      madeVerbatim && `${words.count(madeVerbatim, "picture")} will keep only the original file, as a HEIC can. That loses nothing, but it can never be shrunk afterwards.`,
      missed && `${words.count(missed, "picture")} can't have this quality any more. The command reports each as an error, and leaves it as it is.`,
      unreadable && "It also reports the missing and unreadable files, as errors.",
      retained && `Hard links or the bucket's history will keep the old bytes of ${words.count(retained, "file")}, which are not counted as freed.`,
      losing && unchecked && [`${words.count(unchecked, "file")} not known to be sound. `, el("a", { href: href({ page: "check" }) }, "Check them"), " while you may still have the originals."],
    ];
    return [el("p", {}, `It frees ${words.size(freed)} (${freed.toLocaleString("en")} bytes). To try it first, add `, el("code", {}, "--dry-run"), "."),
      commandBox(command), el("ul.points", {}, points.filter(Boolean).map((point) => el("li", {}, point)))];
  }

  async #compare(item) {
    const key = item && `${item.id} ${item.layers} ${item.before}`;
    if (key === this.compared) return;
    this.compared = key;
    const signal = this.#comparing();
    this.#stage.clear();
    if (!item) return;
    const { id, name } = item;
    const spare = () => change({ spare: [here().spare, id].filter(Boolean).join(), show: "" });
    const about = el("small.line", {}, `At true pixels, where it changes most. ${words.sentence(words.measures(item))}`);
    refill(this.#compared, el("p", {}, el("strong", {}, el("bdi", {}, name)), about),
      el("button", { onclick: () => go({ ...here(), open: id, size: item.layers ?? "usual" }, { opened: true }), "data-key": "open" }, "See all of it"),
      el("button", { onclick: spare, "data-key": "spare" }, "Spare this one"));
    try {
      // A scrambled file gets its layers only when it is coded.
      const layers = item.layers ?? (await get("sizes", { id }, signal)).findLast(({ bytes }, at) => !at || bytes <= item.after).layers;
      const [{ stored, edition }, centre] = await Promise.all([get("facts", { id }, signal), get("spot", { id, layers }, signal)]);
      const panes = [{ label: `Now: ${words.size(item.before)}`, layers: 0 }, { label: `After: ${words.size(item.after)}`, layers }];
      this.#stage.show({ id, name, edition, frame: 0, sides: stored.sides[0], zoom: 1, centre, panes });
    } catch (error) {
      unlessAborted(() => fill(about, words.problem(error)))(error);
    }
  }
}
