// All that the user has chosen. It lives in the URL's fragment, so that Back undoes a step and a
// link shows what its sender saw.

/** @type {State} */
const DEFAULTS = {
  tab: "flame",
  event: -1,
  threads: [],
  range: [],
  window: [],
  focus: [],
  ignore: [],
  hide: [],
  invert: false,
  start: -1,
  zoom: [],
  open: [],
  row: [],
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
 * @property {number[]} range of the chosen samples, in nanoseconds; both ends are inside it
 * @property {number[]} window what the timeline shows; the same
 * @property {number[]} focus functions, which filter the stacks as the option of that name does
 * @property {number[]} ignore the same
 * @property {number[]} hide the same
 * @property {boolean} invert
 * @property {number} start the function that the tree starts at
 * @property {number[]} zoom the path to the branch that fills the flame graph
 * @property {number[]} open the call tree's open rows, as folds.js has them; if empty, it chooses
 * @property {number[]} row the path to the call tree's current row
 * @property {number} func the function in the side panel
 * @property {string} search
 * @property {string} sort a column's title, after a minus if it is reversed
 * @property {boolean} whole names are not shortened
 * @property {string} theme "" follows the system
 */

/** This goes with any change that gives the tree other paths. */
export const NO_PATHS = { zoom: [], open: [], row: [] };
/** These are tastes, and no steps: Back neither stops at them nor undoes them. */
const PREFERENCES = ["whole", "theme"];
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
/** The state as of the last change, which the address may not have caught up with. */
let settled = { ...state };
/** @type {Partial<State>} */
let pinned = {};
let lastGesture = "";
let addressTimer = 0;

/** @param {"pushState" | "replaceState"} how */
function writeAddress(how = "replaceState") {
  clearTimeout(addressTimer);
  addressTimer = 0;
  history[how](null, "", fragmentOf(settled));
}

/**
 * Shows a change that is still under way, as in a drag.
 * @param {Partial<State>} changes
 */
export function preview(changes) {
  Object.assign(state, changes, pinned);
  stateListener();
}

/**
 * @param {Partial<State>} changes
 * @param {string} gesture a run of changes with the same one, as in typing, is a single step
 */
export function change(changes, gesture = "") {
  preview(changes);
  const differs = fragmentOf(state, PREFERENCES) !== fragmentOf(settled, PREFERENCES);
  const isStep = differs && (!gesture || gesture !== lastGesture);
  if (isStep && addressTimer) writeAddress();
  if (differs) lastGesture = gesture;
  settled = { ...state };
  if (isStep) writeAddress("pushState");
  else if (!addressTimer) addressTimer = setTimeout(() => writeAddress(), ADDRESS_DELAY_MS);
}

/** @param {Partial<State>} values which no change or address can alter from now on */
export function pinState(values) {
  pinned = values;
  settled = { ...Object.assign(state, pinned) };
}

export function endGesture() {
  lastGesture = "";
}

/** @param {() => void} listener */
export function watchState(listener) {
  stateListener = listener;
  window.addEventListener("popstate", () => {
    const kept = Object.entries(state).filter(([key]) => PREFERENCES.includes(key));
    settled = { ...parseFragment(location.hash), ...Object.fromEntries(kept) };
    endGesture();
    writeAddress();
    preview(settled);
  });
}
