// The table of marks.
import { byId } from "./dom.js";
import { formatDuration, formatMoment } from "./format.js";
import { nameMatcher } from "./names.js";
import { change, state } from "./state.js";
import { Table } from "./table.js";

/** @typedef {import("./profile.js").Mark} ListedMark */

export class MarkTable {
  constructor() {
    /** @type {ListedMark | null} */
    this.cursor = null;
    /** @type {(title: string, key: "group" | "name" | "message", width: string) => MarkColumn} */
    const text = (title, key, width) => ({
      title,
      width,
      cell: (mark) => mark[key],
      order: (mark) => mark[key],
    });
    const number = { width: "110px", style: "number" };
    /** @type {MarkColumn[]} */
    const columns = [
      {
        ...number,
        title: "Start",
        cell: ({ time }) => formatMoment(time, 1000),
        order: ({ time }) => time,
      },
      {
        ...number,
        title: "Duration",
        cell: ({ duration }) => (duration ? formatDuration(duration) : ""),
        order: ({ duration }) => -duration,
      },
      text("Group", "group", "minmax(60px, 1fr)"),
      text("Name", "name", "minmax(60px, 2fr)"),
      text("Message", "message", "minmax(60px, 4fr)"),
    ];
    /** @param {ListedMark} mark */
    const select = (mark) => {
      this.cursor = mark;
      change(mark.duration ? { range: [mark.time, mark.time + mark.duration] } : {});
    };
    this.table = new Table(byId("marks"), columns, {
      visit: (mark) => (this.cursor = mark),
      click: select,
      keys: (mark) => ({ Enter: () => select(mark) }),
    });
  }

  /** @param {import("./main.js").View} view */
  render({ profile, range }) {
    const [from, to] = range || profile.span;
    const matches = nameMatcher(state.search);
    const marks = profile.marks.filter(
      ({ time, duration, group, name, message }) =>
        time <= to && time + duration >= from && [group, name, message].some(matches)
    );
    this.table.show(marks, (mark) => mark === this.cursor);
  }
}

/** @typedef {import("./table.js").Column<ListedMark>} MarkColumn */
