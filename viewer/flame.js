// The flame graph: zooming, pointing and keys.
import { changeFigures } from "./changes.js";
import { byId, element, freshContext, handleKey } from "./dom.js";
import { FLAME_ROW, boxOf, outlineBox, paintFlame } from "./flame_paint.js";
import { clamp, formatShare } from "./format.js";
import { figureTable, functionHeading, whyNoTree } from "./labels.js";
import { showMenu } from "./menu.js";
import { change, state } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const ZOOM_MS = 180;
/** A zoomed frame that has to be brought into sight gets this many rows above it. */
const ROWS_OF_CONTEXT = 3;

/** @typedef {import("./branches.js").Branch} FlameBranch */

/**
 * @param {import("./main.js").View} view
 * @param {FlameBranch} branch
 */
function figuresOf(view, { node, depth, total, samples, self, children }) {
  const { comparison } = view.profile;
  if (comparison) return changeFigures(comparison, "Total", comparison.nodes[node][2]);
  if (state.invert) {
    // Unless the tree starts at a function, its widths are the self cost of those at the top.
    const title = view.start >= 0 || !depth ? "Total" : depth > 1 ? "Self, by this way" : "Self";
    return figureTable(view, [[title, total, samples]]);
  }
  const selfSamples = children.reduce((left, child) => left - child.samples, samples);
  return figureTable(view, [
    ["Total", total, samples],
    ["Self", self, selfSamples],
  ]);
}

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
    this.panel.addEventListener("scroll", () => {
      this.highlight.hidden = true;
      this.paint();
    });
    this.panel.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("mousemove", (event) => this.point(this.branchAt(event), event));
    this.canvas.addEventListener("mouseleave", (event) => this.point(null, event));
    this.canvas.addEventListener("click", (event) => {
      // The second click of a double one would land on whatever has slid under the pointer.
      if (event.detail < 2) this.zoomTo(this.branchAt(event));
    });
    this.canvas.addEventListener("contextmenu", (event) => {
      const branch = this.branchAt(event);
      if (!branch || !branch.parent || this.view.profile.comparison) return;
      event.preventDefault();
      showMenu(this.view, branch.func, event);
    });
    new ResizeObserver(() => {
      if (this.zoomed.parent) this.revealZoomed();
      this.paint();
    }).observe(this.panel);
  }

  /** @param {import("./main.js").View} view */
  render(view) {
    const zoomed = view.root.follow(state.zoom);
    const slides = view.root === this.view.root && zoomed !== this.zoomed;
    if (view.root !== this.view.root) this.cursor = view.root.follow(this.cursor.path);
    const hasMoved = zoomed.depth !== this.zoomed.depth;
    if (slides || hasMoved) this.cursor = zoomed;
    this.view = view;
    this.zoomed = zoomed;
    this.highlight.hidden = true;
    const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (slides || hasMoved) this.revealZoomed();
    this.slide(slides && !isCalm ? ZOOM_MS : 0);
    return whyNoTree(view);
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
    const least = sight.height + Math.min(sight.top, this.topOfZoomed);
    this.sheet.style.height = `${Math.max(least, (rows + 1) * FLAME_ROW)}px`;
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
    const func = this.view.profile.functions[branch.func];
    showTooltip(where, [...functionHeading(func, branch.isInlined), figuresOf(this.view, branch)]);
  }

  /** @param {FlameBranch | null} branch */
  zoomTo(branch) {
    hideTooltip();
    this.cursor = branch || this.view.root;
    if (!branch) change({ func: -1 });
    else change({ zoom: branch.path, func: branch.parent ? branch.func : -1 });
  }

  get topOfZoomed() {
    return Math.max(this.zoomed.depth - ROWS_OF_CONTEXT, 0) * FLAME_ROW;
  }

  /** Unless it is in sight already, it goes near the top, so that what it calls shows too. */
  revealZoomed() {
    const { panel, sheet, topOfZoomed } = this;
    const y = this.zoomed.depth * FLAME_ROW - panel.scrollTop;
    if (y >= 0 && y + 2 * FLAME_ROW <= panel.clientHeight) return;
    sheet.style.height = `${topOfZoomed + panel.clientHeight}px`;
    panel.scrollTop = topOfZoomed;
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
    if (isInSight) change({ func: branch.parent ? branch.func : -1 }, "cursor");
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
