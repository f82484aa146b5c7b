// Building the page. Strings become text nodes, so no name or caption is ever parsed as markup.

export function el(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

// Children that are empty, false or 0 are left out, so that `count && "text"` can be one.
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

// As `fill`, for what is drawn again while someone may be using it: the focus returns to the same `data-key`.
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, ...children);
  if (key) [...element.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const ICONS = {
  pictures: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 4M15.5 9h.01",
  albums: "M3 6h6l2 2h10v11H3z",
  earlier: "M4 12a8 8 0 1 0 2.5-5.8M4 4v4h4M12 8v4l3 2",
  check: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9-4.5-1.5-8-4.5-8-9V6zM8.5 12l2.5 2.5 4.5-5",
  shrink: "M4 4l6 6M10 5v5H5M20 20l-6-6M14 19v-5h5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  back: "M20 12H4M10 6l-6 6 6 6",
  previous: "M15 5l-7 7 7 7",
  next: "M9 5l7 7-7 7",
  zoom: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5M8 11h6M11 8v6",
  enlarge: "M4 9V4h5M20 15v5h-5M4 4l6 6M20 20l-6-6",
  protect: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  save: "M12 4v11M7 11l5 5 5-5M5 20h14",
  send: "M21 3L3 10l7 4 4 7zM10 14L21 3",
  facts: `${RING}M12 11v6M12 7.5h.01`,
  unchecked: `${RING}M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 1-1 1.7M12 17h.01`,
  tick: "M5 12.5l4.5 4.5L19 7.5",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  key: "M8 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 12h9M18 12v4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  play: `${RING}M10 8.5l6 3.5-6 3.5z`,
  frames: "M8 8h12v12H8zM4 16V4h12",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function commandBox(command) {
  const copy = el("button", { "aria-live": "polite", "data-key": "copy" }, "Copy");
  const text = el("code", {}, command);
  copy.onclick = async () => {
    getSelection().selectAllChildren(text);
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  };
  return el(".command", {}, text, copy);
}

export function choose(label, options, value, onchange) {
  const select = el("select", { "aria-label": label, "data-key": label, autocomplete: "off" });
  select.append(...options.map(([each, words]) => new Option(words, each)));
  select.value = value ?? "";
  select.onchange = () => onchange(select.value);
  return select;
}

export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

// Calls `work` once the calls have paused for so long.
export function debounced(milliseconds, work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, milliseconds);
  };
}

// Gives a new signal at each call, and aborts the one before.
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    return (controller = new AbortController()).signal;
  };
}
