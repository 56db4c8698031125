// The flame graph: zooming, pointing and keys.
import { byId, element, freshContext, handleKey } from "./dom.js";
import { FLAME_ROW, boxOf, outlineBox, paintFlame } from "./flame_paint.js";
import { clamp, formatShare } from "./format.js";
import { figureTable, functionHeading } from "./labels.js";
import { change, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const ZOOM_MS = 180;

/** @typedef {import("./branches.js").Branch} FlameBranch */

export class FlameGraph {
  /** @param {import("./main.js").View} view */
  constructor(view) {
    this.view = view;
    this.zoomed = view.root;
    this.cursor = view.root;
    /** @type {import("./flame_paint.js").Sight} */
    this.sight = { from: 0, to: view.root.total, top: 0, width: 0, height: 0 };
    this.animation = 0;
    this.canvas = element("canvas", "");
    this.highlight = element("div", "highlight");
    this.sheet = element("div", "sheet", this.canvas, this.highlight);
    this.panel = byId("flame");
    this.panel.append(this.sheet);
    this.panel.addEventListener("scroll", () => this.paint());
    this.panel.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("mousemove", (event) => this.point(this.branchAt(event), event));
    this.canvas.addEventListener("mouseleave", (event) => this.point(null, event));
    this.canvas.addEventListener("click", (event) => {
      // The second click of a double one would land on whatever has slid under the pointer.
      if (event.detail < 2) this.zoomTo(this.branchAt(event));
    });
    new ResizeObserver(() => this.paint()).observe(this.panel);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    const zoomed = view.root.follow(state.zoom);
    const slides = view.root === this.view.root && zoomed !== this.zoomed;
    if (view.root !== this.view.root) this.cursor = view.root.follow(this.cursor.path);
    if (slides) this.cursor = zoomed;
    this.view = view;
    this.zoomed = zoomed;
    this.highlight.hidden = true;
    const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.slide(slides && !isCalm ? ZOOM_MS : 0);
    if (slides) this.reveal(zoomed);
  }

  /**
   * Brings the zoomed branch to the full width.
   * @param {number} duration
   */
  slide(duration) {
    const { from, to } = this.sight;
    const { start, total } = this.zoomed;
    const started = performance.now();
    const step = () => {
      const left = duration ? (1 - Math.min((performance.now() - started) / duration, 1)) ** 3 : 0;
      this.sight.from = start + (from - start) * left;
      this.sight.to = start + total + (to - start - total) * left;
      this.paint();
      if (left) this.animation = requestAnimationFrame(step);
    };
    cancelAnimationFrame(this.animation);
    step();
  }

  paint() {
    const { panel, sight, view } = this;
    if (!panel.clientWidth) return;
    Object.assign(sight, {
      top: panel.scrollTop,
      width: panel.clientWidth,
      height: panel.clientHeight,
    });
    const context = freshContext(this.canvas, sight.width, sight.height);
    const rows = view.root.total ? paintFlame(context, view, sight, this.zoomed.depth) : 0;
    this.sheet.style.height = `${Math.max(sight.height, (rows + 1) * FLAME_ROW)}px`;
    if (this.cursor.parent) outlineBox(context, boxOf(sight, this.cursor), view.palette.text, 2);
  }

  /** @param {MouseEvent} event */
  branchAt(event) {
    const { from, to, top, width } = this.sight;
    const weight = from + (event.offsetX / width) * (to - from);
    const depth = Math.floor((event.offsetY + top) / FLAME_ROW);
    /** @type {FlameBranch | undefined} */
    let at = this.view.root;
    while (at && at.depth < depth)
      at = at.children.find((child) => weight < child.start + child.total);
    return at && at.total ? at : null;
  }

  /**
   * @param {FlameBranch | null} branch
   * @param {{clientX: number, clientY: number}} where
   */
  point(branch, where) {
    this.highlight.hidden = !branch;
    this.canvas.style.cursor = branch ? "pointer" : "";
    if (!branch) return hideTooltip();
    const { x, width } = boxOf(this.sight, branch);
    const top = branch.depth * FLAME_ROW;
    this.highlight.style.cssText = `left: ${x}px; top: ${top}px; width: ${width}px`;
    const selfSamples = branch.children.reduce(
      (left, child) => left - child.samples,
      branch.samples
    );
    /** @type {[string, number, number][]} */
    const figures = [["Total", branch.total, branch.samples]];
    if (!state.invert) figures.push(["Self", branch.self, selfSamples]);
    const func = this.view.profile.functions[branch.func];
    showTooltip(where, [
      ...functionHeading(func, branch.isInlined),
      figureTable(this.view, figures),
    ]);
  }

  /** @param {FlameBranch | null} branch */
  zoomTo(branch) {
    hideTooltip();
    this.cursor = branch || this.view.root;
    if (!branch) change({ func: -1 });
    else change({ zoom: branch.path, func: branch.parent ? branch.func : -1 });
  }

  /** @param {FlameBranch} branch */
  reveal({ depth }) {
    const { panel } = this;
    const least = (depth + 4) * FLAME_ROW - panel.clientHeight;
    panel.scrollTop = clamp(panel.scrollTop, least, (depth - 1) * FLAME_ROW);
  }

  /** @param {FlameBranch | null | undefined} branch */
  moveTo(branch) {
    if (!branch) return;
    const { zoomed, view } = this;
    const isInSight =
      branch.start < zoomed.start + zoomed.total && branch.start + branch.total > zoomed.start;
    this.cursor = branch;
    if (isInSight) change({ func: branch.parent ? branch.func : -1 });
    else this.zoomTo(branch);
    this.reveal(branch);
    const share = formatShare(branch.total, view.sums.total[0]);
    byId("spoken").textContent = `${view.profile.functions[branch.func].name}, ${share}`;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { cursor, zoomed } = this;
    const siblings = cursor.parent ? cursor.parent.children : [];
    const isAboveZoom = cursor.depth < zoomed.depth;
    const below = isAboveZoom ? cursor.follow([zoomed.path[cursor.depth]]) : cursor.children[0];
    handleKey(event, {
      ArrowUp: () => this.moveTo(cursor.parent),
      ArrowDown: () => this.moveTo(below),
      ArrowLeft: () => this.moveTo(siblings[siblings.indexOf(cursor) - 1]),
      ArrowRight: () => this.moveTo(siblings[siblings.indexOf(cursor) + 1]),
      Enter: () => this.zoomTo(cursor),
      Backspace: () => this.zoomTo(zoomed.parent),
    });
  }
}
