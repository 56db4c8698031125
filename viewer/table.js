// A long list with columns, which can be sorted.
import { button, element } from "./dom.js";
import { LongList } from "./list.js";
import { change, state } from "./state.js";

const TABLE_ROW = 24;
export const FIGURE_WIDTH = "clamp(72px, 12cqw, 84px)";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width as CSS grids take it
 * @property {(item: Item) => Node | string} cell
 * @property {string} [style] a class for its cells
 * @property {boolean} [isMinor] a narrow table does without it
 * @property {(item: Item) => number | string} [order] smallest first, unless it is reversed
 */

/** @template Item */
export class Table {
  /**
   * @param {HTMLElement} panel
   * @param {Column<Item>[]} columns the first sets the order unless another is chosen
   * @param {Omit<import("./list.js").ListBehaviour<Item>, "row">} behaviour
   */
  constructor(panel, columns, behaviour) {
    this.columns = columns;
    const styles = columns.map(({ style = "", isMinor }) => (isMinor ? `${style} minor` : style));
    this.titles = columns.map(({ title, order }, i) =>
      order ? button(styles[i], () => this.sortBy(title), title) : element("span", styles[i], title)
    );
    const scroller = element("div", "rows");
    scroller.id = `${panel.id}-rows`;
    scroller.setAttribute("role", "listbox");
    scroller.setAttribute("aria-labelledby", `tab-${panel.id}`);
    /** @param {Column<Item>[]} some */
    const widthsOf = (some) => some.map(({ width }) => width).join(" ");
    panel.style.setProperty("--columns", widthsOf(columns));
    panel.style.setProperty("--main-columns", widthsOf(columns.filter((each) => !each.isMinor)));
    panel.append(element("div", "titles", ...this.titles), scroller);
    /** @param {Item} item */
    const row = (item) =>
      element(
        "div",
        "row",
        ...columns.map(({ cell }, i) => element("span", styles[i], cell(item)))
      );
    this.list = new LongList(scroller, TABLE_ROW, { ...behaviour, row });
  }

  get sorting() {
    const chosen = this.columns.find(({ title }) => title === state.sort.replace(/^-/, ""));
    return { column: chosen || this.columns[0], sign: chosen && state.sort[0] === "-" ? -1 : 1 };
  }

  /** @param {string} title */
  sortBy(title) {
    const { column, sign } = this.sorting;
    change({ sort: column.title === title && sign > 0 ? `-${title}` : title });
  }

  /**
   * @param {Item[]} items
   * @param {(item: Item) => boolean} isCurrent
   */
  show(items, isCurrent) {
    const { column, sign } = this.sorting;
    const { order } = column;
    if (order) {
      const keyed = items.map((item) => ({ item, key: order(item) }));
      keyed.sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0));
      items = keyed.map(({ item }) => item);
    }
    this.titles.forEach((title, index) => {
      const isSorted = order && this.columns[index] === column;
      title.dataset.sorted = isSorted ? (sign > 0 ? "forwards" : "backwards") : "";
    });
    this.list.show(items, items.findIndex(isCurrent));
  }
}
