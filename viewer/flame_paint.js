// Drawing the part of a flame graph that is in sight.
import { fitName } from "./names.js";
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
  const func = profile.functions[branch.func];
  context.fillStyle = palette.ofFunction(func, branch.isInlined);
  if (matches) context.fillStyle = matches.functions[branch.func] ? palette.match : palette.faded;
  fillBox(context, box);
  if (box.width < LEAST_LABELLED_BOX) return;
  const style = branch.isInlined ? "italic" : func.kind >= Kind.MARKER ? "600" : "";
  context.font = `${style} 11.5px ${palette.font}`;
  context.fillStyle = palette.text;
  /** @param {string} text */
  const measure = (text) => context.measureText(text).width;
  const room = box.width - 2 * LABEL_PADDING;
  const isWhole = state.whole && measure(func.name) <= room;
  const label = isWhole ? func.name : fitName(func.name, room, measure);
  context.fillText(label, box.x + LABEL_PADDING, box.y + FLAME_ROW - 6.5);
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
  for (const waiting = [view.root]; waiting.length; ) {
    const branch = /** @type {import("./branches.js").Branch} */ (waiting.pop());
    const box = boxOf(sight, branch);
    if (box.width < 0.01 || box.y > 2 * sight.height) continue;
    rows = Math.max(rows, branch.depth + 1);
    if (box.y > -FLAME_ROW && box.y < sight.height) {
      context.globalAlpha = branch.depth < zoomDepth ? 0.55 : 1;
      paintBranch(context, view, branch, box);
      if (branch.func === state.func) outlineBox(context, box, view.palette.accent, 1);
    }
    const { children } = branch;
    let wide = 0;
    while (wide < children.length && children[wide].total >= least) waiting.push(children[wide++]);
    if (wide === children.length) continue;
    const [{ start, depth }, last] = [children[wide], children[children.length - 1]];
    const crowd = boxOf(sight, { start, depth, total: last.start + last.total - start });
    context.globalAlpha = 0.3;
    context.fillStyle = view.palette.faint;
    if (crowd.width > 0) context.fillRect(crowd.x, crowd.y, crowd.width, FLAME_ROW / 4);
  }
  context.globalAlpha = 1;
  return rows;
}
