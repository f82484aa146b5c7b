// Freeing space: what to protect, how far to shrink the rest, how the worst would look, and the commands.

import { get, pause, post, unlessAborted } from "./api.js";
import { choose, commandBox, el, fill, latestOnly, refill } from "./dom.js";
import { change, go, here, href, query } from "./place.js";
import { toggleSpared } from "./spared.js";
import { Stage } from "./stage.js";
import { loadTile } from "./tiles.js";
import * as words from "./words.js";

const USUAL = "70";
const CHOICES = {
  budget: "The oldest pictures first, and no further than it takes.",
  90: "Even side by side, at true pixels.",
  80: "Hard to tell from the original, even close up.",
  70: "Good on any screen. Fine grain is smoothed.",
  50: "Good on a phone. Flaws show when you zoom in.",
};
const AS_IT_IS = ["", "As the policy says"];
const STARS = [AS_IT_IS, ...[5, 4, 3, 2, 1].map((least) => [least, `${"★".repeat(least)}${least < 5 ? " and more" : ""}`])];
const AGES = [AS_IT_IS, ["30d", "The last month's"], ["1y", "The last year's"], ["5y", "The last five years'"]];

const step = (number, title, ...children) => el(".panel", {}, el("h2", {}, el("span.number", {}, number), title), ...children);

export class Plan {
  #form = el(".form");
  #spared = el(".chips");
  #staying = el("div");
  #status = el("p", { role: "status" });
  #choices = el(".choices", { role: "radiogroup", "aria-label": "Quality" });
  #worst = el(".worst");
  #stage = new Stage();
  #compared = el(".compared");
  #run = el("div");
  #looking = step("3", "Look at those that would suffer most", this.#worst, this.#stage.element, this.#compared);
  #running = step("4", "Run this, when you are sure", this.#run);
  element = el("section.task", {}, el(".bar", {}, el(".title", {}, el("h1", {}, "Free space"), el("span.found", {}, "This page changes nothing"))),
    step("1", "Choose the pictures, and what to protect", this.#form, this.#spared), step("2", "Choose how far to shrink them", this.#status, this.#choices, this.#staying),
    this.#looking, this.#running);
  #planning = latestOnly();
  #comparing = latestOnly();
  #albums = get("albums").catch(() => []);
  #started = Promise.resolve();
  #asked;

  update(place, { again = false } = {}) {
    const { album, after, before, stars, young, budget, spare } = (this.place = place);
    const scope = { album, after, before, stars, young, budget, spare };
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
    const changed = (name) => (value) => change({ [name]: value, show: "" });
    const input = (name, more) => el("input", { name, autocomplete: "off", onchange: ({ target }) => changed(name)(target.value), ...more });
    if (!this.#form.childElementCount) {
      fill(this.#form, field("Album", choose("Album", options, "", changed("album"))),
        field("Taken from", input("after", { type: "date" })), field("Taken before", input("before", { type: "date" })),
        field("Protect favourites", choose("Protect favourites", STARS, "", changed("stars"))),
        field("Leave new pictures", choose("Leave new pictures", AGES, "", changed("young"))),
        field("Budget", input("budget", { type: "text", placeholder: "Such as 200GB", maxLength: 20 })));
    }
    // The field in use is left alone, or a half-typed date would be lost.
    const { album, after, before, stars, young, budget } = this.place;
    this.#form.querySelectorAll("select, input").forEach((each, at) => {
      if (each !== document.activeElement) each.value = [album, after, before, stars, young, budget][at] ?? "";
    });
    const chips = spared.map(({ id, name }) => {
      const named = { onclick: () => change({ spare: toggleSpared(id) }), "aria-label": `Don't protect ${name}`, "data-key": id };
      return el("button.chip", named, "To protect: ", el("bdi", {}, name), " ×");
    });
    refill(this.#spared, chips, el("p.aside", {}, "To protect any other picture, open it and press Protect."));
  }

  #draw() {
    const { plan, place } = this;
    const named = (wanted) => plan?.choices.find(({ name }) => name === wanted);
    const chosen = named(place.choice) ?? named("budget") ?? named(USUAL);
    this.#running.hidden = !chosen;
    this.#looking.hidden = !chosen?.losing;
    if (!plan) return [fill(this.#status, "Reading the sizes…"), fill(this.#choices), fill(this.#staying), this.#compare()];
    fill(this.#status, el("strong", {}, `${words.count(plan.files, "file")}, ${words.size(plan.bytes)} in the store.`));
    refill(this.#choices, plan.choices.map((choice) => this.#choice(choice, choice === chosen)));
    if (chosen.staying !== this.staying) refill(this.#staying, (this.staying = chosen.staying).map(stayingLine));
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
    left.style.width = `${(100 * (bytes - freed)) / (bytes || 1)}%`;
    const input = el("input", { type: "radio", name: "choice", value: name, checked, "data-key": name, onchange: () => change({ choice: name, show: "" }) });
    return el("label.choice", {}, input,
      el("span", {}, el("strong", {}, name === "budget" ? `Fit the budget of ${words.size(this.plan.budget)}` : words.quality(+name)), el("small.line", {}, CHOICES[name])),
      el("span", {}, el("span.meter", {}, left), el("small.line", {}, `${words.size(bytes - freed)} would remain`, losing && `; ${words.count(losing, "picture")} shrunk`)),
      el("strong.freed", { title: `${freed.toLocaleString("en")} bytes` }, freed ? `Frees ${words.size(freed)}` : "Frees nothing"));
  }

  #consequences({ freed, losing, over, command }) {
    const { unchecked, policy, prunes } = this.plan;
    const points = [
      losing && el("strong", {}, `${words.count(losing, "picture")} will lose detail for good. Shrinking can't be undone.`),
      losing && "A quality is an estimate, and can be too high for an unusual picture.",
      over && `The store will still be ${words.size(over)} over its budget.`,
      policy && "The first command sets the archive's policy, which later backups and runs of tidy follow too.",
      prunes && "It also prunes old versions, as the policy asks. That is not counted here.",
      losing && unchecked && [`${words.count(unchecked, "file")} not known to be sound. `, el("a", { href: href({ page: "check" }) }, "Check them"), " while you may still have the originals."],
    ];
    return [el("p", {}, `It frees ${words.size(freed)} (${freed.toLocaleString("en")} bytes). To try tidy first, add `, el("code", {}, "--dry-run"), "."),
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
    const spare = () => change({ spare: toggleSpared(id), show: "" });
    const about = el("small.line", {}, `At true pixels, where it changes most. ${words.sentence(words.measures(item))}`);
    refill(this.#compared, el("p", {}, el("strong", {}, el("bdi", {}, name)), about),
      el("button", { onclick: () => go({ ...here(), open: id, size: item.layers }, { opened: true }), "data-key": "open" }, "See all of it"),
      el("button", { onclick: spare, "data-key": "spare" }, "Protect this one"));
    try {
      const { layers } = item;
      const [{ stored, edition }, centre] = await Promise.all([get("facts", { id }, signal), get("spot", { id, layers }, signal)]);
      const panes = [{ label: `Now: ${words.size(item.before)}`, layers: 0 }, { label: `After: ${words.size(item.after)}`, layers }];
      this.#stage.show({ id, name, edition, frame: 0, sides: stored.sides[0], zoom: 1, centre, panes });
    } catch (error) {
      unlessAborted(() => fill(about, words.problem(error)))(error);
    }
  }
}

// The files that stay as they are for one reason.
function stayingLine({ reason, count, bytes, first }) {
  const open = (id) => (event) => {
    event.preventDefault();
    go({ ...here(), open: id }, { opened: true });
  };
  const links = first.map(({ id, path }) => el("a.line", { href: href({ ...here(), open: id }), onclick: open(id) }, el("bdi", {}, path)));
  const summary = el("summary", { "data-key": reason }, `${words.count(count, "file")} left alone, ${words.size(bytes)}: ${reason}`);
  return el("details.staying", {}, summary, links, count > first.length && `And ${(count - first.length).toLocaleString("en")} more.`);
}
