// A list of any length, of which only the rows in sight exist as elements.
import { element, handleKey } from "./dom.js";
import { clamp } from "./format.js";

/**
 * @template Item
 * @typedef {object} ListBehaviour
 * @property {(item: Item) => HTMLElement} row
 * @property {(item: Item, event: MouseEvent) => void} click
 * @property {(item: Item) => Record<string, () => void>} keys
 * @property {(item: Item) => void} [visit] told when a key has moved the cursor
 */

/** @template Item */
export class LongList {
  /**
   * @param {HTMLElement} scroller
   * @param {number} rowHeight
   * @param {ListBehaviour<Item>} behaviour
   */
  constructor(scroller, rowHeight, behaviour) {
    this.scroller = scroller;
    this.rowHeight = rowHeight;
    this.behaviour = behaviour;
    /** @type {Item[]} */
    this.items = [];
    this.cursor = -1;
    /** How far it was scrolled when it was last painted. */
    this.top = 0;
    this.sheet = element("div", "sheet");
    scroller.tabIndex = 0;
    scroller.append(this.sheet);
    scroller.addEventListener("scroll", () => scroller.scrollTop !== this.top && this.paint());
    scroller.addEventListener("keydown", (event) => this.onKey(event));
    this.sheet.addEventListener("click", (event) => {
      const index = this.indexAt(event);
      if (!(index in this.items)) return;
      this.cursor = index;
      behaviour.click(this.items[index], event);
    });
    new ResizeObserver(() => this.paint()).observe(scroller);
  }

  /** @param {MouseEvent} event */
  indexAt(event) {
    return Math.floor((event.clientY - this.sheet.getBoundingClientRect().top) / this.rowHeight);
  }

  /**
   * @param {Item[]} items
   * @param {number} cursor
   */
  show(items, cursor) {
    const hasMoved = cursor !== this.cursor;
    this.items = items;
    this.cursor = Math.min(cursor, items.length - 1);
    this.sheet.style.height = `${items.length * this.rowHeight}px`;
    if (hasMoved && cursor >= 0) this.revealCursor();
    this.paint();
  }

  paint() {
    const { scroller, rowHeight } = this;
    this.top = scroller.scrollTop;
    const first = Math.max(0, Math.floor(this.top / rowHeight) - 2);
    const count = scroller.clientHeight ? Math.ceil(scroller.clientHeight / rowHeight) + 5 : 0;
    const rows = this.items.slice(first, first + count).map((item, offset) => {
      const row = this.behaviour.row(item);
      row.style.top = `${(first + offset) * rowHeight}px`;
      row.style.height = `${rowHeight}px`;
      row.setAttribute("role", "option");
      row.setAttribute("aria-selected", String(first + offset === this.cursor));
      if (first + offset === this.cursor) row.id = `${scroller.id}-cursor`;
      return row;
    });
    scroller.setAttribute("aria-activedescendant", `${scroller.id}-cursor`);
    this.sheet.replaceChildren(...rows);
  }

  revealCursor() {
    const { scroller, rowHeight } = this;
    const top = this.cursor * rowHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, top + rowHeight - scroller.clientHeight, top);
  }

  /** @param {number} index */
  moveTo(index) {
    this.show(this.items, clamp(index, 0, this.items.length - 1));
    if (this.behaviour.visit && this.items.length) this.behaviour.visit(this.items[this.cursor]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const page = Math.floor(this.scroller.clientHeight / this.rowHeight);
    handleKey(event, {
      ArrowUp: () => this.moveTo(this.cursor - 1),
      ArrowDown: () => this.moveTo(this.cursor + 1),
      PageUp: () => this.moveTo(this.cursor - page),
      PageDown: () => this.moveTo(this.cursor + page),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(this.items.length),
      ...(this.cursor < 0 ? {} : this.behaviour.keys(this.items[this.cursor])),
    });
  }
}
