// Numbers, dates and verdicts, in words that need no knowledge of image coding.

export function size(bytes) {
  const power = Math.min(Math.floor((String(bytes).length - 1) / 3), 5);
  return power ? `${+(bytes / 1000 ** power).toFixed(1)} ${"kMGTP"[power - 1]}B` : `${bytes} B`;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0 && share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);
export const sentence = (text) => (text ? `${text[0].toUpperCase()}${text.slice(1)}.` : "");
export const problem = (error) => [error.reason ?? error.error ?? error.message, error.hint].map(sentence).join(" ");

const MONTH = new Intl.DateTimeFormat("en", { month: "long", timeZone: "UTC" });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeStyle: "short", timeZone: "UTC" });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "long", timeZone: "UTC" });

export const month = (year, number) => (year ? `${MONTH.format(Date.UTC(2000, number - 1))} ${year}` : "No date");
export const moment = (milliseconds) => MOMENT.format(milliseconds);
// A camera's clock has no time zone, so it is shown as it stands. Midnight is what a day with no time gives.
export const clock = (iso) => (iso.endsWith("T00:00:00") ? DAY : CLOCK).format(new Date(`${iso}Z`));

const QUALITIES = [
  [90, "Can't be told apart"],
  [80, "Very high quality"],
  [70, "High quality"],
  [50, "Medium quality"],
  [30, "Low quality"],
  [0, "Very low quality"],
];
export const quality = (score) => QUALITIES.find(([least]) => score >= least)[1];
export const measures = ({ quality, psnr, bpp }) =>
  [`quality about ${quality} of 100`, `${psnr} dB or better`, bpp && `${+bpp.toPrecision(2)} bpp`]
    .filter(Boolean)
    .join(" · ");

const FATES = { deleted: "Deleted", replaced: "Replaced", renamed: "Renamed" };
export const fate = (name) => FATES[name];

// For each of the verdicts of `blindpress verify`: its words, its icon and its tone.
const VERDICTS = {
  whole: ["Checked", "tick", "good"],
  shrunk: ["Checked", "tick", "good"],
  unchecked: ["Not checked", "unchecked", "plain"],
  damaged: ["Damaged", "warning", "bad"],
  missing: ["Missing", "warning", "bad"],
  replaced: ["Replaced", "warning", "bad"],
  resealed: ["Sealed differently", "warning", "odd"],
  unrecorded: ["Not recorded", "warning", "odd"],
  "another key's": ["Another key's", "key", "odd"],
  "not made by you": ["Not made by you", "key", "odd"],
};

export function verdict(name) {
  const [words, icon, tone] = VERDICTS[name];
  return { words, icon, tone, fault: tone === "bad" || tone === "odd" };
}
