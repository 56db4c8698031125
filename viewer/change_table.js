// The table of functions of a comparison, which has the rows of `unspool diff`.
import { CHANGE_WIDTH, changeLabel, riseOf, sideColumns } from "./changes.js";
import { byId } from "./dom.js";
import { functionLabel, hinter } from "./labels.js";
import { remember } from "./remember.js";
import { change, state } from "./state.js";
import { Table } from "./table.js";

/** @typedef {import("./comparison.js").ChangedFunction} ChangedRow */

export class ChangeTable {
  /**
   * @param {import("./main.js").View} view
   * @param {import("./comparison.js").Comparison} comparison
   */
  constructor(view, comparison) {
    this.view = view;
    this.comparison = comparison;
    const { functions } = view.profile;
    /** @type {(title: string, key: "self" | "total") => import("./table.js").Column<ChangedRow>} */
    const changed = (title, key) => ({
      title,
      width: CHANGE_WIDTH,
      style: "number",
      cell: (row) => changeLabel(row[key]),
      order: (row) => -riseOf(comparison, row[key]),
    });
    /** @type {import("./table.js").Column<ChangedRow>} */
    const interval = {
      title: "Interval",
      width: "150px",
      style: "number faint",
      isMinor: true,
      cell: ({ self }) => self[7] || "",
    };
    /** @type {import("./table.js").Column<ChangedRow>[]} */
    const columns = [
      ...sideColumns((/** @type {ChangedRow} */ row) => row.self),
      changed("Self", "self"),
      ...(comparison.isOfRuns ? [interval] : []),
      changed("Total", "total"),
      {
        title: "Function",
        width: "minmax(120px, 1fr)",
        cell: ({ func }) => functionLabel(this.view, func, this.hintOf(func)),
        order: ({ func }) => functions[func].name.toLowerCase(),
      },
    ];
    this.table = new Table(byId("functions"), columns, {
      visit: ({ func }) => change({ func }, "cursor"),
      click: ({ func }) => change({ func }),
      keys: () => ({}),
    });
  }

  /** @param {number} func */
  hintOf(func) {
    const listed = () => this.comparison.listed.map((row) => row.func);
    return remember("hinter", [state.whole], () => hinter(this.view, listed()))(func);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const { listed, minPercent } = this.comparison;
    const rows = listed.filter(({ func }) => !view.matches || view.matches.functions[func]);
    this.table.show(rows, (row) => row.func === state.func);
    return rows.length ? "" : `There is no such function with ${minPercent}% of the whole.`;
  }
}
