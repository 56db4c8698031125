// How functions and their figures are put into words, wherever they are shown.
import { element, meter } from "./dom.js";
import { countedSamples, formatShare, formatWeight } from "./format.js";
import { shortName, splitName } from "./names.js";
import { Kind, LANGUAGES } from "./profile.js";
import { state } from "./state.js";

const KIND_TAGS = ["", "kernel", "JIT", "no name", "", ""];
const MARKER_MEANINGS = new Map([
  ["[truncated]", "The callers of these frames are unknown. The Recording tab says why."],
  ["[stitched]", "The callers of these frames were taken from other samples."],
  ["[gap]", "The trace has lost the callers of these frames."],
]);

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
 */
export function functionLabel({ profile, palette, matches }, number, isInlined = false) {
  const func = profile.functions[number];
  const isMatch = matches && matches.functions[number];
  const text = state.whole ? func.name : shortName(func.name);
  // Where room is short, the scope gives way before the function's own name does.
  const cut = state.whole ? 0 : Math.max(text.lastIndexOf("::"), 0);
  const parts = [text.slice(0, cut), text.slice(cut)]
    .filter(Boolean)
    .map((part) => element("span", "name", part));
  const name = element("span", isMatch ? "scoped matched" : "scoped", ...parts);
  const label = element("span", "function", swatch(palette.ofFunction(func, isInlined)), name);
  if (isInlined) label.append(element("span", "tag", "inlined"));
  label.title = func.name;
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
