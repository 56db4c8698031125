// The one tooltip.
import { byId } from "./dom.js";

const TOOLTIP_GAP = 14;

/**
 * Beside a point of the window, on whichever side has room.
 * @param {{clientX: number, clientY: number}} point
 * @param {Node[]} contents
 */
export function showTooltip({ clientX, clientY }, contents) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...contents);
  tooltip.hidden = !contents.length;
  /** @type {(at: number, size: number, room: number) => number} */
  const place = (at, size, room) =>
    at + TOOLTIP_GAP + size <= room ? at + TOOLTIP_GAP : Math.max(0, at - TOOLTIP_GAP - size);
  const x = place(clientX, tooltip.offsetWidth, innerWidth);
  const y = place(clientY, tooltip.offsetHeight, innerHeight);
  tooltip.style.transform = `translate(${x}px, ${y}px)`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
