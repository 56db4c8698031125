// The table of functions.
import { byId } from "./dom.js";
import { formatAmount, formatSamples } from "./format.js";
import { countTitle, functionLabel, shareMeter } from "./labels.js";
import { change, state } from "./state.js";
import { tallyCode } from "./sums.js";
import { Table } from "./table.js";

export class FunctionTable {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    const { functions } = view.profile;
    /** @type {(title: string, cell: (row: Row) => Node | string, key: keyof Row) => Column} */
    const figure = (title, cell, key) => ({
      title,
      cell,
      width: "84px",
      style: "number",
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
        cell: (row) => functionLabel(this.view, row.key),
        order: (row) => functions[row.key].name.toLowerCase(),
      },
      {
        title: "Module",
        width: "minmax(130px, 1fr)",
        style: "faint",
        cell: (row) => functions[row.key].module,
        order: (row) => functions[row.key].module.toLowerCase(),
      },
    ];
    /** @param {Row} row */
    const visit = (row) => change({ func: row.key });
    /** @param {Row} row */
    const open = (row) => change({ tab: "flame", focus: row.key, zoom: [] });
    this.table = new Table(byId("functions"), columns, {
      visit,
      click: (row, event) => (event.detail === 2 ? open(row) : visit(row)),
      keys: (row) => ({ Enter: () => open(row) }),
    });
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const { matches } = view;
    const rows = tallyCode(view).filter((row) => !matches || matches.functions[row.key]);
    this.table.show(rows, (row) => row.key === state.func);
  }
}

/**
 * @typedef {import("./sums.js").Tally} Row
 * @typedef {import("./table.js").Column<Row>} Column
 */
