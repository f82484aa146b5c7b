// The slider over the sizes that one picture can be shrunk to.

import { commandBox, debounced, el, fill, refill } from "./dom.js";
import * as words from "./words.js";

const USUAL_QUALITY = 70;

// The step with these layers, or else the usual one.
export function stepOf(steps, layers) {
  const usual = steps.find(({ quality, command }) => command && quality >= USUAL_QUALITY);
  return steps.find((step) => step.layers === layers) ?? usual ?? steps.at(-1);
}

const losing = (parts) => `Shrinking this file may lose its ${parts.join(" and its ")}. First store its source again, with blindpress encrypt --force.`;

export class Sizes {
  #slider = el("input", { type: "range", min: 0, step: 1, "aria-label": "Size", autocomplete: "off" });
  #reading = el("p.reading");
  #command = el("div");
  element = el(".sizes", { hidden: true }, this.#reading, this.#slider, this.#command);

  // `onpick` gets a count of layers, once the slider rests.
  constructor(onpick) {
    const pick = debounced(120, () => this.element.hidden || onpick(this.steps[this.#slider.value].layers));
    this.#slider.oninput = () => {
      this.#describe(this.steps[this.#slider.value]);
      pick();
    };
  }

  show(facts, steps, step) {
    const fresh = steps !== this.steps || this.element.hidden;
    Object.assign(this, { facts, steps });
    this.element.hidden = false;
    this.#slider.hidden = !step;
    if (!step) return [fill(this.#reading, "This file has no smaller size."), fill(this.#command)];
    if (!fresh && document.activeElement === this.#slider) return; // The owner may have moved it on.
    Object.assign(this.#slider, { max: steps.length - 1, value: steps.indexOf(step) });
    this.#describe(step);
    if (fresh) this.#slider.focus();
  }

  #describe(step) {
    const { stored, twins } = this.facts;
    const said = `${words.quality(step.quality)}: ${step.text}`;
    this.#slider.ariaValueText = said;
    fill(this.#reading, el("strong", {}, said), ` ${words.percent(step.bytes / stored.bytes)} of what is stored `, el("small", {}, words.measures(step)));
    const warning = `Shrinking can't be undone${twins.length ? `, and also shrinks ${twins.join(", ")}` : ""}. This command does it:`;
    refill(this.#command, step.command
      ? [el("p.aside", {}, warning), commandBox(step.command)]
      : el("p.refused", {}, step.loses ? losing(step.loses) : "This is below your floor, so the file can't be shrunk to it."));
  }
}
