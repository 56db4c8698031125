// The table of marks.
import { byId } from "./dom.js";
import { formatDuration, formatMoment } from "./format.js";
import { choiceOfRange } from "./range.js";
import { nameMatcher } from "./search.js";
import { change, state } from "./state.js";
import { Table } from "./table.js";

/** @typedef {import("./profile.js").Mark} ListedMark */

export class MarkTable {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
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
        width: "80px",
        cell: ({ duration }) => (duration ? formatDuration(duration) : ""),
        order: ({ duration }) => -duration,
      },
      { ...text("Group", "group", "minmax(60px, 1fr)"), isMinor: true },
      text("Name", "name", "minmax(110px, 2fr)"),
      text("Message", "message", "minmax(60px, 4fr)"),
    ];
    /** @param {ListedMark} mark */
    const select = (mark) => {
      this.cursor = mark;
      change(mark.duration ? choiceOfRange(this.view, [mark.time, mark.time + mark.duration]) : {});
    };
    this.table = new Table(byId("marks"), columns, {
      visit: (mark) => (this.cursor = mark),
      click: select,
      keys: (mark) => ({ Enter: () => select(mark) }),
    });
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    this.view = view;
    const [from, to] = view.range || view.profile.span;
    const matcher = nameMatcher(state.search);
    const inRange = view.profile.marks.filter(
      ({ time, duration }) => time <= to && time + duration >= from
    );
    const marks = inRange.filter(
      ({ group, name, message }) => !matcher || [group, name, message].some(matcher.test)
    );
    this.table.show(marks, (mark) => mark === this.cursor);
    if (!inRange.length) return "There is no mark in this range.";
    return marks.length ? "" : "No mark matches the search.";
  }
}

/** @typedef {import("./table.js").Column<ListedMark>} MarkColumn */
