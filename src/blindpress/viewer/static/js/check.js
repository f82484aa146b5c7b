// Whether all of the store is there and sound.

import { get, pause, post, unlessAborted } from "./api.js";
import { commandBox, el, fill, icon, latestOnly, refill } from "./dom.js";
import { href } from "./place.js";
import * as words from "./words.js";

const ABOUT =
  "A check reads and decrypts every stored file, earlier versions too, as blindpress verify does. It changes nothing. " +
  "You can go on browsing while it runs. Its results last until the viewer stops.";
const UNCATALOGUED = "This store has no catalogue, so nothing shows that all is there.";

export class Check {
  #verdict = el("h2", { role: "status" });
  #button = el("button.primary", { hidden: true, onclick: () => this.#startOrStop() });
  #progress = el("progress", { "aria-label": "Files checked", hidden: true });
  #counts = el(".counts");
  #faults = el("div");
  element = el("section.task", {}, el(".bar", {}, el(".title", {}, el("h1", {}, "Check"))),
    el(".panel", {}, el(".headline", {}, this.#verdict, this.#button), this.#progress, el("p.aside", {}, ABOUT)), this.#counts, this.#faults);
  #latest = latestOnly();

  // `onfaults` is called when there may be new ones.
  constructor(onfaults) {
    this.onfaults = onfaults;
  }

  update(place) {
    if (!place.open) this.refresh();
  }

  close() {
    this.#latest();
  }

  async refresh() {
    const signal = this.#latest();
    try {
      let state = await get("check", { compare: true }, signal);
      for (this.#draw(state); state.progress?.running; this.#draw(state)) {
        await pause(700, signal);
        state = await get("check", {}, signal);
      }
      this.onfaults();
    } catch (error) {
      unlessAborted(() => fill(this.#verdict, words.problem(error)))(error);
    }
  }

  #startOrStop() {
    post("check", { stop: this.running }).then(() => this.refresh(), (error) => fill(this.#verdict, words.problem(error)));
  }

  #draw({ progress, checkedAt, counts, faults, moreFaults, repairs, newestRecord, uncatalogued }) {
    const { whole = 0, shrunk = 0, unchecked = 0, ...others } = counts;
    const problems = faults.length + moreFaults;
    this.running = Boolean(progress?.running);
    let verdict = `${words.count(unchecked, "file")} not checked yet`;
    if (!unchecked) verdict = checkedAt ? "Every file is there and sound" : "Every file is sound. The catalogue has not been checked";
    if (!unchecked && uncatalogued) verdict = "Every file that is there is sound";
    if (problems) verdict = `${words.count(problems, "problem")} found`;
    if (this.running) verdict = `Checking: ${progress.done.toLocaleString("en")} of ${words.count(progress.total, "file")}`;
    fill(this.#verdict, progress?.failure ? `The check has stopped. ${words.problem(progress.failure)}` : verdict);
    fill(this.#button, this.running ? "Stop" : checkedAt ? "Check again" : whole + shrunk ? "Check the rest" : "Check everything").hidden = false;
    Object.assign(this.#progress, { hidden: !this.running, max: progress?.total || 1, value: progress?.done ?? 0 });
    const tallies = [
      ["Checked, nothing lost", whole, "good"],
      ["Checked, shrunk", shrunk, "good"],
      ["Not checked", unchecked, "plain"],
      ...Object.entries(others).map(([name, count]) => [words.verdict(name).words, count, words.verdict(name).tone]),
    ];
    fill(this.#counts, tallies.map(([name, count, tone]) => el(`p.${count ? tone : "plain"}`, {}, el("strong", {}, count.toLocaleString("en")), name)));
    const notes = [
      checkedAt && `The last check ended on ${words.moment(checkedAt)}.`,
      newestRecord && `The catalogue's newest record is of ${words.moment(newestRecord)}. If you have backed up since then, the store was put back.`,
      uncatalogued && UNCATALOGUED,
    ];
    refill(this.#faults, el("ul.faults", {}, faults.map(line)), moreFaults && el("p", {}, `And ${moreFaults} more, which blindpress verify names.`),
      repairs.map(repairOf),
      el("p.aside", {}, notes.filter(Boolean).join(" ")));
  }
}

function line(fault) {
  const verdict = words.verdict(fault.verdict);
  const paths = fault.paths.map(({ id, path, earlier }, at) => [
    at && ", ",
    el("a", { href: href({ page: "check", open: id }), "data-key": id }, el("bdi", {}, path)),
    earlier && " (an earlier version)",
  ]);
  return el("li", {}, el(`span.badge.${verdict.tone}`, {}, icon(verdict.icon), verdict.words), paths.length ? paths : el("bdi", {}, fault.stored),
    el("p", {}, words.problem(fault), paths.length && [" It is stored as ", el("bdi", {}, fault.stored), "."]));
}

const repairOf = ({ about, command }) => el(".panel", {}, el("p", {}, about), commandBox(command));
