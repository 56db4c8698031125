// How the changes of a comparison are shown, wherever that is.
import { element } from "./dom.js";

/** There is room for a mark, as in "+999.9%!". */
export const CHANGE_WIDTH = "88px";

/**
 * With its mark, as the command writes it.
 * @param {import("./comparison.js").Change | undefined} change
 */
export function changeLabel(change) {
  if (!change) return "";
  const [, , , , text, mark, tint] = change;
  const style = tint > 0 ? "rise" : tint < 0 ? "fall" : "faint";
  return element("span", `change ${style}`, text, element("span", "mark", mark));
}

/**
 * @param {import("./comparison.js").Comparison} comparison
 * @param {import("./comparison.js").Change} change
 */
function judgementOf({ markMeaning }, [, , , , , mark, , interval]) {
  const judgement =
    mark === "!" ? "a regression" : markMeaning && (mark ? markMeaning : "may be noise");
  return [judgement, interval].filter(Boolean).join(", ");
}

/**
 * @param {import("./comparison.js").Comparison} comparison
 * @param {string} label
 * @param {import("./comparison.js").Change} change
 */
export function changeFigures(comparison, label, change) {
  const [, , before, after] = change;
  return element(
    "div",
    "change-figures",
    element(
      "div",
      "",
      element("span", "faint", label),
      ` ${before} to ${after}: `,
      changeLabel(change)
    ),
    element("div", "faint", judgementOf(comparison, change))
  );
}

/**
 * What the header says of the whole.
 * @param {import("./comparison.js").Comparison} comparison
 */
export function wholeChange({ isOfShares, nodes: [[, , whole]] }) {
  const [, , before, after, text, mark, , interval] = whole;
  if (isOfShares) return "Shares of the whole";
  return `${before} to ${after}: ${text}${mark}${interval ? ` (${interval})` : ""}`;
}

/**
 * How far a cost has moved, in the weight before.
 * @param {import("./comparison.js").Comparison} comparison
 * @param {import("./comparison.js").Change | undefined} change
 */
export function riseOf({ scale }, change) {
  return change ? change[1] / scale - change[0] : 0;
}

/**
 * The columns for a cost on each side.
 * @template Item
 * @param {(item: Item) => import("./comparison.js").Change} changeOf
 * @returns {import("./table.js").Column<Item>[]}
 */
export function sideColumns(changeOf) {
  return ["Before", "After"].map((title, side) => ({
    title,
    width: CHANGE_WIDTH,
    style: "number",
    isMinor: true,
    cell: (item) => `${changeOf(item)[2 + side]}`,
  }));
}
