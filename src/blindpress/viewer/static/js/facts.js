// All that is known of one file, beside its picture.

import { get, post } from "./api.js";
import { el, fill, icon } from "./dom.js";
import { here, href, without } from "./place.js";
import { guest } from "./transport.js";
import * as words from "./words.js";

const SCRAMBLED = "It is only scrambled, which doesn't hide the picture from a determined provider.";
const UNSEALED = "The provider wrote its layers, so a check can't show that they are unchanged.";

// `changed` is called when a check has ended.
export function factsOf(facts, changed) {
  const { stored = {}, trail } = facts;
  const albums = trail.map(({ id, name }, at) => [at && " / ", el("a", { href: href({ album: id }) }, el("bdi", {}, name))]);
  const pixels = stored.width * stored.height;
  return [
    stored.caption && el("p.caption", { dir: "auto" }, stored.caption),
    !guest && conditionOf(facts, changed),
    rows([
      [facts.taken ? "Taken" : "Dated", facts.date && words.clock(facts.date)],
      ["Album", trail.length && albums],
      ["Stars", facts.stars && (facts.stars < 0 ? "Rejected" : "★".repeat(facts.stars))],
      ["Pixels", pixels && [`${stored.width} × ${stored.height}`, pixels >= 1e6 && ` (${+(pixels / 1e6).toFixed(1)} MP)`]],
      ["Frames", stored.frames > 1 && String(stored.frames)],
      ["Camera", stored.camera],
      ["Lens", stored.lens],
      ["Exposure", stored.exposure],
      ["With it", facts.companions?.length && facts.companions.map(({ id, name }) => el("a.line", { href: linkTo(id) }, el("bdi", {}, name)))],
      ...(guest ? [] : storageOf(facts)),
    ]),
    !guest && [
      stored.scheme && stored.scheme !== "sealed" && el("p.aside", {}, SCRAMBLED, !stored.whole && ` ${UNSEALED}`),
      (facts.versions.length > 1 || facts.ended) && versionsOf(facts),
      stored.bytes && providersView(facts),
    ],
  ];
}

const linkTo = (id) => href({ ...without(here(), "frame", "zoom", "size"), open: id });

function storageOf({ stored = {}, sourceBytes, twins }) {
  return [
    ["Original file", sourceBytes && words.size(sourceBytes)],
    ["In the store", stored.bytes && words.size(stored.bytes)],
    ["Shrunk", stored.bytes && extentOf(stored)],
    ["Floor", stored.picture && stored.floor && floorOf(stored.floor)],
    ["Also stored for", twins.length && twins.map((path) => el("bdi.line", {}, path))],
  ];
}

function rows(pairs) {
  return el("dl", {}, pairs.filter(([, value]) => value).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function conditionOf({ id, condition, failure, stored, rebuilt }, changed) {
  const verdict = words.verdict(condition.verdict);
  const explained = {
    whole: rebuilt ? "It gives back every pixel and tag of your original." : "It gives back your original, byte for byte.",
    shrunk: "All that is left of it decrypts.",
    unchecked: "Damage can lie in a part of the file that has not been read.",
  };
  const check = el("button", { "data-key": "check" }, verdict.tone === "plain" ? "Check this file" : "Check again");
  const why = el("p", {}, condition.reason || failure ? words.problem(condition.reason ? condition : failure) : explained[condition.verdict]);
  check.onclick = () => {
    check.textContent = "Checking…";
    post("check-one", { id }).then(changed, (error) => fill(why, words.problem(error)));
  };
  const shrunk = stored && !stored.whole && !verdict.fault;
  const title = el("strong", {}, icon(verdict.icon), verdict.words, shrunk && " · shrunk");
  return el(`.condition.${verdict.tone}`, { role: "status" }, title, why, check);
}

function extentOf(stored) {
  if (stored.whole) return stored.verbatim ? "No, and it can't be" : "No";
  return [`Yes. ${words.quality(stored.quality)}`, el("small.line", {}, words.measures(stored))];
}

function floorOf(floor) {
  if (floor === "whole") return "It may not be shrunk";
  return `It may not be shrunk below ${typeof floor === "number" ? `${floor} dB` : floor.replace("=", " ")}`;
}

function versionsOf({ id, versions }) {
  const lines = versions.map((version) => {
    const link = el("a", { href: linkTo(version.id), "data-key": version.id });
    const name = version.conflict ? "Rival version" : version.ended ? `Until ${words.moment(version.ended)}` : "Current";
    const since = version.added > 1000 && `stored ${words.moment(version.added)}`;
    if (version.id === id) link.ariaCurrent = "true";
    return fill(link, name, el("small.line", {}, [words.size(version.bytes), since].filter(Boolean).join(", ")));
  });
  return [el("h3", {}, "Versions"), el("nav.versions", { "aria-label": "Versions" }, lines)];
}

function providersView({ id, storedAs, stored }) {
  const image = el("img", { alt: "The start of the stored file, drawn as pixels" });
  const shown = `Its name, ${storedAs}; its size${stored.picture ? ", its sides and the quality of each layer" : ""}; and this:`;
  const details = el("details", {}, el("summary", { "data-key": "provider" }, "What the provider sees"), el("p", {}, shown), image);
  details.ontoggle = () => image.src || get("ciphertext", { id }).then((src) => (image.src = src), () => image.remove());
  return details;
}
