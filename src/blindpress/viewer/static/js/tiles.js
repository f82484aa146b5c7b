// A file's square: its thumbnail and badges. Thumbnails are fetched a few at a time, those in sight first.

import { get } from "./api.js";
import { el, fill, icon } from "./dom.js";
import { guest } from "./transport.js";
import * as words from "./words.js";

const AT_ONCE = 4; // A browser makes six connections, and the others are for whatever the owner does next.
const waiting = new Map();
let fetching = 0;
let paused = false;

export const thumbnailSide = () => (devicePixelRatio > 1.25 ? 512 : 256);

// While a picture is open, the processor is for that.
export function pauseThumbnails(pause) {
  paused = pause;
  fetchMore();
}

export function loadTile(tile, item) {
  waiting.set(tile, item);
  queueMicrotask(fetchMore);
}

export const cancelTile = (tile) => waiting.delete(tile);

function distance(tile) {
  const { top, bottom, left } = tile.getBoundingClientRect();
  return (bottom < 0 || top > innerHeight ? 1e6 : 0) + Math.abs(top) + left / 1e4;
}

function fetchMore() {
  while (!paused && fetching < AT_ONCE && waiting.size) {
    const [[tile, item]] = [...waiting].sort(([one], [other]) => distance(one) - distance(other));
    waiting.delete(tile);
    if (!tile.isConnected) continue;
    fetching += 1;
    get("thumbnail", { id: item.id, side: thumbnailSide() })
      .catch((error) => !error.cutOff && { failure: error, condition: { verdict: "unchecked" } })
      .then((found) => found && draw(tile, item, found)) // A viewer that has stopped says nothing of the file.
      .finally(() => {
        fetching -= 1;
        fetchMore();
      });
  }
}

function draw(tile, item, { image, shrunk, frames, failure, condition }) {
  const verdict = words.verdict(condition.verdict);
  const state = failure && !verdict.fault ? "Can't be read" : verdict.words;
  const symbol = failure ? verdict.icon : /^(video|audio)/.test(item.media) ? "play" : "file";
  const before = tile.querySelector("img");
  const picture = image && (before?.src === image ? before : el("img", { src: image, alt: "", draggable: false }));
  const marks = [
    (verdict.fault || failure) && el(`span.badge.${verdict.tone}`, {}, state),
    item.fate && el(`span.badge.${item.fate === "deleted" ? "odd" : "plain"}`, {}, words.fate(item.fate)),
    shrunk && !guest && el("span.badge", {}, "Shrunk"),
    item.live && el("span.badge", {}, icon("play"), "Live"),
    frames > 1 && el("span.badge", {}, icon("frames"), String(frames)),
    item.stars > 0 && !failure && el("span.badge", {}, `★ ${item.stars}`),
    verdict.tone === "good" && el("span.badge.checked", {}, icon("tick")),
  ];
  fill(tile, picture || el("span.blank", {}, icon(symbol), el("bdi", {}, item.name)), el("span.badges", {}, marks));
  const said = [item.name, (!guest || failure) && state, item.fate && words.fate(item.fate), shrunk && !guest && "shrunk", item.stars > 0 && words.count(item.stars, "star")];
  tile.dataset.state = condition.verdict;
  if (tile.matches("a, button")) tile.ariaLabel = tile.title = said.filter(Boolean).join(", ");
}
