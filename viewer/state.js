// All that the user has chosen. It lives in the URL's fragment, so that Back undoes a step and a
// link shows what its sender saw.

/** @type {State} */
const DEFAULTS = {
  tab: "flame",
  event: -1,
  threads: [],
  range: [],
  window: [],
  invert: false,
  focus: -1,
  zoom: [],
  func: -1,
  search: "",
  sort: "",
  whole: false,
  theme: "",
};

/**
 * @typedef {object} State
 * @property {string} tab
 * @property {number} event -1 is the first that has samples
 * @property {number[]} threads the numbers of the chosen tracks
 * @property {number[]} range of the chosen samples, in nanoseconds
 * @property {number[]} window what the timeline shows; the same
 * @property {boolean} invert
 * @property {number} focus the function that the tree starts at
 * @property {number[]} zoom the path to the branch that fills the flame graph
 * @property {number} func the function in the side panel
 * @property {string} search
 * @property {string} sort a column's title, after a minus if it is reversed
 * @property {boolean} whole names are not shortened
 * @property {string} theme "" follows the system
 */

/** Back does not stop at changes to these alone. */
const PASSING = ["func", "search", "sort", "whole", "theme"];
/** Browsers refuse more than a few changes of address a second. */
const ADDRESS_DELAY_MS = 250;

/**
 * What cannot be read stays at its default.
 * @param {string} fragment
 */
function parseFragment(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  const entries = Object.entries(DEFAULTS).map(([key, fallback]) => {
    const text = given.get(key);
    if (!text) return [key, fallback];
    if (typeof fallback === "string") return [key, text];
    if (typeof fallback === "boolean") return [key, text === "true"];
    const numbers = text.split(",").map(Number);
    if (!numbers.every(Number.isSafeInteger)) return [key, fallback];
    return [key, Array.isArray(fallback) ? numbers : numbers[0]];
  });
  return /** @type {State} */ (Object.fromEntries(entries));
}

/**
 * @param {State} chosen
 * @param {string[]} leftOut
 */
function fragmentOf(chosen, leftOut = []) {
  const defaults = new Map(Object.entries(DEFAULTS));
  const pairs = Object.entries(chosen)
    .filter(([key, value]) => !leftOut.includes(key) && `${value}` !== `${defaults.get(key)}`)
    .map(([key, value]) => [key, `${value}`]);
  return `#${new URLSearchParams(pairs)}`.replace(/%2C/g, ",");
}

export const state = parseFragment(location.hash);
let stateListener = () => {};
let addressTimer = 0;

function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = 0;
  const isStep = fragmentOf(state, PASSING) !== fragmentOf(parseFragment(location.hash), PASSING);
  history[isStep ? "pushState" : "replaceState"](null, "", fragmentOf(state));
}

/**
 * Shows a change that is still under way, as in a drag.
 * @param {Partial<State>} changes
 */
export function preview(changes) {
  Object.assign(state, changes);
  stateListener();
}

/** @param {Partial<State>} changes */
export function change(changes) {
  preview(changes);
  if (Object.keys(changes).some((key) => !PASSING.includes(key))) writeAddress();
  else if (!addressTimer) addressTimer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

/** @param {() => void} listener */
export function watchState(listener) {
  stateListener = listener;
  window.addEventListener("popstate", () => preview(parseFragment(location.hash)));
}
