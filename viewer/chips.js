// The choices that narrow the view, each of which a click takes back.
import { button, byId, element } from "./dom.js";
import { counted, formatDuration, formatSeconds } from "./format.js";
import { shortName } from "./names.js";
import { remember } from "./remember.js";
import { NO_PATHS, change, state } from "./state.js";

const FILTER_LABELS = { focus: "Focus", ignore: "Ignore", hide: "Hide" };

/** @typedef {[label: string, undo: Partial<import("./state.js").State>, style?: string]} Chip */

/**
 * @param {import("./profile.js").Profile} profile
 * @param {Set<number>} chosen
 */
function threadsLabel({ threads }, chosen) {
  const all = [...chosen].map((id) => threads[id]);
  const [{ name, tid, process, pid }] = all;
  if (all.length === 1) return tid < 0 ? name : `${name} ${tid}`;
  const count = counted(all.length, "thread");
  return pid >= 0 && all.every((each) => each.pid === pid) ? `${process} ${pid}, ${count}` : count;
}

/** @param {import("./main.js").View} view */
function chipsOf({ profile, tab, range, threads, filters, start, root }) {
  /** @param {number} func */
  const nameOf = (func) => shortName(profile.functions[func].name);
  /** @type {Chip[]} */
  const chips = [];
  if (range) {
    const [from, to] = range.map(formatSeconds);
    const length = formatDuration(range[1] - range[0] + profile.grain);
    chips.push([`${from} s to ${to} s (${length})`, { range: [] }, "uncut"]);
  }
  if (threads) chips.push([threadsLabel(profile, threads), { threads: [] }]);
  for (const kind of /** @type {const} */ (["focus", "ignore", "hide"])) {
    for (const func of filters[kind]) {
      const rest = { [kind]: filters[kind].filter((other) => other !== func) };
      const undo = kind === "hide" ? { ...NO_PATHS, ...rest } : rest;
      chips.push([`${FILTER_LABELS[kind]}: ${nameOf(func)}`, undo]);
    }
  }
  if (start >= 0 && (tab === "flame" || tab === "tree")) {
    const label = `${state.invert ? "Callers" : "Callees"} of ${nameOf(start)}`;
    chips.push([label, { ...NO_PATHS, start: -1 }]);
  }
  const zoomed = root.follow(state.zoom);
  if (zoomed.parent && tab === "flame") chips.push([`Zoom: ${nameOf(zoomed.func)}`, { zoom: [] }]);
  return chips;
}

/**
 * The focus passes from a chip that goes to the one that takes its place.
 * @param {Chip[]} listed
 */
function replaceChips(listed) {
  const holder = byId("chips");
  const focused = [...holder.children].findIndex((chip) => chip === document.activeElement);
  const chips = listed.map(([label, undo, style = ""]) => {
    const parts = [element("span", "name", label), element("span", "", "×")];
    const made = button(`chip ${style}`, () => change(undo), ...parts);
    made.title = `Undo this choice: ${label}`;
    return made;
  });
  holder.replaceChildren(...chips);
  if (focused >= 0 && chips.length) chips[Math.min(focused, chips.length - 1)].focus();
}

/** @param {import("./main.js").View} view */
export function renderChips(view) {
  const chips = chipsOf(view);
  remember("chips", [JSON.stringify(chips)], () => replaceChips(chips));
}
