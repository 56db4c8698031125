// The side panel: one function with its callers, callees and lines, or else the hottest functions.
import { button, byId, element } from "./dom.js";
import { baseName, formatCount } from "./format.js";
import { figureTable, functionHeading, functionLabel, shareMeter } from "./labels.js";
import { change, state } from "./state.js";
import { tallyAround, tallyCode, tallyFunctions } from "./sums.js";

const FIRST_ROWS = 6;
const HOTTEST_ROWS = 20;
const FURTHER_ROWS = 50;

/**
 * @param {string} title
 * @param {string[]} columns
 * @param {import("./sums.js").Tally[]} rows
 * @param {(row: import("./sums.js").Tally) => HTMLElement} show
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
  const more = button("more", () => extend(FURTHER_ROWS));
  made.append(more);
  extend(firstCount);
  made.hidden = !rows.length;
  made.dataset.title = title;
  return made;
}

/**
 * @param {import("./main.js").View} view
 * @param {"self" | "total"} figure
 * @returns {(row: import("./sums.js").Tally) => HTMLElement}
 */
function functionEntry(view, figure) {
  return (row) =>
    button(
      "entry",
      () => change({ func: row.key }),
      functionLabel(view, row.key),
      shareMeter(view, row[figure])
    );
}

/**
 * @param {import("./main.js").View} view
 * @param {import("./sums.js").Tally[]} rows of sites
 */
function lineSection(view, rows) {
  const { sites, files } = view.profile;
  const known = rows.filter((row) => sites.file[row.key] >= 0);
  return section("Source lines", ["Self", "Total"], known, ({ key, self, total }) => {
    const path = `${files[sites.file[key]]}:${sites.line[key]}`;
    const place = element("span", "name", baseName(path));
    place.title = path;
    return element("div", "entry", place, shareMeter(view, self), shareMeter(view, total));
  });
}

/** @param {import("./main.js").View} view */
function functionDetails(view) {
  const { func } = state;
  const none = { self: 0, total: 0, selfSamples: 0, totalSamples: 0 };
  const sums = tallyFunctions(view).find((row) => row.key === func) || none;
  const { callers, callees, sites } = tallyAround(view, func);
  const tab = () => (state.tab === "tree" ? "tree" : "flame");
  /** @type {(label: string, invert: boolean) => HTMLElement} */
  const focus = (label, invert) =>
    button("action", () => change({ tab: tab(), focus: func, invert, zoom: [] }), label);
  const close = button("close", () => change({ func: -1 }), "×");
  close.setAttribute("aria-label", "Close");
  const figures = figureTable(view, [
    ["Total", sums.total, sums.totalSamples],
    ["Self", sums.self, sums.selfSamples],
  ]);
  const actions = element(
    "div",
    "actions",
    focus("Graph its callers", true),
    focus("Graph its callees", false)
  );
  return [
    element(
      "section",
      "subject",
      close,
      ...functionHeading(view.profile.functions[func]),
      figures,
      actions
    ),
    section("Callers", ["Total"], callers, functionEntry(view, "total")),
    section("Callees", ["Total"], callees, functionEntry(view, "total")),
    lineSection(view, sites),
  ];
}

/** @param {import("./main.js").View} view */
function hottestFunctions(view) {
  const rows = tallyCode(view)
    .filter((row) => row.selfSamples && (!view.matches || view.matches.functions[row.key]))
    .sort((a, b) => b.self - a.self);
  const title = view.matches ? "Hottest matches" : "Hottest functions";
  return [section(title, ["Self"], rows, functionEntry(view, "self"), HOTTEST_ROWS)];
}

/** @param {import("./main.js").View} view */
export function renderDetails(view) {
  const panel = byId("details");
  const hadFocus = panel.contains(document.activeElement);
  const isChosen = state.func in view.profile.functions;
  panel.replaceChildren(...(isChosen ? functionDetails(view) : hottestFunctions(view)));
  if (hadFocus) panel.focus();
}
