// The one tooltip.
import { byId, placeBeside } from "./dom.js";

const TOOLTIP_GAP = 14;

/**
 * @param {{clientX: number, clientY: number}} point
 * @param {Node[]} contents
 */
export function showTooltip(point, contents) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...contents);
  tooltip.hidden = !contents.length;
  placeBeside(tooltip, point, TOOLTIP_GAP);
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
