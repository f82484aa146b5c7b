// The frame around the pages: which one an address shows, the search box, and watching the store for changes.

import { Albums } from "./albums.js";
import { get, unlessAborted } from "./api.js";
import { Check } from "./check.js";
import { el, fill, icon, latestOnly } from "./dom.js";
import { Gallery } from "./gallery.js";
import { keysDialog } from "./keys.js";
import { Photo } from "./photo.js";
import { change, go, here, href, start } from "./place.js";
import { Plan } from "./plan.js";
import { keepPlan, keptPlan } from "./spared.js";
import { connect, guest } from "./transport.js";
import * as words from "./words.js";

const WATCH_EVERY = 3000; // milliseconds
const [main, search, connection] = ["page", "search", "connection"].map((id) => document.getElementById(id));

const GUESTS_PAGES = {
  gallery: { label: "Pictures", symbol: "pictures", make: () => new Gallery(showSearch) },
  albums: { label: "Albums", symbol: "albums", make: () => new Albums() },
};
const PAGES = guest ? GUESTS_PAGES : {
  ...GUESTS_PAGES,
  earlier: { label: "Earlier", symbol: "earlier", make: () => new Gallery(showSearch) },
  check: { label: "Check", symbol: "check", make: () => new Check(watch) },
  plan: { label: "Free space", symbol: "shrink", make: () => new Plan() },
};
const faults = el("span.count");
const links = Object.fromEntries(Object.entries(PAGES).map(([name, { label, symbol }]) => {
  const link = el("a", {}, icon(symbol), label, name === "check" && faults);
  return [name, link];
}));
const photo = new Photo((id) => {
  page.focus?.(id);
  if (page instanceof Gallery) page.refresh();
});
let page, pageName, edition;

function route(place, options) {
  const name = Object.hasOwn(PAGES, place.page ?? "") ? place.page : "gallery";
  if (name !== pageName) {
    page?.close();
    page = PAGES[(pageName = name)].make();
    fill(main, page.element);
    scrollTo(0, 0);
    showSearch("");
  }
  for (const [each, link] of Object.entries(links)) {
    link.ariaCurrent = each === (name === "gallery" && place.album ? "albums" : name) ? "page" : null;
  }
  if (name === "plan") keepPlan(place);
  if (links.plan) links.plan.href = href({ page: "plan", ...keptPlan() });
  const listing = page.update(place, options);
  if (place.open) photo.show(place, page instanceof Gallery ? listing : undefined);
  else photo.close();
}

// The box follows the address, unless the owner has typed on since.
let typing = false;
function showSearch(text, album) {
  if (!typing) search.value = text;
  search.placeholder = album ? `Search in ${album}` : "Search names, albums, dates";
}

const latestSearch = latestOnly();
search.oninput = async () => {
  const signal = latestSearch();
  typing = true;
  try {
    const q = search.value.trim() && (await get("seal", { search: search.value }, signal));
    const place = page instanceof Gallery ? here() : {};
    if (!place.q && q) go({ ...place, q, at: "", was: place.at });
    else if (q) change({ q, at: "" });
    else if (place.q) change({ q, at: place.was, was: "" });
  } catch (error) {
    unlessAborted(watch)(error);
  }
};
addEventListener("popstate", () => (typing = false));
search.onkeydown = (event) => {
  if (event.key !== "Enter" && event.key !== "ArrowDown") return;
  event.preventDefault();
  page.focus?.();
};
const keys = keysDialog();
document.getElementById("keys").onclick = () => keys.showModal();
addEventListener("keydown", (event) => {
  if (!["/", "?"].includes(event.key) || event.target.matches("input, select")) return;
  event.preventDefault();
  if (event.key === "/") search.select();
  else keys.showModal();
});

async function watch() {
  try {
    const library = await get("library");
    if (!connection.hidden) page?.refresh?.();
    connection.hidden = true;
    fill(faults, library.faults && String(library.faults)).title = words.count(library.faults, "problem");
    const changed = edition && edition !== library.edition;
    edition = library.edition;
    if (changed) route(here(), { again: true });
  } catch (error) {
    fill(connection, words.problem(error)).hidden = false;
  }
}

async function keepWatching() {
  if (!document.hidden) await Promise.all([watch(), photo.poll()]);
  setTimeout(keepWatching, WATCH_EVERY);
}

// The owner comes back from a terminal, and may have run a command there.
function lookAgain() {
  watch();
  photo.poll();
  page.refresh?.();
}

function showProgress(text, share) {
  fill(main, el("p.empty.starting", { role: "status" }, text, el("progress", share >= 0 ? { value: share } : {})));
}

history.scrollRestoration = "manual";
search.before(icon("search"));
document.body.append(photo.element, keys);
search.disabled = true;
connect(showProgress).then(() => {
  search.disabled = false;
  for (const [name, link] of Object.entries(links)) link.href = href({ page: name !== "gallery" && name });
  fill(document.getElementById("pages"), Object.values(links));
  start(route);
  if (guest) return;
  addEventListener("focus", lookAgain);
  keepWatching();
}, (error) => fill(main, el("p.empty", { role: "alert" }, words.problem(error))));
