// How functions and their figures are put into words, wherever they are shown.
import { element, meter } from "./dom.js";
import { countedSamples, formatShare, formatWeight } from "./format.js";
import { groupBy } from "./groups.js";
import { shortName, splitName } from "./names.js";
import { hintAmong } from "./namesakes.js";
import { Kind, LANGUAGES } from "./profile.js";
import { state } from "./state.js";

const KIND_TAGS = ["", "kernel", "JIT", "no name", "", ""];
const MARKER_MEANINGS = new Map([
  ["[truncated]", "The callers of these frames are unknown. The Recording tab says why."],
  ["[stitched]", "The callers of these frames were taken from other samples."],
  ["[hidden]", "Every frame of these stacks is hidden."],
  ["[gap]", "The recording lacks callers of these frames."],
]);
/** A narrow list has room for the scope of a name that is no longer than this. */
const MOST_UNCUT_LETTERS = 24;

/** @type {Map<string, string>} */
const shortNames = new Map();

/** @param {import("./profile.js").Func} func */
function shownName({ name }) {
  if (state.whole) return name;
  if (!shortNames.has(name)) shortNames.set(name, shortName(name));
  return String(shortNames.get(name));
}

/**
 * Where a name's scope ends. Where room is short, that gives way before the rest does.
 * @param {string} text
 */
function scopeLength(text) {
  return state.whole ? 0 : Math.max(text.lastIndexOf("::"), 0);
}

/**
 * Gives a way to get what tells a function from those in a list that look like it.
 * @param {import("./main.js").View} view
 * @param {number[]} listed
 * @returns {(number: number) => string}
 */
export function hinter({ profile: { functions } }, listed, isNarrow = false) {
  /** @param {import("./profile.js").Func} func */
  const looksOf = (func) => {
    const text = shownName(func);
    return isNarrow && text.length > MOST_UNCUT_LETTERS ? text.slice(scopeLength(text)) : text;
  };
  const alike = new Map(
    groupBy(
      listed.map((number) => functions[number]),
      looksOf
    )
  );
  return (number) => {
    const func = functions[number];
    return hintAmong(
      func,
      (alike.get(looksOf(func)) || []).filter((other) => other !== func)
    );
  };
}

/** @param {string} color */
export function swatch(color) {
  const made = element("span", "swatch");
  made.style.background = color;
  return made;
}

/**
 * One line: its colour and its name.
 * @param {import("./main.js").View} view
 * @param {number} number
 * @param {string} hint
 */
export function functionLabel({ profile, palette, matches }, number, hint, isInlined = false) {
  const func = profile.functions[number];
  const isMatch = matches && matches.functions[number];
  const text = shownName(func);
  const cut = scopeLength(text);
  const parts = [text.slice(0, cut), text.slice(cut)]
    .filter(Boolean)
    .map((part) => element("span", "name", part));
  const name = element("span", isMatch ? "scoped matched" : "scoped", ...parts);
  const label = element("span", "function", swatch(palette.ofFunction(func, isInlined)), name);
  if (hint) label.append(element("span", "hint name", `[${hint}]`));
  if (isInlined) label.append(element("span", "tag", "inlined"));
  label.title = func.name;
  label.dataset.func = `${number}`;
  return label;
}

/**
 * Its whole name, and where it is from.
 * @param {import("./profile.js").Func} func
 */
export function functionHeading(func, isInlined = false) {
  const kind = LANGUAGES[func.language] || KIND_TAGS[func.kind];
  const tags = [kind, isInlined ? "inlined" : ""].filter(Boolean);
  const pieces = splitName(func.name).map((piece, i) => element(i % 2 ? "span" : "b", "", piece));
  const origin = (func.kind === Kind.MARKER && MARKER_MEANINGS.get(func.name)) || func.path;
  return [
    element("div", "whole-name", ...pieces),
    element("div", "origin", ...tags.map((tag) => element("span", "tag", tag)), origin),
  ];
}

/**
 * Of all chosen samples.
 * @param {import("./main.js").View} view
 * @param {number} weight
 */
export function shareMeter({ sums }, weight) {
  return meter(weight ? formatShare(weight, sums.total[0]) : "", weight / (sums.total[0] || 1));
}

/**
 * The title of a column of counts, which in a trace are not of samples.
 * @param {import("./main.js").View} view
 */
export function countTitle({ profile, event }) {
  if (event.countsSamples === false) return "Weight";
  return profile.diagnosis.noun === "sample" ? "Samples" : "Count";
}

/**
 * Says why no sample is chosen; "" if some are.
 * @param {import("./main.js").View} view
 */
export function whyNoSamples({ sums, event, range }) {
  if (sums.totalSamples[0]) return "";
  if (event.isOfLeaks) return `No chosen block is live at the end${range ? " of the range" : ""}.`;
  return event.samples ? "No sample fits these choices. Esc steps back." : "There are no samples.";
}

/** @param {import("./main.js").View} view */
export function whyNoTree(view) {
  return whyNoSamples(view) || (view.root.samples ? "" : "No chosen sample has this function.");
}

/**
 * A small table with a line for each of `figures`.
 * @param {import("./main.js").View} view
 * @param {[label: string, weight: number, samples: number][]} figures
 */
export function figureTable({ sums, event }, figures) {
  const isWeighted = sums.total[0] !== sums.totalSamples[0];
  const cells = figures.flatMap(([label, weight, samples]) => [
    element("span", "faint", label),
    element("b", "", formatShare(weight, sums.total[0])),
    element("span", "", isWeighted ? formatWeight(weight, event.unit) : ""),
    element("span", "", countedSamples(samples, event)),
  ]);
  return element("div", "figures", ...cells);
}
