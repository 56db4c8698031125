// The table of functions.
import { byId } from "./dom.js";
import { formatAmount, formatSamples } from "./format.js";
import { countTitle, functionLabel, hinter, shareMeter, whyNoSamples } from "./labels.js";
import { remember } from "./remember.js";
import { NO_PATHS, change, state } from "./state.js";
import { tallyCode } from "./sums.js";
import { FIGURE_WIDTH, Table } from "./table.js";

export class FunctionTable {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    const { functions } = view.profile;
    /** @type {(title: string, cell: (row: Row) => Node | string, key: keyof Row) => Column} */
    const figure = (title, cell, key) => ({
      title,
      cell,
      width: FIGURE_WIDTH,
      style: "number",
      isMinor: !title.endsWith("%"),
      order: (row) => -row[key],
    });
    /** @param {number} weight */
    const amount = (weight) => (weight ? formatAmount(weight, this.view.event) : "");
    /** @type {Column[]} */
    const columns = [
      figure("Self %", (row) => shareMeter(this.view, row.self), "self"),
      figure("Total %", (row) => shareMeter(this.view, row.total), "total"),
      figure("Self", (row) => amount(row.self), "self"),
      figure("Total", (row) => amount(row.total), "total"),
      figure(
        countTitle(view),
        (row) => (row.selfSamples ? formatSamples(row.selfSamples, this.view.event) : ""),
        "selfSamples"
      ),
      {
        title: "Function",
        width: "minmax(120px, 4fr)",
        cell: (row) => functionLabel(this.view, row.key, this.hintOf(row.key)),
        order: (row) => functions[row.key].name.toLowerCase(),
      },
      {
        title: "Module",
        width: "minmax(130px, 1fr)",
        style: "faint",
        isMinor: true,
        cell: (row) => functions[row.key].module,
        order: (row) => functions[row.key].module.toLowerCase(),
      },
    ];
    /** @param {Row} row */
    const open = (row) => change({ ...NO_PATHS, tab: "flame", start: row.key });
    this.table = new Table(byId("functions"), columns, {
      visit: (row) => change({ func: row.key }, "cursor"),
      click: (row, event) => (event.detail === 2 ? open(row) : change({ func: row.key })),
      keys: (row) => ({ Enter: () => open(row) }),
    });
  }

  /** @param {number} func */
  hintOf(func) {
    const { view } = this;
    const listed = () => tallyCode(view).map((row) => row.key);
    return remember("hinter", [view.sums, state.whole], () => hinter(view, listed()))(func);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const { matches } = view;
    const rows = tallyCode(view).filter((row) => !matches || matches.functions[row.key]);
    this.table.show(rows, (row) => row.key === state.func);
    return whyNoSamples(view) || (rows.length ? "" : "No function matches the search.");
  }
}

/**
 * @typedef {import("./sums.js").Tally} Row
 * @typedef {import("./table.js").Column<Row>} Column
 */
