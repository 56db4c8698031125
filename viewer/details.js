// The side panel: one function with its callers, callees and lines, or else the hottest functions.
import { changeFigures, changeLabel } from "./changes.js";
import { button, byId, element, middleOf } from "./dom.js";
import { baseName, formatCount } from "./format.js";
import { figureTable, functionHeading, functionLabel, hinter, shareMeter } from "./labels.js";
import { graphFrom, showMenu } from "./menu.js";
import { change, state } from "./state.js";
import { tallyAround, tallyCode, tallyFunctions } from "./sums.js";

const FIRST_ROWS = 6;
const HOTTEST_ROWS = 20;
const FURTHER_ROWS = 50;

/**
 * @template Row
 * @param {string} title
 * @param {string[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => HTMLElement} show
 */
function section(title, columns, rows, show, firstCount = FIRST_ROWS) {
  const heading = element(
    "h3",
    "",
    element("span", "", title),
    ...columns.map((name) => element("small", "", name))
  );
  const made = element("section", "", heading);
  let shown = 0;
  /** @param {number} count */
  const extend = (count) => {
    more.before(...rows.slice(shown, (shown += count)).map(show));
    more.textContent = `${formatCount(rows.length - shown)} more`;
    more.hidden = shown >= rows.length;
  };
  const more = button("more", () => {
    const last = /** @type {Element} */ (more.previousElementSibling);
    extend(FURTHER_ROWS);
    /** @type {HTMLElement} */ (last.nextElementSibling).focus();
  });
  made.append(rows.length ? "" : element("div", "faint", "None among the chosen samples."), more);
  extend(firstCount);
  made.dataset.title = title;
  return made;
}

/**
 * @param {import("./main.js").View} view
 * @param {string} title
 * @param {string} column
 * @param {[func: number, figure: number | import("./comparison.js").Change][]} rows
 */
function functionSection(view, title, column, rows, firstCount = FIRST_ROWS) {
  const rivals = rows.slice(0, firstCount + FURTHER_ROWS).map(([func]) => func);
  const hintOf = hinter(view, rivals, true);
  /** @param {(typeof rows)[number]} row */
  const entry = ([func, figure]) =>
    button(
      "entry",
      () => change({ func }),
      functionLabel(view, func, hintOf(func)),
      typeof figure === "number" ? shareMeter(view, figure) : changeLabel(figure)
    );
  return section(title, [column], rows, entry, firstCount);
}

/**
 * @param {import("./main.js").View} view
 * @param {import("./sums.js").Tally[]} rows of sites
 */
function lineSection(view, rows) {
  const { sites, files } = view.profile;
  const known = rows.filter((row) => sites.file[row.key] >= 0);
  const made = section("Source lines", ["Self", "Total"], known, ({ key, self, total }) => {
    const [path, line] = [files[sites.file[key]], `:${sites.line[key]}`];
    const parts = [element("span", "name", baseName(path)), element("span", "line", line)];
    const place = element("span", "scoped", ...parts);
    place.title = path + line;
    const entry = element("div", "entry", place, shareMeter(view, self), shareMeter(view, total));
    entry.tabIndex = -1;
    return entry;
  });
  made.hidden = !known.length;
  return made;
}

/**
 * About the chosen function.
 * @param {import("./main.js").View} view
 * @param {Node[]} parts
 */
function headedSection({ profile }, ...parts) {
  const close = button("close", () => change({ func: -1 }), "×");
  close.setAttribute("aria-label", "Close");
  const heading = functionHeading(profile.functions[state.func]);
  return element("section", "subject", close, ...heading, ...parts);
}

/**
 * @param {import("./main.js").View} view
 * @param {number} func
 */
function subjectSection(view, func) {
  const none = { self: 0, total: 0, selfSamples: 0, totalSamples: 0 };
  const sums = tallyFunctions(view).find((row) => row.key === func) || none;
  const figures = figureTable(view, [
    ["Total", sums.total, sums.totalSamples],
    ["Self", sums.self, sums.selfSamples],
  ]);
  const filter = button("action", () => showMenu(view, func, middleOf(filter)), "Filter…");
  Object.assign(filter, { id: "filter", title: "Focus, ignore or hide (m)" });
  const actions = element(
    "div",
    "actions",
    button("action", () => graphFrom(func, true), "Graph its callers"),
    button("action", () => graphFrom(func, false), "Graph its callees"),
    filter
  );
  return headedSection(view, figures, actions);
}

/** @param {import("./main.js").View} view */
function functionDetails(view) {
  const { callers, callees, sites } = tallyAround(view, state.func);
  return [
    subjectSection(view, state.func),
    functionSection(view, "Callers", "Total", callers),
    functionSection(view, "Callees", "Total", callees),
    lineSection(view, sites),
  ];
}

/** @param {import("./main.js").View} view */
function hottestFunctions(view) {
  const { matches } = view;
  // A match that only calls others is still worth listing.
  const [title, column, figure] = matches
    ? /** @type {const} */ (["Hottest matches", "Total", "total"])
    : /** @type {const} */ (["Hottest functions", "Self", "self"]);
  const rows = tallyCode(view)
    .filter((row) => (matches ? matches.functions[row.key] : row.selfSamples))
    .sort((a, b) => b[figure] - a[figure])
    .map((row) => /** @type {[number, number]} */ ([row.key, row[figure]]));
  return [functionSection(view, title, column, rows, HOTTEST_ROWS)];
}

/**
 * @param {import("./main.js").View} view
 * @param {import("./comparison.js").Comparison} comparison
 */
function changeDetails(view, comparison) {
  const { listed, minPercent } = comparison;
  const rows = listed
    .filter(({ func, self }) => (view.matches ? view.matches.functions[func] : self[4]))
    .map(({ func, self }) => /** @type {[number, typeof self]} */ ([func, self]));
  const list = functionSection(view, "Largest changes", "Self", rows, HOTTEST_ROWS);
  if (!(state.func in view.profile.functions)) return [list];
  const row = listed.find(({ func }) => func === state.func);
  const figures = row
    ? [changeFigures(comparison, "Self", row.self)]
    : [element("p", "faint", `It is under ${minPercent}% of the whole, so it was not judged.`)];
  if (row && row.total) figures.push(changeFigures(comparison, "Total", row.total));
  return [headedSection(view, ...figures), list];
}

/** @param {import("./main.js").View} view */
export function renderDetails(view) {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  const isChosen = state.func in view.profile.functions;
  const { comparison } = view.profile;
  if (comparison) panel.replaceChildren(...changeDetails(view, comparison));
  else panel.replaceChildren(...(isChosen ? functionDetails(view) : hottestFunctions(view)));
  if (hadFocus) panel.focus();
}
