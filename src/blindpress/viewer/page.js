// Names come from the provider, so they reach the page through textContent alone.
const $ = (id) => document.getElementById(id);
const token = location.hash.slice(1);

async function get(path, query) {
  const answer = await fetch(`${path}?${new URLSearchParams(query)}`, { headers: { Authorization: `Bearer ${token}` } });
  if (answer.status === 401) throw new Error("Open the whole address that blindpress view printed.");
  if (!answer.ok) throw new Error((await answer.json()).error);
  return answer;
}

const json = async (path, query) => (await get(path, query)).json();

// A data URL and not a Blob, which a browser may page out to disk.
async function picture(path, query) {
  const bytes = new Uint8Array(await (await get(path, query)).arrayBuffer());
  let text = "";
  for (let start = 0; start < bytes.length; start += 8192) text += String.fromCharCode(...bytes.subarray(start, start + 8192));
  return `data:image/png;base64,${btoa(text)}`;
}

function say(element, text, failed = false) {
  element.textContent = element.title = text;
  element.classList.toggle("failed", failed);
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${+(bytes / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

const quality = (psnr) => (psnr === null ? "whole" : `${psnr} dB`);

// The gallery: names a page at a time, and pictures only for the tiles in sight.

const inSight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    inSight.unobserve(target);
    fill(target);
  }
}, { rootMargin: "100px" });

async function fill(tile) {
  const id = tile.dataset.id;
  const [name, line] = tile.querySelectorAll(".name, .facts");
  say(name, new URLSearchParams(`id=${id}`).get("id"));
  try {
    const facts = await json("/facts", { id });
    say(name, facts.name);
    say(line, `${size(facts.bytes)} · ${facts.width ? quality(facts.psnr) : "stored verbatim"}`);
    if (!facts.width) return;
    tile.querySelector("img").src = await picture("/thumbnail", { id });
    tile.onclick = () => show(id, facts);
    tile.disabled = false;
  } catch (error) {
    say(line, error.message, true);
  }
}

const atTheEnd = new IntersectionObserver(async ([end]) => {
  if (!end.isIntersecting) return;
  atTheEnd.unobserve($("more"));
  try {
    const ids = await json("/files", { after: $("gallery").lastElementChild?.dataset.id ?? "" });
    for (const id of ids) {
      const tile = $("tile").content.firstElementChild.cloneNode(true);
      tile.dataset.id = id;
      tile.disabled = true;
      inSight.observe($("gallery").appendChild(tile));
    }
    const count = $("gallery").childElementCount;
    say($("status"), count ? "Decrypted in memory, from each file's first layers. Pick one to try its sizes." : "Nothing is stored here.");
    if (ids.length) atTheEnd.observe($("more"));
  } catch (error) {
    say($("status"), error.message, true);
  }
});
atTheEnd.observe($("more"));

// One image, with a slider over its sizes.

let shown = null;

async function show(id, facts) {
  const mine = (shown = { id, facts, sizes: [], drawn: 0, busy: false });
  const floor = facts.floor === null ? "" : ` · floor ${facts.floor === "whole" ? "whole" : quality(facts.floor)}`;
  say($("title"), facts.name);
  say($("summary"), `${facts.width} × ${facts.height} · ${facts.scheme}${floor}`);
  say($("best"), facts.psnr === null ? `The original, ${size(facts.bytes)}` : `As stored: ${size(facts.bytes)}, ${quality(facts.psnr)}`);
  say($("reading"), "");
  for (const image of $("panels").querySelectorAll("img")) image.removeAttribute("src");
  $("detail").showModal();

  const load = async (image, path) => {
    const source = await picture(path, { id });
    if (shown === mine) image.src = source;
  };
  const slider = async () => {
    mine.sizes = await json("/sizes", { id });
    if (shown !== mine) return;
    $("size").max = mine.sizes.length;
    $("size").value = Math.ceil(mine.sizes.length / 2);
    await slide();
  };
  try {
    await Promise.all([slider(), load($("stored"), "/picture"), load($("ciphertext"), "/ciphertext")]);
  } catch (error) {
    if (shown === mine) say($("summary"), error.message, true);
  }
}

// One decoding at a time: when it ends, the next is for wherever the slider has got to.
async function slide() {
  const mine = shown;
  const step = mine.sizes[$("size").value - 1];
  if (!step) return;
  const bpp = (8 * step.bytes) / (mine.facts.width * mine.facts.height * mine.facts.frames);
  const reading = `${size(step.bytes)} · ${+bpp.toPrecision(2)} bpp · ${quality(step.psnr)}`;
  say($("reading"), step.below_floor ? `${reading} · below your floor` : reading, step.below_floor);
  if (mine.busy) return;
  mine.busy = true;
  try {
    while (shown === mine && mine.drawn !== $("size").value) {
      mine.drawn = $("size").value;
      const source = await picture("/picture", { id: mine.id, layers: mine.drawn });
      if (shown === mine) $("shrunk").src = source;
    }
  } catch (error) {
    say($("reading"), error.message, true);
  }
  mine.busy = false;
}
$("size").oninput = slide;

// With actual pixels, the two pictures scroll together.
const frames = [$("shrunk").parentElement, $("stored").parentElement];
frames.forEach((frame, which) => (frame.onscroll = () => frames[1 - which].scrollTo(frame.scrollLeft, frame.scrollTop)));
