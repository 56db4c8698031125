// Drawing the part of a flame graph that is in sight.
import { fitNeighbours } from "./namesakes.js";
import { Kind } from "./profile.js";
import { state } from "./state.js";

export const FLAME_ROW = 20;
/** Narrower branches are drawn as one thin bar with their like, and are not grown. */
const LEAST_BOX = 1.5;
const LEAST_LABELLED_BOX = 24;
const LABEL_PADDING = 5;

/**
 * @typedef {object} Sight
 * @property {number} from the weight at the left edge
 * @property {number} to the weight at the right edge
 * @property {number} top in pixels, as are the rest
 * @property {number} width
 * @property {number} height
 *
 * @typedef {{x: number, y: number, width: number}} Box
 */

/**
 * Cut off at the edges.
 * @param {Sight} sight
 * @param {{start: number, total: number, depth: number}} branch
 * @returns {Box}
 */
export function boxOf({ from, to, top, width }, { start, total, depth }) {
  const scale = width / (to - from);
  const x = Math.max(0, (start - from) * scale);
  const right = Math.min(width, (start + total - from) * scale);
  return { x, y: depth * FLAME_ROW - top, width: right - x };
}

/**
 * With edges on whole pixels of the screen, and a gap after it if there is room for one.
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 */
function fillBox(context, { x, y, width }) {
  /** @param {number} at */
  const snap = (at) => Math.round(at * devicePixelRatio) / devicePixelRatio;
  context.fillRect(snap(x), y, snap(x + width) - snap(x) - (width > 3 ? 1 : 0), FLAME_ROW - 1);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./main.js").View} view
 * @param {import("./branches.js").Branch} branch
 * @param {Box} box
 */
function paintBranch(context, { profile, palette, matches }, branch, box) {
  const { functions, comparison } = profile;
  context.fillStyle = comparison
    ? palette.ofChange(comparison.nodes[branch.node][2][6])
    : palette.ofFunction(functions[branch.func], branch.isInlined);
  if (matches) context.fillStyle = matches.functions[branch.func] ? palette.match : palette.faded;
  fillBox(context, box);
  if (branch.func === state.func) outlineBox(context, box, palette.accent, 1);
}

/** Setting a font is slow, even if it is the same. A fresh context has none. */
let currentFont = "";

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} font
 */
function withFont(context, font) {
  if (font !== currentFont) context.font = currentFont = font;
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./main.js").View} view
 * @param {Sight} sight
 * @param {import("./branches.js").Branch[]} siblings
 */
function paintLabels(context, { profile, palette }, sight, siblings) {
  const boxes = siblings.flatMap((branch) => {
    const { name, path, kind } = profile.functions[branch.func];
    const { x, y, width } = boxOf(sight, branch);
    const style = branch.isInlined ? "italic" : kind >= Kind.MARKER ? "600" : "";
    const [font, room] = [`${style} 11.5px ${palette.font}`, width - 2 * LABEL_PADDING];
    return width < LEAST_LABELLED_BOX ? [] : [{ name, path, x, y, room, font }];
  });
  /** @type {(text: string, box: {font: string}) => number} */
  const measure = (text, { font }) => withFont(context, font).measureText(text).width;
  context.fillStyle = palette.text;
  fitNeighbours(boxes, measure).forEach((fitted, i) => {
    const { name, x, y, room, font } = boxes[i];
    const label = state.whole && measure(name, boxes[i]) <= room ? name : fitted;
    withFont(context, font).fillText(label, x + LABEL_PADDING, y + FLAME_ROW - 6.5);
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {string} color
 * @param {number} thickness
 */
export function outlineBox(context, { x, y, width }, color, thickness) {
  context.strokeStyle = color;
  context.lineWidth = thickness;
  const [left, inset] = [Math.round(x), thickness / 2];
  const inner = Math.max(Math.round(x + width) - left - 1 - thickness, 0);
  context.strokeRect(left + inset, y + inset, inner, FLAME_ROW - 1 - thickness);
}

/**
 * Gives the number of rows, counting no further than a screenful below those in sight.
 * @param {CanvasRenderingContext2D} context
 * @param {import("./main.js").View} view
 * @param {Sight} sight
 * @param {number} zoomDepth the rows above it are paler, as they are not to scale
 */
export function paintFlame(context, view, sight, zoomDepth) {
  const least = (LEAST_BOX * (sight.to - sight.from)) / sight.width;
  let rows = 0;
  currentFont = "";
  for (const waiting = [[view.root]]; waiting.length; ) {
    const siblings = /** @type {import("./branches.js").Branch[]} */ (waiting.pop());
    const { y } = boxOf(sight, siblings[0]);
    const wide = siblings.filter((branch) => branch.total >= least);
    const shown = wide.filter((branch) => boxOf(sight, branch).width >= 0.01);
    if (y > 2 * sight.height) continue;
    if (shown.length) rows = Math.max(rows, siblings[0].depth + 1);
    for (const { children } of shown) if (children.length) waiting.push(children);
    if (y <= -FLAME_ROW || y >= sight.height) continue;
    context.globalAlpha = siblings[0].depth < zoomDepth ? 0.55 : 1;
    for (const branch of shown) paintBranch(context, view, branch, boxOf(sight, branch));
    paintLabels(context, view, sight, shown);
    if (wide.length === siblings.length) continue;
    const [{ start, depth }, last] = [siblings[wide.length], siblings[siblings.length - 1]];
    const crowd = boxOf(sight, { start, depth, total: last.start + last.total - start });
    context.globalAlpha = 0.3;
    context.fillStyle = view.palette.faint;
    if (crowd.width > 0) context.fillRect(crowd.x, crowd.y, crowd.width, FLAME_ROW / 4);
  }
  context.globalAlpha = 1;
  return rows;
}
